package handoff

import (
	"os"

	"golang.org/x/sys/unix"
)

// anonymousFile returns a close-on-exec descriptor of a file that has no name.
func anonymousFile() (int, error) {
	file, err := os.CreateTemp("", "lintel-handoff-")
	if err != nil {
		return 0, err
	}
	defer file.Close()
	if err := os.Remove(file.Name()); err != nil {
		return 0, err
	}
	return unix.FcntlInt(file.Fd(), unix.F_DUPFD_CLOEXEC, 0)
}
