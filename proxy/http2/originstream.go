package http2

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"strconv"
	"time"

	h2 "golang.org/x/net/http2"

	"lintel/proxy/exchange"
	"lintel/proxy/http1"
)

// maxUnreadHeads bounds the interim replies that an origin may send ahead of their reader.
const maxUnreadHeads = 32

// OriginStream is one request to an origin. Its errors are those of an http1.OriginConn, and
// ErrUnprocessed.
//
// Its owner calls Begin and Ask; then Stream, on another goroutine, if the request has a body; then
// ReadResponse until the reply is final; then Finish.
type OriginStream struct {
	stream
	conn     *OriginConn
	length   int64 // of the request
	replied  bool
	finished bool
}

// Begin sets the limits. A read that has waited for patience asks waiter what to do, or fails if that
// is nil, and a write fails if the origin takes nothing for silence.
func (s *OriginStream) Begin(waiter http1.Waiter, patience, silence time.Duration) {
	s.waiter, s.patience, s.silence = waiter, patience, silence
}

// Ask sends the head of r, and ends the request there if r.Body is nil. It keeps nothing of r. An
// error always matches ErrUnprocessed.
func (s *OriginStream) Ask(r *exchange.Request, scheme string, authority []byte) error {
	c := s.conn
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := s.awaitRoom(false); err != nil {
		return fmt.Errorf("%w: %w", ErrUnprocessed, err)
	}
	if c.retired {
		return fmt.Errorf("%w: %w", ErrUnprocessed, ErrClosed)
	}
	s.open(c.nextID)
	c.nextID += 2
	s.length, s.bodiless = r.Length, string(r.Method) == http.MethodHead

	start := c.beginBlock()
	b := appendKnown(appendKnown(c.out, indexMethod, r.Method), indexScheme, scheme)
	b = appendKnown(appendKnown(b, indexAuthority, authority), indexPath, r.Target)
	c.out = appendFields(b, r.Header, r.Length)
	s.endBlock(start, r.Body == nil)
	c.flush()
	return nil
}

// Stream sends the request's body as it comes, and its trailer. It may run beside the reading of the
// reply. If the body is what failed, the error is an *exchange.BodyError.
func (s *OriginStream) Stream(body exchange.Body) error {
	var count int64
	return s.pump(body, s.length, &count)
}

// InterruptStream makes Stream fail if it has more to write. Any goroutine may call it.
func (s *OriginStream) InterruptStream() {
	s.c.mu.Lock()
	defer s.c.mu.Unlock()
	s.writeStopped = true
	s.writable.wake()
}

// receiveReply takes the head of an interim or final reply.
func (s *stream) receiveReply(h *head) {
	status := h.status()
	final := status >= http.StatusOK
	switch {
	case h.tooLarge:
		s.reset(h2.ErrCodeCancel, headTooLarge())
	case h.malformed != "":
		s.reset(h2.ErrCodeProtocol, violation(h.malformed))
	case status < http.StatusContinue || status == http.StatusSwitchingProtocols || h.pseudoFields() > 1 || !final && h.last:
		s.reset(h2.ErrCodeProtocol, violation("the status is missing or out of place"))
	case !final && len(s.heads) == maxUnreadHeads:
		s.reset(h2.ErrCodeEnhanceYourCalm, violation("there are too many interim replies"))
	case !final:
		s.heads = append(s.heads, h)
		s.readable.wake()
	default:
		s.opened, s.expected = true, h.length
		if s.bodiless = s.bodiless || status == http.StatusNoContent || status == http.StatusNotModified; s.bodiless {
			s.expected = 0
		}
		if s.receive(nil, h.last) {
			s.heads = append(s.heads, h)
		}
	}
}

// status returns 0 unless there is one of three digits.
func (h *head) status() int {
	status, err := strconv.ParseUint(string(h.pseudo[pseudoStatus]), 10, 16)
	if err != nil || len(h.pseudo[pseudoStatus]) != 3 {
		return 0
	}
	return int(status)
}

// ReadResponse reads the next reply to request, interim or final. A reply that is one HEADERS frame
// has no Body.
func (s *OriginStream) ReadResponse(request *exchange.Request, r *exchange.Response) error {
	r.Reset()
	h, err := s.nextHead()
	if err != nil {
		return err
	}
	h.header.Delete("TE")
	r.Status, r.Header = h.status(), append(r.Header, h.header...)
	if r.Status < http.StatusOK || r.Status == http.StatusNoContent {
		return nil
	}
	r.Length = h.length
	if h.last || !bodyFollows(request.Method, r.Status) {
		return nil
	}
	r.Body = &s.stream
	if _, asked := request.Header.Get("TE"); request.Version != Version && (asked || h.announcesTrailer()) {
		r.Length = exchange.UnknownLength
	}
	return nil
}

func (s *OriginStream) nextHead() (*head, error) {
	s.c.mu.Lock()
	defer s.c.mu.Unlock()
	if err := s.awaitInput(); err != nil {
		return nil, err
	}
	if len(s.heads) > 0 {
		h := s.heads[0]
		s.heads[0], s.heads, s.replied = nil, s.heads[1:], true
		return h, nil
	}
	_, broke := errors.AsType[*http1.Violation](s.err)
	switch {
	case s.err == nil:
		return nil, errInterrupted
	case s.replied || broke || errors.Is(s.err, os.ErrDeadlineExceeded):
		return nil, s.err
	case errors.Is(s.err, resetError(h2.ErrCodeRefusedStream)):
		return nil, ErrUnprocessed
	}
	return nil, fmt.Errorf("%w: %w", http1.ErrNoReply, s.err)
}

// Abort cancels the request, under its reader and writer. The connection's other streams go on. Any
// goroutine may call it, at any time.
func (s *OriginStream) Abort() {
	s.c.mu.Lock()
	defer s.c.mu.Unlock()
	s.reset(h2.ErrCodeCancel, errAbandoned)
}

// Finish gives the stream back, and cancels the request if it is not complete. Stream must have
// returned. It may be called again.
func (s *OriginStream) Finish() {
	c := s.conn
	c.mu.Lock()
	defer c.mu.Unlock()
	if s.finished {
		return
	}
	s.finished = true
	if s.release(h2.ErrCodeCancel); c.active == 0 {
		c.idleSince = time.Now()
	}
	if c.retired {
		c.retire()
	}
}
