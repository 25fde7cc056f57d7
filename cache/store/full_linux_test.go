package store

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

const ownMounts = "LINTEL_STORE_TEST_OWN_MOUNTS"

// smallDisk runs the test again in a mount namespace of its own, and there returns a small tmpfs.
func smallDisk(t *testing.T) (dir string, inside bool) {
	if os.Getenv(ownMounts) != "" {
		dir = t.TempDir()
		if err := syscall.Mount("tmpfs", dir, "tmpfs", 0, "size=3m"); err != nil {
			t.Skipf("cannot mount a tmpfs: %v", err)
		}
		t.Cleanup(func() { check(t, syscall.Unmount(dir, syscall.MNT_DETACH)) })
		return dir, true
	}
	command := exec.CommandContext(t.Context(), os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")
	command.Env = append(os.Environ(), ownMounts+"=1")
	command.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	}
	out, err := command.CombinedOutput()
	if command.Process == nil || strings.Contains(string(out), "--- SKIP") {
		t.Skipf("no mount namespace is allowed here: %v\n%s", err, out)
	}
	if err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return "", false
}

func TestFullDisk(t *testing.T) {
	root, inside := smallDisk(t)
	if !inside {
		return
	}
	dir := filepath.Join(root, "cache")
	s, r := mustOpenTuned(t, dir, usualTuning()), mustRead(t, dir)
	revisions := []Location{put(t, s, "a", 1, "a.test"), put(t, s, "a", 2, "a.test")}
	broken := put(t, s, "b", 1, "b.test")
	filler, err := os.Create(filepath.Join(root, "filler"))
	check(t, err)
	fill := func() { // as another process would, the moment that any space is free
		if _, err := filler.Write(make([]byte, 3<<20)); !errors.Is(err, syscall.ENOSPC) {
			t.Fatalf("filling the disk: %v", err)
		}
	}
	refused := func() {
		fill()
		big := flatOf("a", 3, strings.Fields(strings.Repeat("a.test ", 500))...)
		if _, err := s.Stage([][]byte{big}); !errors.Is(err, syscall.ENOSPC) {
			t.Fatalf("staging on a full disk: %v", err)
		}
	}
	refused()
	wantServed(t, r, "a.test", "a@2")
	wantMark(t, s, "b@1")

	for turn := 0; turn%2 == 0 || s.index.Load(nil) <= fullLoad+0.02; turn++ { // until the index too is on its last room
		check(t, s.Commit([]Swap{{Name: "a", Location: revisions[turn%2]}}, []byte("back")))
		if refused(); turn%50 == 0 {
			crash(t, s)
			s = mustOpenTuned(t, dir, usualTuning())
			wantMark(t, s, "back")
		}
	}
	wantServed(t, r, "a.test", "a@1")

	flipBit(t, broken.segment().path(dir), broken.offset()+40)
	check(t, s.Scrub(t.Context()))
	put(t, s, "b", 1, "b.test")
	wantServed(t, r, "b.test", "b@1")
	wantMark(t, s, "b@1")

	check(t, filler.Truncate(0))
	put(t, s, "a", 3, "a.test")
	if size := stat(t, filepath.Join(dir, reserveName)).Size(); size != reserveSize {
		t.Errorf("the new reserve has %d bytes", size)
	}
	compactAll(t, s)
	wantServed(t, r, "a.test", "a@3")
}
