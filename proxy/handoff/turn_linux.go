package handoff

import "golang.org/x/sys/unix"

// anonymousFile returns a close-on-exec descriptor of a file that has no name.
func anonymousFile() (int, error) { return unix.MemfdCreate("handoff", unix.MFD_CLOEXEC) }
