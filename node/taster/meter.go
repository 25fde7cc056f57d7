package taster

import (
	"fmt"
	"runtime/metrics"
	"syscall"
	"time"
)

// What one sample may take. Twice each time, for the retry, stays within five seconds. Time spent
// waiting for a processor counts toward neither, so a busy machine only makes tasting slow.
const (
	maxCPUTime = time.Second
	maxBlocked = 1500 * time.Millisecond
	maxMemory  = 512 << 20
)

// The same for a dataset's file, which may be a hundred times as large, and is synced to disk.
const (
	maxFileCPUTime = time.Minute
	maxFileBlocked = 30 * time.Second
	maxFileMemory  = 1536 << 20
)

// meter measures, from inside a taster, what the current sample has taken.
type meter struct {
	startCPU time.Duration
	blocked  time.Duration
}

func startMeter() meter {
	return meter{startCPU: cpuTime()}
}

// overrun is called once a pulse. It says which limit is broken, if any.
func (m *meter) overrun(file bool) string {
	cpuLimit, blockedLimit, memoryLimit := maxCPUTime, maxBlocked, uint64(maxMemory)
	if file {
		cpuLimit, blockedLimit, memoryLimit = maxFileCPUTime, maxFileBlocked, maxFileMemory
	}
	readings := []metrics.Sample{
		{Name: "/memory/classes/total:bytes"},
		{Name: "/memory/classes/heap/released:bytes"},
		{Name: "/sched/goroutines/running:goroutines"},
		{Name: "/sched/goroutines/runnable:goroutines"},
	}
	metrics.Read(readings)
	memory := readings[0].Value.Uint64() - readings[1].Value.Uint64()
	// A goroutine whose thread the kernel keeps waiting still counts as running. One is the caller.
	if working := readings[2].Value.Uint64() + readings[3].Value.Uint64(); working <= 1 {
		m.blocked += pulse
	}

	switch {
	case memory > memoryLimit:
		return fmt.Sprintf("used more than %d MiB of memory", memoryLimit>>20)
	case cpuTime()-m.startCPU > cpuLimit:
		return fmt.Sprintf("used more than %v of CPU time", cpuLimit)
	case m.blocked > blockedLimit:
		return fmt.Sprintf("hung for %v", blockedLimit)
	}
	return ""
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // fails only on bad arguments
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
