package ipc

import (
	"os"

	"golang.org/x/sys/unix"
)

const maxDescriptors = 16

// Descriptors travel with a message that embeds them. The sender keeps its own; the receiver
// gets copies, which it must close.
//
// They are bare numbers because an os.File would join its process's poller, and every process
// that merely keeps a listening socket would then be woken by each new connection.
type Descriptors struct{ FDs []int }

type carrier interface{ descriptors() *Descriptors }

func (d *Descriptors) descriptors() *Descriptors { return d }

// Dup returns copies, which are closed on exec.
func (d *Descriptors) Dup() (Descriptors, error) {
	var copies Descriptors
	for _, fd := range d.FDs {
		duplicate, err := unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0)
		if err != nil {
			copies.Close()
			return Descriptors{}, os.NewSyscallError("dup", err)
		}
		copies.FDs = append(copies.FDs, duplicate)
	}
	return copies, nil
}

// Close closes the descriptors and forgets them.
func (d *Descriptors) Close() {
	closeAll(d.FDs)
	d.FDs = nil
}

func closeAll(fds []int) {
	for _, fd := range fds {
		_ = unix.Close(fd)
	}
}
