package engine

import "golang.org/x/sys/unix"

// cpuClock names this thread's CPU clock as pthread_getcpuclockid does, so that another can read it.
func cpuClock() int32 {
	const perThread, scheduler = 4, 2
	return int32(^unix.Gettid()<<3 | perThread | scheduler)
}
