package harness

import (
	"errors"
	"fmt"
	"os"
	"syscall"
	"testing"
)

func namespaces(network bool) (*syscall.SysProcAttr, error) {
	attributes := &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS, Pdeathsig: syscall.SIGKILL}
	if network {
		attributes.Unshareflags |= syscall.CLONE_NEWNET
	}
	if os.Geteuid() != 0 {
		attributes.Cloneflags = syscall.CLONE_NEWUSER
		attributes.UidMappings = []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}}
		attributes.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}}
	}
	return attributes, nil
}

// Mount puts a small, empty file system on dir until the test ends. Only an Enclosed test can.
func Mount(t testing.TB, dir string, size int) error {
	if !Enclosed() {
		return errors.New("the test has no mount namespace of its own")
	}
	if err := syscall.Mount("lintel", dir, "tmpfs", 0, fmt.Sprintf("size=%d,mode=700", size)); err != nil {
		return fmt.Errorf("cannot mount a tmpfs: %w", err)
	}
	t.Cleanup(func() { _ = syscall.Unmount(dir, syscall.MNT_DETACH) })
	return nil
}
