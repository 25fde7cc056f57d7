package telemetry

import (
	"bytes"
	"context"
	"io"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// bufferSize bounds the lines that wait while as many again are being written.
	bufferSize = 2 << 20
	// Lines gather for flushDelay, or until they fill flushSize, so that many share one write.
	flushDelay = 50 * time.Millisecond
	flushSize  = 128 << 10
)

// lineBuffer stands between requests and the access log's destination. Requests fill one buffer
// while a goroutine writes the other.
type lineBuffer struct {
	out     io.Writer
	dropped *atomic.Uint64
	log     *slog.Logger

	mu      sync.Mutex
	waiting []byte

	begun, filled   chan struct{} // waiting has a line; it has flushSize
	closing, closed chan struct{}

	// These belong to the goroutine that writes.
	spare   []byte
	failing bool
}

func newLineBuffer(out io.Writer, dropped *atomic.Uint64, log *slog.Logger) *lineBuffer {
	l := &lineBuffer{
		out: out, dropped: dropped, log: log,
		waiting: make([]byte, 0, bufferSize), spare: make([]byte, 0, bufferSize),
		begun: make(chan struct{}, 1), filled: make(chan struct{}, 1),
		closing: make(chan struct{}), closed: make(chan struct{}),
	}
	go l.run()
	return l
}

func (l *lineBuffer) add(e *ending) {
	l.mu.Lock()
	defer l.mu.Unlock()
	before := len(l.waiting)
	if before+MaxLineSize > bufferSize {
		l.dropped.Add(1)
		return
	}
	l.waiting = appendLine(l.waiting, e)
	switch {
	case before == 0:
		nudge(l.begun)
	case before < flushSize && len(l.waiting) >= flushSize:
		nudge(l.filled)
	}
}

func nudge(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

func (l *lineBuffer) run() {
	defer close(l.closed)
	delay := time.NewTimer(flushDelay)
	for {
		select {
		case <-l.begun:
		case <-l.closing:
			l.flush()
			return
		}
		delay.Reset(flushDelay)
		select {
		case <-delay.C:
		case <-l.filled:
		case <-l.closing:
		}
		l.flush()
	}
}

func (l *lineBuffer) flush() {
	l.mu.Lock()
	lines := l.waiting
	l.waiting, l.spare = l.spare[:0], lines
	l.mu.Unlock()
	if len(lines) == 0 {
		return
	}
	n, err := l.out.Write(lines)
	l.dropped.Add(uint64(bytes.Count(lines[n:], []byte("\n"))))
	if err != nil && !l.failing {
		l.log.Warn("cannot write the access log; its lines are dropped until it can", "error", err)
	}
	l.failing = err != nil
}

func (l *lineBuffer) close(ctx context.Context) error {
	close(l.closing)
	select {
	case <-l.closed:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
