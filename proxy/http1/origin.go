package http1

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"syscall"
	"time"

	"lintel/proxy/exchange"
)

var (
	// ErrStale means that the origin had closed an idle connection, or had spoken on it unasked.
	// Nothing was written.
	ErrStale = errors.New("the idle connection is no longer usable")
	// ErrNoReply means that the connection ended before the first byte of a reply.
	ErrNoReply = errors.New("the connection ended without a reply")
)

// OriginConn is a connection to an origin.
//
// Its owner calls Begin, then Ask or Stream, then ReadResponse until the reply is final, then Finish.
type OriginConn struct {
	wire
	body     body
	reusable bool

	// The state of Ask, kept here so that it allocates nothing.
	tryAsk   func(fd uintptr) bool
	question []byte
	askErr   error
	probe    [1]byte
}

// NewOriginConn takes over conn.
func NewOriginConn(conn net.Conn, buffers *Buffers) *OriginConn {
	c := &OriginConn{}
	c.init(conn, buffers)
	c.tryAsk = c.askSocket
	return c
}

// Begin starts an exchange. A read that has waited for patience asks waiter what to do, and a write
// fails if the origin takes nothing for silence.
func (c *OriginConn) Begin(waiter Waiter, patience, silence time.Duration) {
	c.waiter, c.readLimit, c.writeLimit = waiter, patience, silence
	c.reusable = false
}

// Quiet reports whether an idle connection is still open, with nothing to read.
func (c *OriginConn) Quiet() bool {
	if c.socket == nil {
		return true
	}
	quiet := false
	return c.socket.Control(func(fd uintptr) { quiet = c.quiet(fd) }) == nil && quiet
}

func (c *OriginConn) quiet(fd uintptr) bool {
	_, err := receive(fd, c.probe[:])
	return errors.Is(err, syscall.EAGAIN)
}

// Ask sends a request that is Whole, and leaves it fit to be sent again. If the connection has been
// idle, Ask first makes sure that it is Quiet.
//
// That check is free. Go tries a read before it waits for one, and right after a request the try is
// bound to fail. Ask makes the try before the write instead, and then waits without another.
func (c *OriginConn) Ask(o *Outgoing, wasIdle bool) error {
	if !wasIdle || c.socket == nil {
		return c.Write(o.out.bytes)
	}
	c.question = o.out.bytes
	if c.reads.arm(time.Now(), c.readLimit) == nil {
		_ = c.socket.Read(c.tryAsk) // ReadResponse meets the same error, or goes on waiting
	}
	if c.question != nil {
		c.question = nil
		if !c.Quiet() {
			return ErrStale
		}
		return c.Write(o.out.bytes)
	}
	return c.askErr
}

func (c *OriginConn) askSocket(fd uintptr) (done bool) {
	if c.question == nil {
		return true
	}
	c.askErr = ErrStale
	if c.quiet(fd) {
		c.askErr = c.Write(c.question)
	}
	c.question = nil
	return c.askErr != nil
}

// Stream sends a request as its body comes, and may run beside the reading of the reply. If the body
// is what failed, the error is an *exchange.BodyError.
func (c *OriginConn) Stream(o *Outgoing) error { return o.stream(&c.wire) }

// InterruptStream makes Stream fail if it has more to write. Any goroutine may call it.
func (c *OriginConn) InterruptStream() { c.writes.interrupt() }

// ReadResponse reads the next reply to request, interim or final. r is valid until the next call,
// or Finish.
func (c *OriginConn) ReadResponse(request *exchange.Request, r *exchange.Response) error {
	r.Reset()
	c.dropHead()
	if len(c.unread()) == 0 {
		if err := c.fill(); errors.Is(err, os.ErrDeadlineExceeded) {
			return err
		} else if err != nil {
			return fmt.Errorf("%w: %w", ErrNoReply, err)
		}
	}
	head, err := c.readHead(0)
	if err != nil {
		return err
	}
	h, err := parseResponse(head, r)
	if err != nil {
		return err
	}
	switch {
	case r.Status == http.StatusSwitchingProtocols:
		if len(request.Upgrade) == 0 || len(r.Upgrade) == 0 {
			return malformed("a 101 switches to no protocol that was asked for")
		}
		c.waiter, c.readLimit, r.Tunnel = nil, forever, c
		return nil
	case r.Status < http.StatusOK:
		return nil
	case !bodyFollows(request.Method, r.Status):
		c.body.open(&c.wire, byLength, 0)
	case h.chunked:
		c.body.open(&c.wire, byChunks, 0)
	case h.length == exchange.UnknownLength:
		c.body.open(&c.wire, byClose, 0)
	default:
		c.body.open(&c.wire, byLength, h.length)
	}
	if !c.body.ended.Load() {
		r.Body = &c.body
	}
	c.reusable = !h.close && c.body.framing != byClose
	return nil
}

// Finish ends the life of the reply's slices, and reports whether the connection can take another
// request. Stream must have returned.
func (c *OriginConn) Finish() bool {
	c.waiter = nil
	c.reads.resume()
	c.writes.resume()
	c.dropHead()
	return c.reusable && c.body.ended.Load() && len(c.unread()) == 0
}
