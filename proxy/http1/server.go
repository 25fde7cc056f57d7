package http1

import (
	"bytes"
	"errors"
	"net"
	"net/http"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"lintel/proxy/exchange"
)

const (
	// maxBlankLines bounds the empty lines before a request, which old clients send after a body.
	maxBlankLines = 4
	// A client that is still sending when its connection ends is given this long to notice.
	lingerSilence = 2 * time.Second
	lingerTotal   = 30 * time.Second
	// lastCall is how long a drain waits for a request that may be on its way, or have come unnoticed.
	lastCall = 100 * time.Millisecond
	// leisurelyLastCall takes its place when nobody waits for the drain.
	leisurelyLastCall = 2 * time.Second

	prefaceLine = "PRI * HTTP/2.0\r\n"
)

// Limits are how slow a client may be.
type Limits struct {
	Head    time.Duration // for the whole head of a request
	Silence time.Duration // sending nothing of a body, or taking nothing of a reply
	Idle    time.Duration // between requests
	Tunnel  time.Duration // without a byte either way, after an upgrade

	// Leisurely, once set, has a drain wait longer for an idle connection's last request.
	Leisurely *atomic.Bool
}

// ServerConn is a connection from a client. It implements exchange.Client.
//
// Its owner calls Await, ReadRequest, Respond and Finish for each request, and Close at the end.
type ServerConn struct {
	wire
	limits *Limits
	body   body

	used      bool // a request has been read
	legacy    bool // the request is HTTP/1.0
	lastAsked bool // the client said that it will send no further request
	reusable  bool // the request was answered in full, and nobody has said "close"
	unsettled bool // the client may still be sending
	cut       bool // the reply was cut short
	reset     bool // and only a reset can tell the client so

	lastWritten uint64 // when Silent last looked

	idle         atomic.Bool
	draining     atomic.Bool
	interrupting sync.Mutex // held by Drain, so that Await can outwait it
}

// NewServerConn takes over conn, and over preread: bytes that were already read from it.
func NewServerConn(conn net.Conn, preread []byte, buffers *Buffers, limits *Limits) *ServerConn {
	c := &ServerConn{limits: limits}
	c.init(conn, buffers)
	c.writeLimit = limits.Silence
	if len(preread) > 0 {
		c.in, c.end = &buffer{bytes: preread}, len(preread)
	}
	return c
}

// MeterHeads has h told of the heads that are slow to come.
func (c *ServerConn) MeterHeads(h HeadHolder) { c.holder = h }

// Await waits for the first byte of a request, and reports whether it came.
func (c *ServerConn) Await() bool {
	if !c.used {
		c.readLimit = c.limits.Head
		return c.awaitByte()
	}
	c.readLimit = c.limits.Idle
	c.idle.Store(true)
	came := !c.draining.Load() && c.awaitByte()
	if c.idle.Swap(false) && !c.draining.Load() {
		return came
	}
	c.interrupting.Lock()
	c.reads.resume()
	c.interrupting.Unlock()
	if c.readLimit = lastCall; c.limits.Leisurely != nil && c.limits.Leisurely.Load() {
		c.readLimit = leisurelyLastCall
	}
	return c.awaitByte()
}

func (c *ServerConn) awaitByte() bool {
	for blank := 0; ; {
		switch unread := c.unread(); {
		case len(unread) == 0 || string(unread) == "\r":
			if c.fill() != nil {
				return false
			}
		case blank < maxBlankLines && bytes.HasPrefix(unread, []byte(crlf)):
			c.take(len(crlf))
			blank++
		default:
			return true
		}
	}
}

// OpensHTTP2 follows the first Await. If the client has begun with the preface of HTTP/2, it returns the
// connection as if nothing had been read from it, and c must not be used again.
func (c *ServerConn) OpensHTTP2() (conn net.Conn, opens bool) {
	for {
		unread := c.unread()
		n := min(len(unread), len(prefaceLine))
		switch {
		case string(unread[:n]) != prefaceLine[:n]:
			return nil, false
		case n == len(prefaceLine):
			conn = NewTransport(c.conn, bytes.Clone(unread))
			c.dropInput()
			c.reads.set(time.Time{})
			return conn, true
		case c.fill() != nil:
			return nil, false
		}
	}
}

// Drain makes the current request the last, or the first if none has come yet, and soon ends an idle
// connection's Await. Any goroutine may call it.
func (c *ServerConn) Drain() {
	c.interrupting.Lock()
	defer c.interrupting.Unlock()
	c.draining.Store(true)
	if c.idle.Swap(false) {
		c.reads.interrupt()
	}
}

