package drill

// All returns every drill, in the order in which they are run.
func All() []Drill {
	return []Drill{
		massDelete(),
	}
}
