// Package accesslog carries the lines of a node's workers to one access log, whole.
//
// Each worker appends to a regular file by itself, since the kernel keeps such writes apart, and so
// needs no other process. A pipe or a terminal keeps only short writes apart, and stdout is the node
// process's own: for those the workers send their lines to a Collector there, which alone writes them.
//
// A writer belongs to one goroutine, and may block for as long as its destination does. After an
// error, the next write tries again.
package accesslog

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

// Stdout is the path that stands for the standard output of the node process.
const Stdout = "-"

// Check says whether the log at path can be opened, and creates it if it must.
func Check(path string) error {
	if path == Stdout {
		return nil
	}
	if info, err := os.Stat(path); err == nil && info.Mode().Type() == fs.ModeNamedPipe {
		return nil // its reader may come later, and would take a close for the end
	}
	f, err := open(path)
	if err != nil {
		return fmt.Errorf("cannot open the access log %s: %w", path, errors.Unwrap(err))
	}
	return f.Close()
}

// Writer returns a worker's way to the log at path. The Collector listens at socket.
func Writer(path, socket string) io.Writer {
	// Lstat, because a link may lead to /dev/stdout, which is another file in each process.
	if info, err := os.Lstat(path); path == Stdout || err == nil && !info.Mode().IsRegular() {
		return &sender{socket: socket}
	}
	return &file{path: path}
}

// file appends to whichever file has the path at the time, so rotation needs no signal.
type file struct {
	path   string
	open   *os.File
	opened fs.FileInfo
	torn   bool // it ends in part of a line, as when the disk filled
}

func (f *file) Write(lines []byte) (int, error) {
	if err := f.follow(); err != nil {
		return 0, err
	}
	if f.torn {
		if _, err := f.open.WriteString("\n"); err != nil {
			return 0, err
		}
	}
	n, err := f.open.Write(lines)
	f.torn = n > 0 && lines[n-1] != '\n'
	return n, err
}

// follow opens the path, unless it still names the open file. If the path cannot be opened after a
// rotation, the old file serves until it can.
func (f *file) follow() error {
	if named, err := os.Stat(f.path); err == nil && f.open != nil && os.SameFile(named, f.opened) {
		return nil
	}
	next, err := open(f.path)
	if err != nil {
		if f.open != nil && f.stillNamed() {
			return nil
		}
		return err
	}
	f.close()
	f.open, f.torn = next, false
	f.opened, err = next.Stat()
	return err
}

func (f *file) stillNamed() bool {
	var status unix.Stat_t
	return unix.Fstat(int(f.open.Fd()), &status) == nil && status.Nlink > 0
}

func (f *file) close() {
	if f.open != nil {
		_ = f.open.Close()
	}
}

// open does not wait for a named pipe to have a reader, but writes to what it returns do wait.
func open(path string) (*os.File, error) {
	fd, err := unix.Open(path, unix.O_WRONLY|unix.O_APPEND|unix.O_CREAT|unix.O_NONBLOCK|unix.O_NOCTTY|unix.O_CLOEXEC, 0o640)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	_ = unix.SetNonblock(fd, false) // fails only for a bad descriptor
	return os.NewFile(uintptr(fd), path), nil
}
