package drill

// All returns every drill, in the order in which they are run.
func All() []Drill {
	return []Drill{
		poisonConfig(),
		masterCrash(),
		lateCrash(),
		coldStart(),
		poisonRequest(),
		cpuBurn(),
		hang(),
		oversizedData(),
		staleWriter(),
		massDelete(),
		noisyNeighbour(),
		zoneDown(),
		fleetDown(),
	}
}
