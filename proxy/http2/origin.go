package http2

import (
	"errors"
	"fmt"
	"net"
	"time"

	h2 "golang.org/x/net/http2"
)

const (
	// maxOriginStreams bounds the streams of a connection whose origin allows more.
	maxOriginStreams = 100
	// originWindow is so wide that streams with slow clients can never hold up the others.
	originWindow    = 2 * maxOriginStreams * streamWindow
	originInputSize = 32 << 10
	// originTimeout bounds the origin's first SETTINGS, and a header block.
	originTimeout = 10 * time.Second
	// originWrite bounds a write to an origin that sends frames but takes none.
	originWrite = time.Minute

	// A connection that has been quiet for pingAfter beats is pinged, and is dead after deadAfter: so
	// within 14 s of its last frame.
	beat      = 2 * time.Second
	pingAfter = 2
	deadAfter = 6
)

var (
	// ErrFull means that a connection has as many streams as it may, for now.
	ErrFull = errors.New("the HTTP/2 connection has no stream free")
	// ErrClosed means that a connection will never take another stream.
	ErrClosed = errors.New("the HTTP/2 connection takes no more streams")
	// ErrUnprocessed means that the origin has not acted on a request and will not, so that it is safe
	// to send again, whatever its method.
	ErrUnprocessed = errors.New("the origin did not process the request")

	errDead = errors.New("the origin does not answer a ping")
)

// OriginConn is a connection to an origin. It is safe for concurrent use.
type OriginConn struct {
	session
	ready chan struct{} // closed when the origin's first SETTINGS have come

	maxStreams int
	nextID     uint32
	retired    bool // it takes no more streams, and ends with its last
	idleSince  time.Time
	heart      *time.Timer
	quietBeats int
}

// NewOriginConn takes over conn, and waits until the origin has shown that it speaks HTTP/2: for 10 s
// at most, or until conn is closed.
func NewOriginConn(conn net.Conn) (*OriginConn, error) {
	c := &OriginConn{ready: make(chan struct{}), maxStreams: maxOriginStreams, nextID: 1, idleSince: time.Now()}
	c.conn, c.silence, c.headTime, c.window = conn, originWrite, originTimeout, originWindow
	c.out = outbox(h2.ClientPreface)
	c.init(c, originInputSize, h2.Setting{ID: h2.SettingEnablePush})
	c.limitReads(time.Now().Add(originTimeout))

	stopped := make(chan error, 1)
	go c.write()
	go func() {
		err := c.read()
		stopped <- err
		c.close(err)
	}()
	select {
	case <-c.ready:
	case err := <-stopped:
		c.abort(err)
		return nil, fmt.Errorf("waiting for the origin to speak HTTP/2: %w", err)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.heart = time.AfterFunc(beat, c.checkPulse)
	return c, nil
}

// checkPulse counts beats instead of reading the clock, so that a stall of this process kills nothing.
func (c *OriginConn) checkPulse() {
	c.mu.Lock()
	if c.quietBeats++; c.heard {
		c.quietBeats, c.heard = 0, false
	}
	dead := c.quietBeats == deadAfter
	if c.err == nil && !dead {
		if c.quietBeats == pingAfter {
			// The ping is an empty SETTINGS, which has to be acknowledged just as a PING has. gRPC
			// servers hang up on a client that sends them three PINGs during a quiet call.
			_ = c.framer.WriteSettings()
			c.flush()
		}
		c.heart.Reset(beat)
	}
	c.mu.Unlock()
	if dead {
		c.abort(errDead)
	}
}

// Reserve returns a stream, whose Finish must be called. Its error is ErrFull or ErrClosed.
func (c *OriginConn) Reserve() (*OriginStream, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.nextID > maxStreamID-2*maxOriginStreams {
		c.retire()
	}
	switch {
	case c.retired || c.err != nil:
		return nil, ErrClosed
	case c.active >= c.maxStreams:
		return nil, ErrFull
	}
	c.active++
	return &OriginStream{stream: stream{c: &c.session}, conn: c}, nil
}

// IdleSince returns when the last stream finished, and false if any is reserved now.
func (c *OriginConn) IdleSince() (time.Time, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.idleSince, c.active == 0
}

// Closed reports whether Reserve would return ErrClosed. Such a connection ends by itself.
func (c *OriginConn) Closed() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.retired || c.err != nil
}

// Close takes no more streams, and ends the connection once those that it has are finished. It does
// not block.
func (c *OriginConn) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.retire()
}

func (c *OriginConn) retire() {
	if c.retired = true; c.active == 0 {
		c.goAway(h2.ErrCodeNo, ErrClosed)
	}
}

func (c *OriginConn) notice(f h2.Frame) {
	switch f := f.(type) {
	case *h2.SettingsFrame:
		if limit, ok := f.Value(h2.SettingMaxConcurrentStreams); ok {
			c.maxStreams = int(min(limit, maxOriginStreams))
		}
		if !c.greeted {
			_ = c.conn.SetReadDeadline(time.Time{})
			close(c.ready)
		}
	case *h2.GoAwayFrame:
		for id, s := range c.streams {
			if id > f.LastStreamID {
				s.fail(resetError(h2.ErrCodeRefusedStream))
			}
		}
		c.retire()
	}
}

func (c *OriginConn) headers(id uint32, s *stream, h *head) error {
	switch {
	case c.unopened(id):
		return errProtocol
	case s == nil:
	case s.opened:
		s.receiveTrailer(h)
	default:
		s.receiveReply(h)
	}
	return nil
}
