package harness

import (
	"fmt"

	"golang.org/x/sys/unix"
)

const stateStopped, stateZombie = 4, 5 // SSTOP and SZOMB in sys/proc.h

// livingMembers describes the processes of a group.
func livingMembers(group int) (living []string, err error) {
	members, err := unix.SysctlKinfoProcSlice("kern.proc.pgrp", group)
	for _, m := range members {
		if m.Proc.P_stat != stateZombie {
			living = append(living, fmt.Sprint(m.Proc.P_pid, " ", unix.ByteSliceToString(m.Proc.P_comm[:])))
		}
	}
	return living, err
}

// Running reports whether a process is neither stopped nor gone. SIGSTOP takes effect some time after it is sent.
func Running(pid int) bool {
	p, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	return err == nil && p.Proc.P_stat != stateStopped && p.Proc.P_stat != stateZombie
}
