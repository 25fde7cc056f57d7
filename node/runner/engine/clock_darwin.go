package engine

import "golang.org/x/sys/unix"

// cpuClock is the whole process's, since here no thread can name another's.
func cpuClock() int32 { return unix.CLOCK_PROCESS_CPUTIME_ID }
