package http2

import (
	"errors"
	"io"
	"net/http"
	"os"
	"sync"
	"time"

	h2 "golang.org/x/net/http2"

	"lintel/proxy/exchange"
	"lintel/proxy/http1"
)

var (
	errInterrupted = errors.New("interrupted")
	errAbandoned   = errors.New("the stream was abandoned")
)

// stream is one request and its reply. It is also the exchange.Body of the message that it receives.
// The session's mutex guards it, and the methods that are not exported expect that to be held.
type stream struct {
	c  *session
	id uint32
	// A read that has waited for patience asks waiter what to do. A write may wait for silence.
	waiter            http1.Waiter
	patience, silence time.Duration

	err      error // why it ended early
	gone     func()
	watching sync.WaitGroup

	heads       []*head // replies that have yet to be read
	opened      bool    // the head that a body follows has come
	bodiless    bool    // the reply has no body, whatever length it states
	received    bool    // all of the peer's message has come
	expected    int64   // what is left of its stated length, or exchange.UnknownLength
	unread      []byte
	lent        []byte // what Next last returned
	trailer     exchange.Header
	inflow      inflow
	readStopped bool
	readable    signal
	meter       Meter // may be nil

	sent         bool      // all of this end's message has been queued
	extraWindow  int64     // what has been granted less what has been sent
	lastData     int       // where the latest DATA frame is in the outbox,
	lastBatch    uint64    // if the session's batch is still one less than this
	moved        time.Time // when DATA was last sent, while the peer was still sending too
	blocked      bool
	writeStopped bool
	writable     signal
}

// signal wakes one goroutine. It costs nothing until that has to wait.
type signal struct {
	woken chan struct{}
	timer *time.Timer
}

func (g *signal) wake() {
	select {
	case g.woken <- struct{}{}:
	default:
	}
}

// wait releases mu meanwhile. It may return early for no reason.
func (g *signal) wait(mu *sync.Mutex, limit time.Duration) {
	if g.woken == nil {
		g.woken, g.timer = make(chan struct{}, 1), time.NewTimer(limit)
	} else {
		g.timer.Reset(limit)
	}
	mu.Unlock()
	select {
	case <-g.woken:
		g.timer.Stop()
	case <-g.timer.C:
	}
	mu.Lock()
}

func (s *stream) open(id uint32) {
	s.id, s.inflow.left = id, streamWindow
	s.c.streams[id], s.c.lastID = s, id
}

// fail closes the stream early. What has come already can still be read.
func (s *stream) fail(why error) {
	if s.err != nil {
		return
	}
	s.err = why
	delete(s.c.streams, s.id)
	s.readable.wake()
	s.writable.wake()
	if s.gone != nil {
		s.watching.Go(s.gone)
	}
}

// reset is fail, and tells the peer unless the stream is closed already.
func (s *stream) reset(code h2.ErrCode, why error) {
	if s.c.streams[s.id] != nil {
		s.c.reset(s.id, code)
	}
	s.fail(why)
}

func (s *stream) closeIfDone() {
	if s.sent && s.received {
		delete(s.c.streams, s.id)
	}
}

// release ends the owner's use of the stream, and resets it with code if it is still open.
func (s *stream) release(code h2.ErrCode) {
	s.reset(code, errAbandoned)
	s.c.refund(0, &s.c.inflow, len(s.unread))
	s.unread, s.meter = nil, nil
	s.c.active--
}

// refund lets the peer send n more bytes, if it has any more.
func (s *stream) refund(n int) {
	if !s.received && s.err == nil {
		s.c.refund(s.id, &s.inflow, n)
	}
}

// receive takes a piece of the body. If that breaks the stated length, it resets the stream instead.
func (s *stream) receive(piece []byte, last bool) bool {
	if s.expected != exchange.UnknownLength {
		left := s.expected - int64(len(piece))
		if left < 0 || last && left > 0 {
			s.reset(h2.ErrCodeProtocol, violation("the body does not have its stated length"))
			return false
		}
		s.expected = left
	}
	had := cap(s.unread)
	s.unread, s.received = append(s.unread, piece...), last
	s.grew(cap(s.unread) - had)
	s.closeIfDone()
	s.readable.wake()
	return true
}

// receiveTrailer takes a header block that follows the head.
func (s *stream) receiveTrailer(h *head) {
	switch {
	case s.received:
		s.reset(h2.ErrCodeStreamClosed, violation("a header follows the end of the message"))
	case h.tooLarge:
		s.reset(h2.ErrCodeProtocol, headTooLarge())
	case h.malformed != "" || !h.last || h.pseudoFields() > 0:
		s.reset(h2.ErrCodeProtocol, violation("the trailer is malformed"))
	default:
		h.header.Delete("TE")
		s.trailer = h.header
		s.receive(nil, true)
	}
}

func headTooLarge() *http1.Violation {
	return &http1.Violation{
		Status: http.StatusRequestHeaderFieldsTooLarge, Reason: "the header has more than 64 KiB or 512 lines",
	}
}

func (s *stream) hasInput() bool {
	return len(s.heads) > 0 || len(s.unread) > 0 || s.received || s.err != nil || s.readStopped
}

func (s *stream) awaitInput() error {
	if s.hasInput() {
		return nil
	}
	began := time.Now()
	for limit := s.patience; !s.hasInput(); {
		if waited := time.Since(began); waited < limit {
			s.readable.wait(&s.c.mu, limit-waited)
		} else if more, err := s.askWaiter(waited); err != nil {
			return err
		} else {
			limit = waited + more
		}
	}
	return nil
}

func (s *stream) askWaiter(waited time.Duration) (time.Duration, error) {
	waiter := s.waiter
	if waiter == nil {
		return 0, os.ErrDeadlineExceeded
	}
	s.c.mu.Unlock()
	defer s.c.mu.Lock()
	return waiter.Silent(waited)
}

// Next implements exchange.Body.
func (s *stream) Next() ([]byte, error) {
	s.c.mu.Lock()
	defer s.c.mu.Unlock()
	switch err := s.awaitInput(); {
	case err != nil:
		return nil, err
	case len(s.unread) == 0 && s.received:
		return nil, io.EOF
	case s.readStopped:
		return nil, errInterrupted
	case len(s.unread) == 0:
		return nil, s.err
	}
	s.lent, s.unread = s.unread, s.lent[:0]
	s.refund(len(s.lent))
	s.c.refund(0, &s.c.inflow, len(s.lent))
	return s.lent, nil
}

// Ready implements exchange.Body.
func (s *stream) Ready() bool {
	s.c.mu.Lock()
	defer s.c.mu.Unlock()
	return s.hasInput()
}

// Trailer implements exchange.Body.
func (s *stream) Trailer() exchange.Header { return s.trailer }

// Interrupt implements exchange.Body.
func (s *stream) Interrupt() {
	s.c.mu.Lock()
	defer s.c.mu.Unlock()
	s.readStopped = true
	s.readable.wake()
}
