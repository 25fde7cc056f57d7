package http2

import (
	"bytes"
	"errors"
	"net/http"
	"os"
	"slices"
	"time"

	"golang.org/x/net/http/httpguts"
	h2 "golang.org/x/net/http2"

	"lintel/proxy/exchange"
	"lintel/proxy/http1"
)

// ServerStream is one request from a client. It implements exchange.Client.
type ServerStream struct {
	stream
	head      *head
	cancelled bool // by the origin, which is how a gRPC server says that a deadline has passed
}

// isRequest reports whether h is well-formed as HTTP/2 has it.
func (h *head) isRequest() bool {
	p := &h.pseudo
	if h.malformed != "" || p[pseudoStatus] != nil || len(p[pseudoMethod]) == 0 {
		return false
	}
	return string(p[pseudoMethod]) == http.MethodConnect || len(p[pseudoScheme]) > 0 && len(p[pseudoPath]) > 0
}

// ReadRequest fills in x.Request and x.Client. If the request is bad it fails x, which should still
// be answered.
func (s *ServerStream) ReadRequest(x *exchange.Exchange) {
	r, h := &x.Request, s.head
	x.Client, r.Version = s, Version
	if err := h.fillRequestLine(r); err != nil {
		x.Fail(http1.RequestFailure(err))
		return
	}
	r.Header, r.Length = append(r.Header, h.header...), h.length
	switch method := string(r.Method); {
	case !h.last:
		r.Body = &s.stream
		expect, _ := r.Header.Get("Expect")
		r.ExpectsContinue = exchange.EqualFold(expect, "100-continue")
		if h.announcesTrailer() {
			r.Length = exchange.UnknownLength
		}
	case method == http.MethodPost || method == http.MethodPut || method == http.MethodPatch:
		r.Length = 0 // many HTTP/1.1 servers demand to be told
	}
	s.c.mu.Lock()
	defer s.c.mu.Unlock()
	if s.err != nil {
		x.Fail(exchange.ClientGone(s.err))
	}
}

// fillRequestLine lets nothing pass that would mean something else in a head of HTTP/1.1.
func (h *head) fillRequestLine(r *exchange.Request) error {
	method, target, authority := h.pseudo[pseudoMethod], h.pseudo[pseudoPath], h.pseudo[pseudoAuthority]
	if authority == nil {
		authority = h.host
	}
	switch {
	case h.tooLarge:
		return headTooLarge()
	case slices.ContainsFunc(method, func(c byte) bool { return !httpguts.IsTokenRune(rune(c)) }):
		return violation("the method is not a token")
	}
	r.Method = method
	switch {
	case string(method) == http.MethodConnect:
		return &http1.Violation{Status: http.StatusNotImplemented, Reason: "CONNECT is not served"}
	case !isVisible(target) || target[0] != '/' && (string(target) != "*" || string(method) != http.MethodOptions):
		return violation("the target is not a path")
	case len(authority) == 0 || !isVisible(authority) || h.host != nil && !bytes.EqualFold(h.host, authority):
		return violation("a request needs exactly one host")
	}
	r.Target, r.Authority = target, authority
	return nil
}

// isVisible reports whether b has neither a space nor a control character.
func isVisible(b []byte) bool {
	return !slices.ContainsFunc(b, func(c byte) bool { return c <= ' ' || c == 0x7f })
}

// Silent implements http1.Waiter, for the request's body. A client may have nothing to say for as long
// as its reply moves, as in a gRPC call that streams both ways.
func (s *ServerStream) Silent(time.Duration) (time.Duration, error) {
	s.c.mu.Lock()
	defer s.c.mu.Unlock()
	if left := s.silence - time.Since(s.moved); left > 0 {
		return left, nil
	}
	return 0, os.ErrDeadlineExceeded
}

// Inform implements exchange.Client.
func (s *ServerStream) Inform(r *exchange.Response) error {
	return s.sendHead(r, exchange.UnknownLength, false)
}

func (s *ServerStream) sendHead(r *exchange.Response, length int64, last bool) error {
	c := s.c
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := s.awaitRoom(false); err != nil {
		return err
	}
	start := c.beginBlock()
	c.out = appendFields(appendNumber(c.out, indexStatus, int64(r.Status)), r.Header, length)
	s.endBlock(start, last)
	if r.Status < http.StatusOK {
		c.flush()
	}
	return nil
}

// Respond implements exchange.Client. A reply without a Body is one HEADERS frame.
func (s *ServerStream) Respond(x *exchange.Exchange) error {
	r := &x.Response
	body, length := r.Body, r.Length
	if !bodyFollows(x.Request.Method, r.Status) {
		body = nil
	} else if body == nil {
		length = min(length, 0)
	}
	x.Answered = true
	err := s.sendHead(r, length, body == nil)
	if err == nil && body != nil {
		err = s.pump(body, length, &x.Sent)
	}
	if err == nil {
		return nil
	}

	s.c.mu.Lock()
	defer s.c.mu.Unlock()
	if s.err != nil {
		return s.err // the client went first
	}
	// The stream is reset when its handler returns. To do so now would look like the client leaving.
	s.cancelled = errors.Is(err, resetError(h2.ErrCodeCancel))
	return err
}

// Watch implements exchange.Client. It costs nothing, and the request's body may be read meanwhile.
func (s *ServerStream) Watch(gone func()) (stop func()) {
	s.c.mu.Lock()
	defer s.c.mu.Unlock()
	if s.gone = gone; s.err != nil {
		s.watching.Go(gone)
	}
	return func() {
		s.c.mu.Lock()
		s.gone = nil
		s.c.mu.Unlock()
		s.watching.Wait()
	}
}

// Join implements exchange.Client. No request of HTTP/2 offers an upgrade, so none is owed a tunnel.
func (*ServerStream) Join(origin exchange.Tunnel) { origin.Abort() }

// linger drops the rest of a request that was answered early, while the client
// reads the answer. A reset on its heels is legal, but curl then loses the reply.
func (s *ServerStream) linger() {
	if s.received {
		return
	}
	s.expected = exchange.UnknownLength // a client that gives up ends its stream short
	for end := time.Now().Add(answeredTime); !s.received && s.err == nil && time.Until(end) > 0; {
		s.refund(len(s.unread))
		s.c.refund(0, &s.c.inflow, len(s.unread))
		s.unread = s.unread[:0]
		s.readable.wait(&s.c.mu, time.Until(end))
	}
}

// Allow implements exchange.Patient.
func (s *ServerStream) Allow(silence time.Duration) {
	s.c.mu.Lock()
	defer s.c.mu.Unlock()
	s.patience, s.silence = max(s.patience, silence), max(s.silence, silence)
}
