package harness

import (
	"fmt"

	"golang.org/x/sys/unix"
)

const stateZombie = 5 // SZOMB in sys/proc.h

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
