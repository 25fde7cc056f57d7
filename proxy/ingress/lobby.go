package ingress

import (
	"container/list"
	"os"
	"sync"
	"time"
)

// lobby bounds the connections whose clients the ingress is waiting for. When
// it is full the oldest is closed, so slow clients cannot keep new ones out.
type lobby struct {
	maxSeats, maxBytes int

	mu     sync.Mutex
	seats  list.List // of *seat, oldest first
	bytes  int
	closed bool
}

type seat struct {
	file  *os.File
	bytes int
	place *list.Element // nil once it has left or been evicted
}

// enter seats a connection, whose reads then fail after the timeout, or as soon
// as it is evicted or the lobby closes.
func (l *lobby) enter(file *os.File, timeout time.Duration) *seat {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		timeout = 0
	}
	_ = file.SetReadDeadline(time.Now().Add(timeout))
	if l.seats.Len() >= l.maxSeats {
		l.evict(l.oldest())
	}
	s := &seat{file: file}
	s.place = l.seats.PushBack(s)
	return s
}

// charge notes how much memory a seat holds now.
func (l *lobby) charge(s *seat, bytes int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if s.place == nil {
		return
	}
	l.bytes += bytes - s.bytes
	s.bytes = bytes
	for l.bytes > l.maxBytes {
		l.evict(l.oldest())
	}
}

// leave returns false if the seat was evicted.
func (l *lobby) leave(s *seat) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if s.place == nil {
		return false
	}
	l.remove(s)
	return true
}

// freeDescriptor closes the oldest connection, if there is one, before it returns.
func (l *lobby) freeDescriptor() bool {
	l.mu.Lock()
	if l.seats.Len() == 0 {
		l.mu.Unlock()
		return false
	}
	s := l.oldest()
	l.remove(s)
	l.mu.Unlock()
	_ = s.file.Close() // waits for the reader, which may need the lock
	return true
}

// close ends every wait, and evicts nobody.
func (l *lobby) close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.closed = true
	for e := l.seats.Front(); e != nil; e = e.Next() {
		e.Value.(*seat).interrupt()
	}
}

func (l *lobby) oldest() *seat { return l.seats.Front().Value.(*seat) }

func (l *lobby) evict(s *seat) {
	l.remove(s)
	s.interrupt()
}

func (l *lobby) remove(s *seat) {
	l.seats.Remove(s.place)
	l.bytes -= s.bytes
	s.place = nil
}

func (s *seat) interrupt() { _ = s.file.SetReadDeadline(time.Now()) }
