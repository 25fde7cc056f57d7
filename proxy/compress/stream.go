package compress

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"time"

	"lintel/proxy/exchange"
)

// feedSize bounds what an encoder is given at once, and so what it writes before that is taken.
const feedSize = 32 << 10

// Stream is a compressed body. It implements exchange.Body, once Compressor.Encode has set it up.
type Stream struct {
	recalled exchange.BytesBody // takes its place, if the memo has the body

	owner   *Compressor
	meter   Meter
	key     key
	memory  int
	source  exchange.Body
	encoder *encoder

	unfed     []byte // of the source's latest piece
	unflushed bool
	end       error // what follows the encoder's output
	broken    error // the encoder's own

	copied   []byte // of the output, for the memo
	copyRoom int    // 0 if none is kept
}

// Next implements exchange.Body.
func (s *Stream) Next() ([]byte, error) {
	for !s.Ready() {
		s.pull()
	}
	out := &s.encoder.out
	if out.Len() == 0 {
		return nil, s.end
	}
	piece := out.Next(out.Len())
	if len(s.copied)+len(piece) <= s.copyRoom {
		s.copied = append(s.copied, piece...)
	} else {
		s.copied, s.copyRoom = nil, 0
	}
	return piece, nil
}

// Ready implements exchange.Body. It encodes what the source has at hand, and flushes if that would wait.
func (s *Stream) Ready() bool {
	for s.encoder.out.Len() == 0 && s.end == nil {
		switch {
		case len(s.unfed) > 0:
			s.run(s.feed)
		case s.source.Ready():
			s.pull()
		case s.unflushed:
			s.unflushed = false
			s.run(s.encoder.Flush)
		default:
			return false
		}
	}
	return true
}

func (s *Stream) pull() {
	switch s.unfed, s.end = s.source.Next(); {
	case errors.Is(s.end, io.EOF):
		s.run(s.encoder.Close)
		if len(s.source.Trailer()) > 0 {
			s.copyRoom = 0 // the memo keeps none
		}
	case s.end != nil:
		s.run(s.encoder.Flush)
	}
}

func (s *Stream) feed() error {
	n, err := s.encoder.Write(s.unfed[:min(len(s.unfed), feedSize)])
	s.unfed, s.unflushed = s.unfed[n:], true
	return err
}

func (s *Stream) run(step func() error) {
	began := time.Now()
	if err := step(); err != nil {
		s.end, s.broken = err, err
	}
	s.meter.Charge(time.Since(began))
}

// Trailer implements exchange.Body. It leaves out a digest that came unannounced.
func (s *Stream) Trailer() exchange.Header {
	return slices.DeleteFunc(slices.Clone(s.source.Trailer()), isDigest)
}

// Interrupt implements exchange.Body.
func (s *Stream) Interrupt() { s.source.Interrupt() }

// Open reports whether the stream needs a Close.
func (s *Stream) Open() bool { return s.encoder != nil }

// Close gives back what an open stream holds, without touching its source. It returns the encoder's own failure.
func (s *Stream) Close(now time.Time) error {
	if s.copyRoom > 0 && errors.Is(s.end, io.EOF) && s.encoder.out.Len() == 0 {
		s.owner.memo.put(s.key, bytes.Clone(s.copied), now)
	}
	// One that did not reach an end may have been left by a panic.
	if s.end != nil && s.broken == nil {
		s.owner.encoders[s.key.coding].Put(s.encoder)
	}
	s.owner.release(s.key.tenant, s.memory)
	err := s.broken
	*s = Stream{}
	return err
}
