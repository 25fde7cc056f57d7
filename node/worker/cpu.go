package worker

import (
	"sync/atomic"
	"syscall"
	"time"
)

// cpuMeter hands out the process's CPU time, each part once.
type cpuMeter struct{ reported atomic.Int64 }

func (m *cpuMeter) drain() time.Duration {
	var usage syscall.Rusage
	if syscall.Getrusage(syscall.RUSAGE_SELF, &usage) != nil {
		return 0
	}
	used := usage.Utime.Nano() + usage.Stime.Nano()
	return time.Duration(max(0, used-m.reported.Swap(used)))
}
