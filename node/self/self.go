// Package self starts the running program again, in another role: the same build, even when the
// file that it came from has been replaced or removed. It also has what every role's process does alike.
//
// A Program is immutable and safe for concurrent use.
package self

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"lintel/cache/store/disk"
)

const (
	name    = "lintel"
	procExe = "/proc/self/exe"
)

// Program is a way to start the running build.
type Program struct{ path string }

// Find returns the running build. Linux keeps it within reach. Elsewhere it is linked or copied
// into the directory builds, whose parent must exist, so call Find soon after starting.
func Find(builds string) (Program, error) {
	if _, err := os.Stat(procExe); err == nil {
		return Program{procExe}, nil
	}
	path, err := os.Executable()
	if err == nil {
		path, err = keep(path, builds)
	}
	if err != nil {
		return Program{}, fmt.Errorf("keep a copy of the running program: %w", err)
	}
	return Program{path}, nil
}

// Command prepares a process that stays in this one's process group and shares its stderr.
func (p Program) Command(args ...string) *exec.Cmd {
	return &exec.Cmd{Path: p.path, Args: append([]string{name}, args...), Env: Environment(), Stderr: os.Stderr}
}

// Environment is this process's, less the secrets, which no child needs.
func Environment() []string {
	return slices.DeleteFunc(os.Environ(), func(variable string) bool {
		key, _, _ := strings.Cut(variable, "=")
		return key == "LINTEL_SECRET" || key == "LINTEL_NEW_SECRET" || key == "LINTEL_ADMIN_TOKEN"
	})
}

// Begin is the first thing that a process started by Command does.
func Begin() {
	// Whoever read its stderr may die first.
	signal.Ignore(syscall.SIGPIPE)
	// Linux has named it after the link that started it, "exe". Other systems have no such file.
	if comm, err := os.OpenFile("/proc/self/comm", os.O_WRONLY, 0); err == nil {
		_, _ = comm.WriteString(name)
		_ = comm.Close()
	}
}

// keep returns a path in builds that holds what executable holds now.
func keep(executable, builds string) (string, error) {
	if filepath.Dir(filepath.Dir(executable)) == builds {
		return executable, nil
	}
	executable, err := filepath.EvalSymlinks(executable)
	if err != nil {
		return "", err
	}
	info, err := os.Stat(executable)
	if err != nil {
		return "", err
	}
	dir := filepath.Join(builds, fmt.Sprintf("%x-%x", info.ModTime().UnixNano(), info.Size()))
	if err := disk.MakeDirs(builds, dir); err != nil {
		return "", err
	}
	kept := filepath.Join(dir, name)
	if err := os.Link(executable, kept); err == nil || errors.Is(err, fs.ErrExist) {
		return kept, nil
	}
	return kept, copyProgram(executable, kept)
}

func copyProgram(from, to string) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	draft, err := os.CreateTemp(filepath.Dir(to), "draft")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	_, err = io.Copy(draft, source)
	if err := errors.Join(err, draft.Chmod(0o700), draft.Close()); err != nil {
		return err
	}
	return os.Rename(draft.Name(), to)
}
