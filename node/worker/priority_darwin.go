package worker

import "syscall"

func beNice(nice int) error { return syscall.Setpriority(syscall.PRIO_PROCESS, 0, nice) }
