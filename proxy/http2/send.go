package http2

import (
	"errors"
	"io"
	"net/http"
	"os"
	"time"

	h2 "golang.org/x/net/http2"

	"lintel/proxy/exchange"
)

var errWrongLength = errors.New("the body does not have its stated length")

// sendWindow is how much the peer lets this stream send. It may be negative.
func (s *stream) sendWindow() int64 { return s.c.peerStreamWindow + s.extraWindow }

// awaitRoom waits until a frame can be queued: if it is DATA, until both windows are open too.
func (s *stream) awaitRoom(data bool) error {
	c := s.c
	var began time.Time
	for {
		switch {
		case s.err != nil:
			return s.err
		case c.err != nil:
			return c.err
		case s.writeStopped:
			return errInterrupted
		case len(c.out) < fullBacklog && (!data || min(c.sendWindow, s.sendWindow()) > 0):
			return nil
		case began.IsZero():
			began = time.Now()
		}
		left := s.silence - time.Since(began)
		if left <= 0 {
			return os.ErrDeadlineExceeded
		}
		if !s.blocked {
			s.blocked, c.blocked = true, append(c.blocked, s)
		}
		c.flush()
		s.writable.wait(&c.mu, left)
	}
}

// endBlock frames a header block of this stream.
func (s *stream) endBlock(start int, last bool) {
	s.c.endBlock(start, s.id, last)
	if last {
		s.finishSending()
	}
}

func (s *stream) finishSending() {
	s.sent = true
	s.closeIfDone()
	s.c.flush()
}

// pump sends a body to its end, adding to count as it goes. What is queued is flushed before each wait
// for more. If the body is what failed, the error is an *exchange.BodyError. It takes the mutex.
func (s *stream) pump(body exchange.Body, length int64, count *int64) error {
	for total := int64(0); ; {
		if !body.Ready() {
			s.c.mu.Lock()
			s.c.flush()
			s.c.mu.Unlock()
		}
		piece, err := body.Next()
		ended := errors.Is(err, io.EOF)
		total += int64(len(piece))
		switch {
		case length != exchange.UnknownLength && (total > length || ended && total < length):
			return &exchange.BodyError{Err: errWrongLength}
		case ended:
			return s.sendEnd(body.Trailer())
		case err != nil:
			return &exchange.BodyError{Err: err}
		}
		if err := s.sendData(piece, count); err != nil {
			return err
		}
	}
}

// sendData takes the mutex.
func (s *stream) sendData(piece []byte, count *int64) error {
	c := s.c
	c.mu.Lock()
	defer c.mu.Unlock()
	for len(piece) > 0 {
		if err := s.awaitRoom(true); err != nil {
			return err
		}
		n := min(int64(len(piece)), frameSize, c.sendWindow, s.sendWindow())
		s.lastData, s.lastBatch = len(c.out), c.batch+1
		c.out = append(appendFrameHeader(c.out, int(n), h2.FrameData, 0, s.id), piece[:n]...)
		c.sendWindow -= n
		s.extraWindow -= n
		*count += n
		piece = piece[n:]
		if !s.received {
			s.moved = time.Now()
		}
	}
	return nil
}

// sendEnd takes the mutex.
func (s *stream) sendEnd(trailer exchange.Header) error {
	c := s.c
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(trailer) == 0 && s.err == nil && s.lastBatch == c.batch+1 {
		c.out[s.lastData+flagsOffset] |= byte(h2.FlagDataEndStream)
		s.finishSending()
		return nil
	}
	if err := s.awaitRoom(false); err != nil {
		return err
	}
	if len(trailer) == 0 {
		c.out = appendFrameHeader(c.out, 0, h2.FrameData, h2.FlagDataEndStream, s.id)
		s.finishSending()
		return nil
	}
	start := c.beginBlock()
	c.out = appendFields(c.out, trailer, exchange.UnknownLength)
	s.endBlock(start, true)
	return nil
}

// bodyFollows reports whether a final reply may have a body, whatever its header says.
func bodyFollows(method []byte, status int) bool {
	return string(method) != http.MethodHead && status != http.StatusNoContent && status != http.StatusNotModified
}
