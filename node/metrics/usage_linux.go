package metrics

import (
	"github.com/prometheus/procfs"

	"lintel/node/master"
)

func usagesOf(processes []master.Process) map[int]usage {
	usages := map[int]usage{}
	for _, p := range processes {
		proc, err := procfs.NewProc(p.PID)
		if err != nil {
			continue
		}
		if stat, err := proc.Stat(); err == nil {
			usages[p.PID] = usage{cpuSeconds: stat.CPUTime(), residentBytes: stat.ResidentMemory()}
		}
	}
	return usages
}
