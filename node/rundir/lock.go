package rundir

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

const (
	lockSuffix = ".lock"
	// removalCheck is how often a process looks whether its data directory is still there.
	removalCheck = 250 * time.Millisecond
)

// ErrTaken says that another process fills the seat.
var ErrTaken = errors.New("another process has the seat")

// Claim takes a seat for the rest of the process's life. The context that it returns ends when
// the directory has been removed, even if another has been made in its place.
func (d Dir) Claim(seat Seat) (context.Context, error) {
	path := d.file(seat.String() + lockSuffix)
	// A bare descriptor, never closed: the collector would close an os.File, and drop the lock.
	fd, err := unix.Open(path, unix.O_RDWR|unix.O_CREAT|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	if err := unix.FcntlFlock(uintptr(fd), unix.F_SETLK, &unix.Flock_t{Type: unix.F_WRLCK}); err != nil {
		_ = unix.Close(fd)
		if errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.EACCES) {
			err = ErrTaken
		}
		return nil, &fs.PathError{Op: "lock", Path: path, Err: err}
	}
	tenure, end := context.WithCancel(context.Background())
	go func() {
		defer end()
		for !removed(fd, path) {
			time.Sleep(removalCheck)
		}
	}()
	return tenure, nil
}

// Removed reports whether an open file's name has gone, or now belongs to another file.
func Removed(file *os.File) bool {
	defer runtime.KeepAlive(file)
	return removed(int(file.Fd()), file.Name())
}

// removed wants proof: a disk that merely fails to answer must not end a serving process.
func removed(fd int, path string) bool {
	var held, named unix.Stat_t
	if err := unix.Stat(path, &named); err != nil {
		return errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR)
	}
	return unix.Fstat(fd, &held) == nil && (held.Dev != named.Dev || held.Ino != named.Ino)
}

// Holder is a process that was found in a seat. It must be closed.
type Holder struct {
	PID  int
	lock *os.File
}

// Holder returns the process in a seat, or nil if there is none.
func (d Dir) Holder(seat Seat) (*Holder, error) {
	return holderOf(d.file(seat.String() + lockSuffix))
}

// Holders returns the processes in all the seats of a role.
func (d Dir) Holders(role string) (holders []*Holder, err error) {
	entries, err := os.ReadDir(string(d))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		if name := entry.Name(); strings.HasPrefix(name, role+"-") && strings.HasSuffix(name, lockSuffix) {
			h, failure := holderOf(d.file(name))
			if h != nil {
				holders = append(holders, h)
			}
			err = errors.Join(err, failure)
		}
	}
	return holders, err
}

func holderOf(path string) (*Holder, error) {
	lock, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	pid, held, err := lockedBy(lock)
	if held && pid > 0 {
		return &Holder{PID: pid, lock: lock}, nil
	}
	_ = lock.Close()
	if held {
		return nil, fmt.Errorf("%s is held by a process in another container or on another machine", path)
	}
	return nil, err
}

// Seated reports whether the process still lives. It works after the directory is removed.
func (h *Holder) Seated() bool {
	pid, held, _ := lockedBy(h.lock)
	return held && pid == h.PID
}

// Close lets go of h, and does nothing to the process.
func (h *Holder) Close() { _ = h.lock.Close() }

func lockedBy(file *os.File) (pid int, held bool, err error) {
	raw, err := file.SyscallConn()
	if err != nil {
		return 0, false, err
	}
	lock := unix.Flock_t{Type: unix.F_WRLCK}
	if closed := raw.Control(func(fd uintptr) { err = unix.FcntlFlock(fd, unix.F_GETLK, &lock) }); closed != nil {
		return 0, false, closed
	}
	return int(lock.Pid), err == nil && lock.Type != unix.F_UNLCK, err
}
