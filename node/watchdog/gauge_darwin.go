package watchdog

import "golang.org/x/sys/unix"

// Values of p_stat, from sys/proc.h.
const (
	statStopped = 4
	statZombie  = 5
)

// gauge knows only whether a process is stopped or gone. The rest takes libproc, and so cgo.
type gauge struct{}

func (*gauge) read(pid int) reading {
	switch info, err := unix.SysctlKinfoProc("kern.proc.pid", pid); {
	case err != nil, info.Proc.P_stat == statZombie:
		return reading{state: gone}
	case info.Proc.P_stat == statStopped:
		return reading{state: stopped}
	}
	return reading{}
}

func (*gauge) readThreads(int, *reading) {}
