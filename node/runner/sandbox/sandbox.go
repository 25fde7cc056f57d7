// Package sandbox takes from a process all that a runner can do without.
//
// Enter applies to every thread, for the rest of the process's life. If it fails, the process is
// confined in part at most, and must run nothing of a tenant's.
package sandbox

import (
	"fmt"
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// maxDescriptors leaves room for a connection from every worker, and from its predecessors.
const maxDescriptors = 4096

// Enter confines the process. It keeps the standard descriptors, and those that it opened itself.
func Enter() error {
	if err := closeInherited(); err != nil {
		return fmt.Errorf("close inherited descriptors: %w", err)
	}
	for resource, most := range map[int]uint64{unix.RLIMIT_CORE: 0, unix.RLIMIT_FSIZE: 0, unix.RLIMIT_NOFILE: maxDescriptors} {
		if err := limit(resource, most); err != nil {
			return err
		}
	}
	return confine()
}

// closeInherited knows them by their having survived exec, which none that Go opens would.
func closeInherited() error {
	dir, err := os.Open(descriptorsDir)
	if err != nil {
		return err
	}
	defer dir.Close()
	names, err := dir.Readdirnames(0)
	for _, name := range names {
		fd, _ := strconv.Atoi(name) // they are all numbers
		if flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); fd > unix.Stderr && err == nil && flags&unix.FD_CLOEXEC == 0 {
			_ = unix.Close(fd)
		}
	}
	return err
}

func limit(resource int, most uint64) error {
	var now unix.Rlimit
	if err := unix.Getrlimit(resource, &now); err != nil {
		return os.NewSyscallError("getrlimit", err)
	}
	most = min(most, now.Max)
	return os.NewSyscallError("setrlimit", unix.Setrlimit(resource, &unix.Rlimit{Cur: most, Max: most}))
}
