package http2

import (
	"io"
	"net"
	"sync"
	"time"

	h2 "golang.org/x/net/http2"

	"lintel/proxy/http1"
)

const (
	// Version is HTTP/2 as exchange.Request names it.
	Version = "2"

	// maxClientStreams is how many streams a client may have open.
	maxClientStreams = 250
	// maxHandlers also counts the requests that are winding down, so that a client gains nothing by
	// resetting its streams as fast as it opens them.
	maxHandlers = 2 * maxClientStreams
	// clientWindow is how much of all its uploads together a client may send ahead.
	clientWindow    = 16 << 20
	clientInputSize = 4 << 10
	// farewellTime is how long a client's requests may still cross a GOAWAY.
	farewellTime = time.Second
	// answeredTime is how long a client may go on with a request that has been answered.
	answeredTime = time.Second
)

// stage is how far a connection is from being drained.
type stage uint8

const (
	serving stage = iota
	warned        // the client has been told to open no more streams
	sealed        // and has had time to hear it: no more are taken
)

// ServerConn is a connection from a client.
type ServerConn struct {
	session
	limits   *http1.Limits
	handle   func(*ServerStream)
	handlers sync.WaitGroup

	stage     stage
	idleSince time.Time
	timer     *time.Timer
}

// NewServerConn takes over conn, which starts with the client's preface. Serve must follow. Each
// request is given to handle, on a goroutine of its own.
func NewServerConn(conn net.Conn, limits *http1.Limits, handle func(*ServerStream)) *ServerConn {
	return newServerConn(conn, limits, handle, clientWindow)
}

// NewSharedConn is NewServerConn for a trusted peer that speaks for many clients. However many of its
// uploads are stalled, the others move.
func NewSharedConn(conn net.Conn, limits *http1.Limits, handle func(*ServerStream)) *ServerConn {
	return newServerConn(conn, limits, handle, 2*maxHandlers*streamWindow)
}

func newServerConn(conn net.Conn, limits *http1.Limits, handle func(*ServerStream), window int) *ServerConn {
	c := &ServerConn{limits: limits, handle: handle, idleSince: time.Now()}
	c.conn, c.silence, c.headTime, c.window = conn, limits.Silence, limits.Head, window
	c.init(c, clientInputSize, h2.Setting{ID: h2.SettingMaxConcurrentStreams, Val: maxClientStreams})
	c.mu.Lock()
	defer c.mu.Unlock()
	c.timer = time.AfterFunc(min(limits.Head, limits.Idle), c.expire)
	return c
}

// Serve returns when the connection is closed and every handler has returned.
func (c *ServerConn) Serve() {
	go c.write()
	err := c.readPreface()
	if err == nil {
		err = c.read()
	}
	c.close(err)
	c.timer.Stop()
	c.handlers.Wait()
}

func (c *ServerConn) readPreface() error {
	var preface [len(h2.ClientPreface)]byte
	if _, err := io.ReadFull(c.input, preface[:]); err != nil {
		return err
	}
	if string(preface[:]) != h2.ClientPreface {
		return errProtocol
	}
	return nil
}

// Drain tells the client to go elsewhere, and ends the connection after the requests that it has sent
// by then. Any goroutine may call it.
func (c *ServerConn) Drain() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.warn()
}

// Abort closes the connection under its streams. Any goroutine may call it.
func (c *ServerConn) Abort() { c.abort(errEnded) }

// warn starts a drain. The answer to its ping comes after every request that was already on its way.
func (c *ServerConn) warn() {
	if c.stage != serving || c.err != nil {
		return
	}
	c.stage = warned
	_ = c.framer.WriteGoAway(maxStreamID, h2.ErrCodeNo, nil)
	_ = c.framer.WritePing(false, [8]byte{})
	c.flush()
	c.timer.Reset(farewellTime)
}

func (c *ServerConn) seal() {
	c.stage = sealed
	_ = c.framer.WriteGoAway(c.lastTaken, h2.ErrCodeNo, nil)
	c.flush()
	c.endIfDrained()
}

func (c *ServerConn) endIfDrained() {
	if c.stage == sealed && c.active == 0 {
		c.end(errEnded)
	}
}

// expire drains a connection that has been without a request for too long, whatever other frames it sends.
func (c *ServerConn) expire() {
	c.mu.Lock()
	defer c.mu.Unlock()
	left := c.limits.Idle - time.Since(c.idleSince)
	switch {
	case c.err != nil || c.stage == sealed:
	case c.stage == warned:
		c.seal()
	case c.active > 0:
		c.timer.Reset(c.limits.Idle)
	case c.lastTaken > 0 && left > 0:
		c.timer.Reset(left)
	default:
		c.warn()
	}
}

func (c *ServerConn) notice(f h2.Frame) {
	if ping, ok := f.(*h2.PingFrame); ok && ping.IsAck() && c.stage == warned {
		c.seal()
	}
}

func (c *ServerConn) headers(id uint32, open *stream, h *head) error {
	switch {
	case open != nil:
		open.receiveTrailer(h)
		return nil
	case id%2 == 0:
		return errProtocol
	case id <= c.lastReset:
		return nil
	case id <= c.lastID:
		return errStreamClosed
	}
	c.lastID = id
	switch {
	case c.stage == sealed || len(c.streams) >= maxClientStreams || c.active >= maxHandlers:
		c.reset(id, h2.ErrCodeRefusedStream)
	case !h.tooLarge && !h.isRequest():
		c.reset(id, h2.ErrCodeProtocol)
	default:
		c.accept(id, h)
	}
	return nil
}

func (c *ServerConn) accept(id uint32, h *head) {
	s := &ServerStream{head: h}
	s.c, s.waiter, s.patience, s.silence = &c.session, s, c.limits.Silence, c.limits.Silence
	s.open(id)
	c.lastTaken = id
	s.opened, s.expected = true, h.length
	if s.receive(nil, h.last) {
		c.active++
		c.handlers.Add(1)
		go c.run(s)
	}
}

func (c *ServerConn) run(s *ServerStream) {
	defer c.handlers.Done()
	c.handle(s)

	c.mu.Lock()
	defer c.mu.Unlock()
	code := h2.ErrCodeInternal
	if s.sent {
		s.linger()
		code = h2.ErrCodeNo // the reply stands, and the rest of the request is not wanted
	} else if s.cancelled {
		code = h2.ErrCodeCancel
	}
	if s.release(code); c.active == 0 {
		c.idleSince = time.Now()
	}
	c.endIfDrained()
}