// ReadRequest fills in x.Request and x.Client. If the request is bad it fails x, which should still
// be answered.
func (c *ServerConn) ReadRequest(x *exchange.Exchange) {
	x.Client = c
	c.used, c.reusable, c.lastAsked = true, false, false
	c.body = body{}

	var h hop
	head, err := c.readHead(c.limits.Head)
	c.holdHead(0)
	if err == nil {
		h, err = parseRequest(head, x)
	}
	c.legacy = x.Request.Version == "1.0"
	if err != nil {
		x.Fail(RequestFailure(err))
		return
	}
	c.lastAsked, c.readLimit = h.close, c.limits.Silence
	if h.chunked {
		c.body.open(&c.wire, byChunks, 0)
	} else {
		c.body.open(&c.wire, byLength, max(h.length, 0))
	}
	if !c.body.ended.Load() {
		x.Request.Body, c.waiter, c.lastWritten = &c.body, c, c.written.Load()
	}
}

// RequestFailure explains an error in reading a request's head or body.
func RequestFailure(err error) *exchange.Failure {
	if violation, ok := errors.AsType[*Violation](err); ok {
		return exchange.BadRequest(violation.Status, violation.Reason)
	}
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return exchange.BadRequest(http.StatusRequestTimeout, "the request came too slowly")
	}
	return exchange.BadRequest(http.StatusBadRequest, "the request broke off")
}

// Inform implements exchange.Client.
func (c *ServerConn) Inform(r *exchange.Response) error {
	if c.legacy {
		return nil
	}
	out := c.buffers.emptyOutput()
	defer out.giveBack()
	out.bytes = append(appendResponseStart(out.bytes, r), crlf...)
	return c.Write(out.bytes)
}

// Respond implements exchange.Client.
func (c *ServerConn) Respond(x *exchange.Exchange) error {
	r := &x.Response
	o := Outgoing{buffers: c.buffers, owed: r.Length}
	length := r.Length
	if bodyFollows(x.Request.Method, r.Status) {
		if o.body = r.Body; o.body == nil {
			length = 0
		}
	}
	unsized := o.body != nil && length == exchange.UnknownLength
	o.chunked = unsized && !c.legacy
	endsByClose := unsized && c.legacy
	// If the request has not all come, it may never: what follows could not be told from its body.
	keep := c.body.ended.Load() && !c.lastAsked && !endsByClose && !c.draining.Load()

	out := o.buffer()
	out.bytes = appendFraming(appendResponseStart(out.bytes, r), length, o.chunked)
	switch {
	case r.Status == http.StatusSwitchingProtocols:
		keep = false
	case !keep:
		out.bytes = append(out.bytes, "Connection: close\r\n"...)
	case c.legacy:
		out.bytes = append(out.bytes, "Connection: keep-alive\r\n"...)
	}
	out.bytes = append(out.bytes, crlf...)
	if err := o.gather(); err != nil {
		o.Release()
		return err
	}

	x.Answered = true
	err := o.stream(&c.wire)
	x.Sent = o.sent
	c.reusable, c.cut, c.reset = keep && err == nil, err != nil, endsByClose && err != nil
	return err
}

// Allow implements exchange.Patient.
func (c *ServerConn) Allow(silence time.Duration) {
	c.readLimit = max(c.readLimit, silence)
}

// Silent implements Waiter, for the request's body. A client may have nothing to say for as long as its reply moves.
func (c *ServerConn) Silent(time.Duration) (time.Duration, error) {
	written := c.written.Load()
	if written == c.lastWritten {
		return 0, os.ErrDeadlineExceeded
	}
	c.lastWritten = written
	return c.readLimit, nil
}

// Watch implements exchange.Client. A client that closes only its sending side has left too: nothing
// on the wire tells the two apart.
func (c *ServerConn) Watch(gone func()) (stop func()) {
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		// Pipelined requests are kept for their turn. One who sends this much is not watched further.
		for len(c.unread()) < smallBuffer {
			if err := c.fill(); errors.Is(err, errInterrupted) {
				return
			} else if err != nil && !errors.Is(err, os.ErrDeadlineExceeded) {
				gone()
				return
			}
		}
	}()
	return func() {
		c.reads.interrupt()
		<-stopped
		c.reads.resume()
	}
}

// Finish ends the life of the request's slices, and reports whether another request may follow.
func (c *ServerConn) Finish() bool {
	c.waiter = nil
	c.reads.resume()
	c.unsettled = !c.reusable && (!c.lastAsked || !c.body.ended.Load()) || len(c.unread()) > 0
	c.dropHead()
	return c.reusable
}

// Close ends the connection in such a way that the client can read all that it was sent.
func (c *ServerConn) Close() {
	if c.cut {
		// Without TLS's close_notify, which would vouch for the reply.
		c.conn, c.transport = c.base, nil
	}
	if tcp, ok := c.base.(interface{ SetLinger(int) error }); ok && c.reset {
		_ = tcp.SetLinger(0)
		c.Abort()
	} else if c.unsettled {
		c.linger()
	}
	_ = c.conn.Close()
	c.dropInput()
}

// linger reads until the client stops. To close with bytes unread would send a reset, which can
// destroy the reply before the client has read it.
func (c *ServerConn) linger() {
	if c.CloseWrite() != nil {
		return
	}
	c.readLimit = lingerSilence
	for began := time.Now(); time.Since(began) < lingerTotal; {
		if _, err := c.Next(); err != nil {
			return
		}
	}
}
