package source

import (
	"bytes"
	"fmt"
	"io"
	"sync/atomic"
)

// stream is a file that is sent as it is read.
type stream struct {
	name string
	// dataset is its whole name, if it is one.
	dataset string
	file    io.Closer
	content io.Reader
	// size is 0 if it is not known.
	size int64
	// consumed counts the file's own bytes, and lines those of content that have been given out whole.
	consumed, lines atomic.Int64
	failure         atomic.Pointer[error]
	midLine, ended  bool
}

func newStream(name string, file io.ReadCloser, size int64) *stream {
	s := &stream{name: name, file: file, size: size}
	s.content = meter{file, &s.consumed}
	return s
}

type meter struct {
	io.Reader
	count *atomic.Int64
}

func (m meter) Read(p []byte) (int, error) {
	n, err := m.Reader.Read(p)
	m.count.Add(int64(n))
	return n, err
}

// Read ends an import's last line, so that the next file's first does not run into it.
func (s *stream) Read(p []byte) (n int, err error) {
	switch {
	case !s.ended:
		n, err = s.content.Read(p)
		s.ended = err == io.EOF
	case s.midLine && s.dataset == "":
		n = copy(p, "\n")
	default:
		return 0, io.EOF
	}
	if n > 0 {
		s.lines.Add(int64(bytes.Count(p[:n], []byte("\n"))))
		s.midLine = p[n-1] != '\n'
	}
	if err == nil || s.ended {
		return n, nil
	}
	s.failure.Store(new(fmt.Errorf("cannot read %s: %w", s.name, err)))
	return n, err
}
