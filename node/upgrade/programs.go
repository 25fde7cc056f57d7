package upgrade

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"

	"lintel/cache/store/disk"
)

const maxProgramSize = 1 << 30

// Digest returns the SHA-256 of a program, in hex.
func Digest(program io.Reader) (string, error) {
	hash := sha256.New()
	n, err := io.Copy(hash, io.LimitReader(program, maxProgramSize+1))
	if n > maxProgramSize {
		err = fmt.Errorf("the program has more than %d bytes", maxProgramSize)
	}
	return hex.EncodeToString(hash.Sum(nil)), err
}

// openTrusted opens a program that only this user or root can have written. It asks the open file,
// so the path cannot be switched in between.
func openTrusted(path string) (*os.File, error) {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0) // or a pipe would block it
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err == nil {
		err = checkTrusted(path, info.Mode(), int(info.Sys().(*syscall.Stat_t).Uid), os.Geteuid())
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

func checkTrusted(path string, mode os.FileMode, owner, user int) error {
	switch {
	case !mode.IsRegular() || mode&0o111 == 0:
		return fmt.Errorf("%s is not an executable file", path)
	case owner != 0 && owner != user:
		return fmt.Errorf("%s belongs to user %d, who is neither root nor the node's user", path, owner)
	case mode&0o022 != 0:
		return fmt.Errorf("%s can be written by others than its owner: chmod go-w it", path)
	}
	return nil
}

// program is where a kept build is. Its name becomes the process's.
func (s shelf) program(digest string) string { return filepath.Join(string(s), digest, "lintel") }

// keep copies a program, and closes it. Only the copy is ever run, so what runs is what was hashed.
func (s shelf) keep(source *os.File) (digest string, err error) {
	defer source.Close()
	draft, err := s.draft()
	if err != nil {
		return "", err
	}
	defer os.Remove(draft.Name())
	digest, err = Digest(io.TeeReader(source, draft))
	if _, missing := os.Stat(s.program(digest)); err == nil && missing == nil {
		return digest, draft.Close()
	}
	if err := errors.Join(err, draft.Chmod(0o700), draft.Sync(), draft.Close()); err != nil {
		return "", err
	}
	if err := disk.MakeDirs(filepath.Dir(s.program(digest))); err != nil {
		return "", err
	}
	return digest, disk.Install(draft.Name(), s.program(digest))
}

// prune removes the builds other than those given. What stays behind only takes room.
func (s shelf) prune(digests ...string) {
	entries, _ := os.ReadDir(string(s))
	for _, entry := range entries {
		if entry.IsDir() && !slices.Contains(digests, entry.Name()) {
			_ = os.RemoveAll(filepath.Join(string(s), entry.Name()))
		}
	}
}

// startedFrom prefers the path as it was given, which may be a link that is later pointed at a new build.
func startedFrom() (string, error) {
	running, err := os.Executable()
	if err != nil {
		return "", err
	}
	given, _ := exec.LookPath(os.Args[0]) // failing that, it is not the same file
	named, _ := os.Stat(given)
	if actual, _ := os.Stat(running); named != nil && actual != nil && os.SameFile(named, actual) {
		return filepath.Abs(given)
	}
	return running, nil
}
