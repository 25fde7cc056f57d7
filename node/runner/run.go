package runner

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"lintel/node/rundir"
	"lintel/node/runner/sandbox"
	"lintel/node/self"
)

// Retire asks a runner to end after the call that it is in.
const Retire = syscall.SIGUSR1

const (
	// control is stdin, a socket to the master that started the runner. Each byte that comes brings a
	// worker's socket. What goes back is ready, or why it is not, and then a byte for recent use.
	control = 0
	ready   = 0

	// useInterval is the shortest time between two reports of use.
	useInterval = 100 * time.Millisecond
	// nice puts a runner behind the workers, but not so far that a busy machine starves it.
	nice = 5
	// threads are one for the script, and one to watch its clock.
	threads  = 2
	maxStack = 64 << 20
)

var errStuck = errors.New("a script ran past its deadline, and could not be interrupted")

// Run is the whole life of a runner. If it cannot be confined, it tells its master why and serves nobody.
func Run(dir rundir.Dir, index int) error {
	// Workers that drain still need it, and it ends when they do.
	signal.Ignore(syscall.SIGINT, syscall.SIGTERM)
	retire := make(chan os.Signal, 1)
	signal.Notify(retire, Retire)
	s := newServer()
	if err := begin(s, dir, index); err != nil {
		_, _ = unix.Write(control, []byte(err.Error()))
		return err
	}
	_, _ = unix.Write(control, []byte{ready}) // if the master has gone, the next read says so
	go reportUse(s.used)
	alone := make(chan struct{})
	go func() {
		defer close(alone)
		var workers sync.WaitGroup
		for conn, err := receive(); err == nil; conn, err = receive() {
			if conn != nil {
				workers.Go(func() { s.serve(conn) })
			}
		}
		workers.Wait()
	}()
	select {
	case <-alone:
	case <-retire:
		s.turn <- struct{}{}
	case <-s.stuck:
		return errStuck
	}
	return nil
}

func begin(s *server, dir rundir.Dir, index int) error {
	runtime.GOMAXPROCS(threads)
	debug.SetMaxStack(maxStack)
	if err := dir.Occupy(rundir.Seat{Role: rundir.Runner, Index: index}); err != nil {
		return err
	}
	if err := s.warmUp(); err != nil {
		return err
	}
	if err := self.BeNice(nice); err != nil && !errors.Is(err, fs.ErrPermission) { // it is lower already
		return err
	}
	return sandbox.Enter()
}

// receive returns a worker's socket, or nil if this process has no room for it. It fails once the master has gone.
func receive() (*os.File, error) {
	rights := make([]byte, unix.CmsgSpace(4))
	n, size, _, _, err := syscall.Recvmsg(control, make([]byte, 1), rights, 0)
	if errors.Is(err, unix.EINTR) {
		return receive()
	}
	if err != nil || n == 0 {
		return nil, errors.Join(io.EOF, err)
	}
	messages, _ := unix.ParseSocketControlMessage(rights[:size]) // the kernel wrote them
	for _, message := range messages {
		if fds, _ := unix.ParseUnixRights(&message); len(fds) == 1 {
			return os.NewFile(uintptr(fds[0]), "worker"), nil
		}
	}
	return nil, nil
}

func reportUse(used <-chan struct{}) {
	for range used {
		_, _ = unix.Write(control, []byte{ready}) // there may be no master to tell
		time.Sleep(useInterval)
	}
}
