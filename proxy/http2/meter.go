package http2

import h2 "golang.org/x/net/http2"

// PacedFrames is how many frames are read between two calls of a connection's pace.
const PacedFrames = 64

// Meter is told by how much a stream's buffers grow, under the connection's mutex. It must not block.
type Meter interface{ Hold(bytes int) }

// Meter has m told of what the stream has buffered, and from now on. Nil ends that.
func (s *stream) Meter(m Meter) {
	s.c.mu.Lock()
	defer s.c.mu.Unlock()
	s.meter = m
	s.grew(cap(s.unread))
}

func (s *stream) grew(bytes int) {
	if s.meter != nil && bytes > 0 {
		s.meter.Hold(bytes)
	}
}

// Pace may come before Serve. pace may hold the reader up, which slows a client that floods with frames.
func (c *ServerConn) Pace(pace func()) { c.pace = pace }

// Abort resets the stream under its handler. Any goroutine may call it.
func (s *ServerStream) Abort() {
	s.c.mu.Lock()
	defer s.c.mu.Unlock()
	s.reset(h2.ErrCodeEnhanceYourCalm, errAbandoned)
}
