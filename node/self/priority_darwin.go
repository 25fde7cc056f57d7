package self

import "syscall"

// BeNice sets the priority of the process.
func BeNice(nice int) error { return syscall.Setpriority(syscall.PRIO_PROCESS, 0, nice) }
