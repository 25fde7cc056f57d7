package http1

import (
	"errors"
	"io"
	"net"
	"os"
	"sync/atomic"
	"syscall"
	"time"
)

// Waiter decides what becomes of a read that has met silence.
type Waiter interface {
	// Silent is told how long the read has waited. It returns how much longer to wait before it is
	// asked again, or the error that the read fails with.
	Silent(waited time.Duration) (time.Duration, error)
}

// HeadHolder is told of the memory that a head takes while the rest of it is awaited, and then of 0.
type HeadHolder interface{ HoldHead(bytes int) }

// wire is a connection with a borrowed read buffer and a limit on every wait.
type wire struct {
	conn    net.Conn
	base    net.Conn        // conn without its TLS
	socket  syscall.RawConn // of base; nil if that is no socket
	buffers *Buffers

	transport *Transport // between conn and base; may be nil
	first     [1]byte    // where a read through it waits

	in         *buffer // in.bytes[start:end] is unread
	start, end int
	head       *buffer // what the current message's head points into; may be in
	bulk       bool    // the last read was big, so the next is likely to be

	reads, writes deadline
	readLimit     time.Duration
	writeLimit    time.Duration
	written       atomic.Uint64 // counts writes, so that a waiting reader can tell that the other direction moves
	waiter        Waiter        // if nil, a read fails at readLimit

	holder   HeadHolder // may be nil
	heldHead int

	tryRead func(fd uintptr) bool // readSocket, bound once because binding allocates
	readErr error                 // its result
	eager   eagerWriter
}

func (w *wire) init(conn net.Conn, buffers *Buffers) {
	w.conn, w.base, w.buffers, w.transport = conn, conn, buffers, transportOf(conn)
	w.reads.conn = conn
	w.writes.conn, w.writes.write = conn, true
	for {
		layer, ok := w.base.(interface{ NetConn() net.Conn })
		if !ok {
			break
		}
		w.base = layer.NetConn()
	}
	if socket, ok := w.base.(syscall.Conn); ok {
		w.socket, _ = socket.SyscallConn() // without it, all goes through conn
	}
	w.tryRead = w.readSocket
}

func (w *wire) holdHead(bytes int) {
	if w.holder != nil && bytes != w.heldHead {
		w.heldHead = bytes
		w.holder.HoldHead(bytes)
	}
}

// plain reports whether the bytes on the socket are those of the messages.
func (w *wire) plain() bool { return w.socket != nil && w.conn == w.base }

func (w *wire) unread() []byte {
	if w.in == nil {
		return nil
	}
	return w.in.bytes[w.start:w.end]
}

// take consumes n unread bytes. They are valid until the next fill.
func (w *wire) take(n int) []byte {
	w.start += n
	return w.in.bytes[w.start-n : w.start : w.start]
}

// fill waits for more bytes. Callers keep fewer than largeBuffer unread.
func (w *wire) fill() error {
	switch unread := w.unread(); {
	case len(unread) == 0:
		w.dropInput()
	case w.end == len(w.in.bytes):
		next := w.buffers.input(true)
		n := copy(next.bytes, unread)
		w.dropInput()
		w.in, w.end = next, n
	}
	return w.patiently(w.read)
}

// patiently calls read until it does anything but time out, or the waiter gives up.
func (w *wire) patiently(read func() error) error {
	began := time.Now()
	now, limit := began, w.readLimit
	for {
		if err := w.reads.arm(now, limit); err != nil {
			return err
		}
		err := read()
		switch {
		case err == nil || !errors.Is(err, os.ErrDeadlineExceeded):
			return err
		case w.reads.interrupted.Load():
			return errInterrupted
		case w.waiter == nil:
			return err
		}
		now = time.Now()
		if limit, err = w.waiter.Silent(now.Sub(began)); err != nil {
			return err
		}
	}
}

func (w *wire) read() error {
	if w.plain() {
		if err := w.socket.Read(w.tryRead); err != nil {
			return err
		}
		return w.readErr
	}
	if w.transport != nil && w.in == nil {
		return w.sip()
	}
	n, err := w.conn.Read(w.room())
	if n > 0 {
		w.received(n)
		return nil
	}
	return err
}

// readSocket borrows a buffer only for the moment of a read, so that a waiting connection has none.
func (w *wire) readSocket(fd uintptr) (done bool) {
	for {
		n, err := receive(fd, w.room())
		switch {
		case n > 0:
			w.received(n)
			w.readErr = nil
		case err == nil:
			w.readErr = io.EOF
		case errors.Is(err, syscall.EAGAIN):
			if w.start == w.end {
				w.dropInput()
			}
			return false
		case errors.Is(err, syscall.EINTR):
			continue
		default:
			w.readErr = err
		}
		return true
	}
}

func (w *wire) room() []byte {
	if w.in == nil {
		w.in = w.buffers.input(w.bulk)
	}
	return w.in.bytes[w.end:]
}

func (w *wire) received(n int) {
	w.end += n
	w.bulk = n >= smallBuffer
}

func (w *wire) dropInput() {
	if w.in != w.head {
		w.in.giveBack()
	}
	w.in, w.start, w.end = nil, 0, 0
}

// dropHead ends the life of every slice of the current message.
func (w *wire) dropHead() {
	if w.head != w.in {
		w.head.giveBack()
	}
	w.head = nil
	if w.start == w.end {
		w.dropInput()
	}
}

// Next returns whatever bytes come next. They are valid until the next call.
func (w *wire) Next() ([]byte, error) {
	if w.start == w.end {
		if err := w.fill(); err != nil {
			return nil, err
		}
	}
	return w.take(w.end - w.start), nil
}

// Write sends all of p. It fails if the peer takes nothing for the write limit.
func (w *wire) Write(p []byte) error {
	w.written.Add(1)
	if w.plain() && !w.writes.interrupted.Load() {
		if p = w.eager.write(w.socket, p); len(p) == 0 {
			return nil
		}
	}
	for {
		if err := w.writes.arm(time.Now(), w.writeLimit); err != nil {
			return err
		}
		// TLS cannot go on after a timeout, so each of its records gets the whole limit.
		piece := p
		if !w.plain() {
			piece = p[:min(len(p), maxRecord)]
		}
		n, err := w.conn.Write(piece)
		progressed := n > 0 && w.plain() && errors.Is(err, os.ErrDeadlineExceeded)
		if p = p[n:]; len(p) == 0 || err != nil && !progressed {
			return err
		}
	}
}

// CloseWrite tells the peer that nothing more will be sent.
func (w *wire) CloseWrite() error {
	if w.conn != w.base {
		if err := closeWrite(w.conn); err != nil {
			return err
		}
	}
	return closeWrite(w.base)
}

func closeWrite(conn net.Conn) error {
	if half, ok := conn.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return errors.ErrUnsupported
}

// Abort closes the connection at once, under whoever is using it. Any goroutine may call it.
func (w *wire) Abort() {
	_ = w.base.Close()
}
