package runner

import "golang.org/x/sys/unix"

// yield lets whoever waits for this core have it first.
func yield() { _, _ = unix.RawSyscallNoError(unix.SYS_SCHED_YIELD, 0, 0, 0) }
