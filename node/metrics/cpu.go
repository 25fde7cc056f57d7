package metrics

import "lintel/node/master"

// CPUSeconds returns the time that each of the processes has used, by pid. It leaves out those that have ended.
func CPUSeconds(processes []master.Process) map[int]float64 {
	seconds := map[int]float64{}
	for pid, u := range usagesOf(processes) {
		seconds[pid] = u.cpuSeconds
	}
	return seconds
}
