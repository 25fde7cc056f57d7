package http1

import (
	"errors"
	"io"
	"time"

	"golang.org/x/sys/unix"

	"lintel/proxy/exchange"
)

const (
	// minSplice is the least that repays the making of a pipe.
	minSplice = 256 << 10
	pipeSize  = 256 << 10
)

// splice moves the rest of a body, none of which is buffered, from socket to socket inside the kernel,
// and adds what it moves to sent. It declines, having done nothing, where that would not work or not pay.
//
// The standard library's own splice cannot say which side failed, nor limit silence instead of time.
func splice(to *wire, from *body, sent *int64) (done bool, err error) {
	if from.framing != byLength || from.left < minSplice || !to.plain() || !from.wire.plain() {
		return false, nil
	}
	var ends [2]int
	if unix.Pipe2(ends[:], unix.O_CLOEXEC|unix.O_NONBLOCK) != nil {
		return false, nil // copying needs no pipe
	}
	defer unix.Close(ends[0])
	defer unix.Close(ends[1])
	if _, err := unix.FcntlInt(uintptr(ends[1]), unix.F_SETPIPE_SZ, pipeSize); err != nil {
		return false, nil // past the user's quota pipes are tiny, and copying is faster
	}
	return true, spliceThrough(ends, to, from, sent)
}

func spliceThrough(pipe [2]int, to *wire, from *body, sent *int64) error {
	var step spliceStep
	var held int64
	fillPipe := func(fd uintptr) bool { return step.try(int(fd), pipe[1], min(from.left, pipeSize)) }
	emptyPipe := func(fd uintptr) bool { return step.try(pipe[0], int(fd), held) }
	for from.left > 0 {
		err := from.wire.patiently(func() error { return step.result(from.wire.socket.Read(fillPipe)) })
		if err != nil {
			from.err = err
			return &exchange.BodyError{Err: err}
		}
		from.consumed(step.moved)
		for held = step.moved; held > 0; held -= step.moved {
			to.written.Add(1)
			if err := to.writes.arm(time.Now(), to.writeLimit); err != nil {
				return err
			}
			if err := step.result(to.socket.Write(emptyPipe)); err != nil {
				return err
			}
			*sent += step.moved
		}
	}
	return nil
}

// spliceStep is the outcome of one system call.
type spliceStep struct {
	moved int64
	err   error
}

// try reports false if the socket is not ready.
func (s *spliceStep) try(from, to int, size int64) bool {
	for {
		moved, err := unix.Splice(from, nil, to, nil, int(size), unix.SPLICE_F_MOVE|unix.SPLICE_F_NONBLOCK)
		if !errors.Is(err, unix.EINTR) {
			s.moved, s.err = int64(moved), err //nolint:unconvert // an int on 32-bit systems
			return !errors.Is(err, unix.EAGAIN)
		}
	}
}

func (s *spliceStep) result(waitErr error) error {
	switch {
	case waitErr != nil:
		return waitErr
	case s.err == nil && s.moved == 0:
		return io.ErrUnexpectedEOF
	}
	return s.err
}
