package http1

import (
	"crypto/tls"
	"errors"
	"net"
	"syscall"
)

// maxRecord is the most that one TLS record carries.
const maxRecord = 16 << 10

// Transport is a connection of which some bytes have been read already. Read returns those first.
//
// Under TLS it also lets a ServerConn wait without a buffer.
type Transport struct {
	net.Conn
	preread []byte
	paused  bool

	// Its socket, if it has one, is used as a plain connection's is. Binding allocates, so it is done once.
	socket  syscall.RawConn
	tryRead func(fd uintptr) bool
	room    []byte
	read    int
	eager   eagerWriter
}

// NewTransport takes over conn and preread.
func NewTransport(conn net.Conn, preread []byte) *Transport {
	t := &Transport{Conn: conn, preread: preread}
	if socket, ok := conn.(syscall.Conn); ok {
		t.socket, _ = socket.SyscallConn() // without it, all goes through conn
		t.tryRead = t.readSocket
	}
	return t
}

// NetConn returns the connection underneath.
func (t *Transport) NetConn() net.Conn { return t.Conn }

func (t *Transport) Read(p []byte) (int, error) {
	if len(t.preread) > 0 {
		n := copy(p, t.preread)
		if t.preread = t.preread[n:]; len(t.preread) == 0 {
			t.preread = nil
		}
		return n, nil
	}
	if t.paused {
		return 0, pausedError{}
	}
	if t.socket != nil {
		t.room, t.read = p, 0
		_ = t.socket.Read(t.tryRead)
		if t.room = nil; t.read > 0 {
			return t.read, nil
		}
	}
	return t.Conn.Read(p) // which finds the connection ended or the deadline past, and words it
}

func (t *Transport) readSocket(fd uintptr) (done bool) {
	var err error
	t.read, err = receive(fd, t.room)
	return !errors.Is(err, syscall.EAGAIN)
}

func (t *Transport) Write(p []byte) (int, error) {
	rest := p
	if t.socket != nil {
		if rest = t.eager.write(t.socket, p); len(rest) == 0 {
			return len(p), nil
		}
	}
	n, err := t.Conn.Write(rest)
	return len(p) - len(rest) + n, err
}

// pausedError is of the one kind after which TLS can go on reading.
type pausedError struct{}

func (pausedError) Error() string   { return "reading is paused" }
func (pausedError) Timeout() bool   { return true }
func (pausedError) Temporary() bool { return true }

// transportOf returns nil unless conn is TLS over a Transport.
func transportOf(conn net.Conn) *Transport {
	secure, ok := conn.(*tls.Conn)
	if !ok {
		return nil
	}
	t, _ := secure.NetConn().(*Transport)
	return t
}

// sip is a read through TLS that borrows no buffer until bytes have come. Waiting on the socket would
// miss what TLS has read ahead. So it waits for one byte, and then takes what else needs no waiting.
func (w *wire) sip() error {
	if n, err := w.conn.Read(w.first[:]); n == 0 {
		return err
	}
	room := w.room()
	room[0] = w.first[0]
	w.transport.paused = true
	n, _ := w.conn.Read(room[1:]) // any error but the pause comes again
	w.transport.paused = false
	w.received(1 + n)
	return nil
}
