package rundir

import (
	"io/fs"

	"golang.org/x/sys/unix"
)

// Runner is the role of a process that runs one tenant's scripts.
const Runner = "runner"

// Stranded says for which tenants no runner can start.
func (d Dir) Stranded() string { return d.file("stranded") }

// Occupy lets the process be found in a seat for the rest of its life. Unlike Claim it keeps nobody
// out, and leaves the process nothing that it could write to.
func (d Dir) Occupy(seat Seat) error {
	path := d.file(seat.String() + lockSuffix)
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_CREAT|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return &fs.PathError{Op: "open", Path: path, Err: err}
	}
	if err := unix.FcntlFlock(uintptr(fd), unix.F_SETLK, &unix.Flock_t{Type: unix.F_RDLCK}); err != nil {
		_ = unix.Close(fd)
		return &fs.PathError{Op: "lock", Path: path, Err: err}
	}
	return nil
}
