package origin

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"time"

	"lintel/cache/fb"
	"lintel/proxy/exchange"
	"lintel/proxy/http1"
	"lintel/proxy/http2"
)

// link carries one request: it is an HTTP/1.1 connection, an HTTP/2 stream, or neither.
type link struct {
	conn   *conn
	stream *http2.OriginStream
}

// carrier is what the two have in common.
type carrier interface {
	Begin(waiter http1.Waiter, patience, silence time.Duration)
	ReadResponse(request *exchange.Request, r *exchange.Response) error
	InterruptStream()
	Abort()
}

func (l link) carrier() carrier {
	if l.conn != nil {
		return l.conn
	}
	return l.stream
}

func (l link) none() bool { return l == link{} }

// discard ends the link's request, and lets no other use an HTTP/1.1 connection.
func (l link) discard() {
	switch {
	case l.conn != nil:
		l.conn.Finish()
		l.conn.Abort()
	case l.stream != nil:
		l.stream.Finish()
	}
}

// sharedConn is an HTTP/2 connection to an endpoint.
type sharedConn struct {
	*http2.OriginConn
	address netip.Addr
}

// reuse returns a link on a connection that is open already, if there is one.
func (e *Endpoint) reuse(protocol fb.Protocol) link {
	if e.mayShare(protocol) {
		e.pool.mu.Lock()
		defer e.pool.mu.Unlock()
		return e.reserve()
	}
	for {
		c := e.takeIdle()
		if c == nil || e.host.has(c.address) {
			return link{conn: c}
		}
		c.Abort()
	}
}

func (e *Endpoint) mayShare(protocol fb.Protocol) bool {
	return protocol == fb.ProtocolHTTP2 || protocol == fb.ProtocolAuto && !e.choseHTTP1.Load()
}

// reserve fills the oldest connection first, so that a surplus falls idle. The caller holds pool.mu.
func (e *Endpoint) reserve() link {
	for i := 0; i < len(e.shared); {
		c := e.shared[i]
		if !e.host.has(c.address) {
			c.Close()
		}
		switch stream, err := c.Reserve(); {
		case err == nil:
			return link{stream: stream}
		case errors.Is(err, http2.ErrFull):
			i++
		default:
			e.shared = slices.Delete(e.shared, i, i+1)
		}
	}
	return link{}
}

// connect is open, except that requests which can share a connection first wait for one being made.
func (e *Endpoint) connect(ctx context.Context, protocol fb.Protocol) (link, time.Duration, error) {
	if !e.mayShare(protocol) {
		return e.open(ctx, protocol)
	}
	e.pool.mu.Lock()
	l, dialling := e.reserve(), e.dialling
	first := l.none() && dialling == nil
	if first {
		e.dialling = make(chan struct{})
	}
	e.pool.mu.Unlock()

	if first {
		defer e.dialled()
	} else if l.none() {
		select {
		case <-dialling:
		case <-ctx.Done():
			return link{}, 0, ctx.Err()
		}
		e.pool.mu.Lock()
		l = e.reserve()
		e.pool.mu.Unlock()
	}
	if !l.none() {
		return l, 0, nil
	}
	return e.open(ctx, protocol)
}

func (e *Endpoint) dialled() {
	e.pool.mu.Lock()
	defer e.pool.mu.Unlock()
	close(e.dialling)
	e.dialling = nil
}

// share starts HTTP/2 on raw, takes a stream, and offers the rest to other requests.
func (e *Endpoint) share(ctx context.Context, raw net.Conn) (link, error) {
	stop := context.AfterFunc(ctx, func() { _ = raw.Close() })
	c, err := http2.NewOriginConn(raw)
	if !stop() {
		return link{}, ctx.Err()
	}
	if err != nil {
		return link{}, fmt.Errorf("%w: %w", errNoHTTP2, err)
	}
	stream, err := c.Reserve()
	e.pool.mu.Lock()
	defer e.pool.mu.Unlock()
	if err != nil || e.pool.closed {
		c.Close()
	} else {
		e.shared = append(e.shared, &sharedConn{c, addressOf(raw)})
		e.markUntidy()
	}
	return link{stream: stream}, err
}

// tidyShared closes the connections that have been idle since before cutoff. The caller holds pool.mu.
func (e *Endpoint) tidyShared(cutoff time.Time) {
	e.shared = slices.DeleteFunc(e.shared, func(c *sharedConn) bool {
		if since, idle := c.IdleSince(); e.pool.closed || idle && since.Before(cutoff) {
			c.Close()
		}
		return c.Closed()
	})
}
