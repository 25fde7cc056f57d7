package fault

import (
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// sigevent is the kernel's struct of that name. Its zero notify asks for a signal.
type sigevent struct {
	_      uintptr
	signal int32
	_      [60]byte
}

// continueAfter has the kernel send SIGCONT later, since a stopped process runs no timer of its own.
// If the kernel refuses, the process stays stopped until it is killed.
func continueAfter(delay time.Duration) {
	event := sigevent{signal: int32(unix.SIGCONT)}
	var timer int32
	_, _, errno := unix.Syscall(unix.SYS_TIMER_CREATE, unix.CLOCK_MONOTONIC, uintptr(unsafe.Pointer(&event)), uintptr(unsafe.Pointer(&timer)))
	if errno != 0 {
		return
	}
	when := unix.ItimerSpec{Value: unix.NsecToTimespec(int64(delay))}
	_, _, _ = unix.Syscall6(unix.SYS_TIMER_SETTIME, uintptr(timer), 0, uintptr(unsafe.Pointer(&when)), 0, 0, 0)
}
