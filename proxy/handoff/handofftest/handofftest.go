// Package handofftest helps to test code that passes descriptors around.
//
// Its functions count or use up the descriptors of the whole process, so tests
// that call them must not be parallel. They fail the test on any error.
package handofftest

import (
	"net"
	"os"
	"path/filepath"
	"runtime/debug"
	"sync"
	"syscall"
	"testing"
	"time"
)

// Patience bounds every wait of a test that would pass.
const Patience = 20 * time.Second

// Eventually waits until the condition holds.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(Patience); !holds(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// SocketPath returns an address for a unix socket. A path under t.TempDir can
// be too long for one.
func SocketPath(t testing.TB) *net.UnixAddr {
	t.Helper()
	dir, err := os.MkdirTemp("", "handoff")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return &net.UnixAddr{Net: "unix", Name: filepath.Join(dir, "s")}
}

// CheckLeaks fails the test if it leaves a descriptor open. Call it first.
func CheckLeaks(t testing.TB) {
	t.Helper()
	open := func() int {
		entries, err := os.ReadDir("/dev/fd")
		if err != nil {
			t.Fatal(err)
		}
		return len(entries)
	}
	gc := debug.SetGCPercent(-1) // or a finalizer would hide the leak
	before := open()
	t.Cleanup(func() {
		defer debug.SetGCPercent(gc)
		Eventually(t, "every descriptor is closed", func() bool { return open() <= before })
	})
}

// Exhaust leaves the process only so many descriptors, until restore is called.
func Exhaust(t testing.TB, spare int) (restore func()) {
	t.Helper()
	var limit syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit); err != nil {
		t.Fatal(err)
	}
	if err := syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: 256, Max: limit.Max}); err != nil {
		t.Fatal(err)
	}
	var hoard []*os.File
	for {
		file, err := os.Open(os.DevNull)
		if err != nil {
			break
		}
		hoard = append(hoard, file)
	}
	for _, file := range hoard[:spare] {
		_ = file.Close()
	}
	restore = sync.OnceFunc(func() {
		for _, file := range hoard[spare:] {
			_ = file.Close()
		}
		if err := syscall.Setrlimit(syscall.RLIMIT_NOFILE, &limit); err != nil {
			t.Error(err)
		}
	})
	t.Cleanup(restore)
	return restore
}
