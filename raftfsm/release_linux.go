package raftfsm

import "golang.org/x/sys/unix"

// release takes an address, since bbolt does not give out its mapping as a slice.
func release(mapping uintptr, size int64) {
	_, _, _ = unix.Syscall(unix.SYS_MADVISE, mapping, uintptr(size), unix.MADV_DONTNEED)
}
