package runner

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"golang.org/x/sys/unix"

	"lintel/node/ipc"
	"lintel/node/runner/engine"
	"lintel/proxy/action/script"
)

const (
	redialPause = 20 * time.Millisecond
	// keptBuffer is the largest buffer that a link keeps between calls.
	keptBuffer = 16 << 10
)

// errUnsent says that the runner had ended before the call.
var errUnsent = errors.New("the call was not sent")

// link is a worker's way to one runner. It belongs to one call at a time.
type link struct {
	lane, pid int
	conn      *net.UnixConn
	from      *bufio.Reader
	buffer    []byte

	// The Client's lock guards these.
	taken bool
	used  time.Time
}

// patience is how long a runner may be silent: for the call's turn, compiling it and running it.
func patience(timeout time.Duration) time.Duration {
	return queuePatience + engine.CompileTime + engine.WallTime(timeout)
}

// call leaves the link unusable if it returns an error.
func (l *link) call(s *script.Script, event []byte) (reply, error) {
	timeout, _ := s.Limits()
	start := time.Now()
	_ = l.conn.SetDeadline(start.Add(patience(timeout)))
	p, err := l.exchange(call{script: *s, event: event})
	if err == nil && errors.Is(p.failure, errUnknown) {
		p, err = l.exchange(call{script: *s, hasSource: true, event: event})
		if errors.Is(p.failure, errUnknown) {
			err = fmt.Errorf("%w: it asks for the source again", errMalformed)
		}
	}
	p.CPU = min(p.CPU, time.Since(start))
	return p, err
}

func (l *link) exchange(c call) (reply, error) {
	frame := c.appendTo(l.buffer[:0])
	if cap(frame) <= keptBuffer {
		l.buffer = frame
	}
	if n, err := l.conn.Write(frame); err != nil {
		if n == 0 {
			err = errors.Join(errUnsent, err)
		}
		return reply{}, err
	}
	p, err := readReply(l.from)
	if err == nil && l.from.Buffered() > 0 {
		err = fmt.Errorf("%w: more follows the answer", errMalformed)
	}
	return p, err
}

// connect fails with script.ErrBusy or script.ErrUnavailable. Unless the request is optional, it waits for a master.
func (c *Client) connect(req request) (*link, error) {
	ctx, cancel := context.WithTimeout(c.life, startPatience)
	defer cancel()
	for {
		l, err := c.connectOnce(ctx, req)
		switch {
		case err == nil, errors.Is(err, script.ErrUnavailable):
			return l, err
		case errors.Is(err, script.ErrBusy):
			return nil, script.ErrBusy
		case req.Optional || ctx.Err() != nil:
			return nil, fmt.Errorf("%w: %w", script.ErrUnavailable, err)
		}
		time.Sleep(redialPause)
	}
}

func (c *Client) connectOnce(ctx context.Context, req request) (*link, error) {
	master, err := c.dial(ctx)
	if err != nil {
		return nil, err
	}
	defer master.Close()
	ours, theirs, err := socketPair()
	if err != nil {
		return nil, err
	}
	req.FDs = []int{theirs}
	defer req.Close()
	l := &link{lane: req.Lane, conn: ours, from: bufio.NewReader(ours)}
	if err = unix.SetNonblock(theirs, true); err == nil { // the runner may not change that
		l.pid, err = callConnect.Call(ctx, master, req)
	}
	if err != nil {
		_ = ours.Close()
		return nil, err
	}
	return l, nil
}

// discard has the master kill a runner. With no master, the next one sees to it.
func (c *Client) discard(pid int) {
	ctx, cancel := context.WithTimeout(c.life, queuePatience)
	defer cancel()
	if master, err := c.dial(ctx); err == nil {
		defer master.Close()
		_, _ = callDiscard.Call(ctx, master, pid)
	}
}

func (c *Client) dial(ctx context.Context) (*ipc.Peer, error) {
	conn, err := ipc.Dial(ctx, c.masterSocket)
	if err != nil {
		return nil, err
	}
	return ipc.NewPeer(conn), nil
}
