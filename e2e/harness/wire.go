package harness

import (
	"bufio"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"testing"
	"time"
)

// Wire is one end of a connection to Lintel, a client's or an origin's, whose every byte the test writes
// and reads. It is closed when the test ends.
type Wire struct {
	net.Conn
	In *bufio.Reader

	t testing.TB
}

// NewWire takes over conn.
func NewWire(t testing.TB, conn net.Conn) *Wire {
	t.Cleanup(func() { _ = conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(Patience))
	return &Wire{Conn: conn, In: bufio.NewReader(conn), t: t}
}

// DialWire connects to host:port.
func DialWire(t testing.TB, address string) *Wire {
	t.Helper()
	conn, err := net.DialTimeout("tcp", address, Patience)
	if err != nil {
		t.Fatal(err)
	}
	return NewWire(t, conn)
}

// Secure shakes hands as a client, and returns the wire inside.
func (w *Wire) Secure(config *tls.Config) *Wire {
	w.t.Helper()
	conn := tls.Client(w.Conn, config)
	w.check(conn.Handshake())
	return NewWire(w.t, conn)
}

// TLS describes a wire that Secure returned.
func (w *Wire) TLS() tls.ConnectionState { return w.Conn.(*tls.Conn).ConnectionState() }

func (w *Wire) check(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

// Send writes text.
func (w *Wire) Send(text string) {
	w.t.Helper()
	_, err := io.WriteString(w, text)
	w.check(err)
}

// Head reads the lines of a head, as they are on the wire.
func (w *Wire) Head() (head string) {
	w.t.Helper()
	for line := ""; line != "\r\n"; head += line {
		var err error
		line, err = w.In.ReadString('\n')
		w.check(err)
	}
	return head
}

// Expect fails the test unless text comes next.
func (w *Wire) Expect(text string) {
	w.t.Helper()
	got := make([]byte, len(text))
	if n, err := io.ReadFull(w.In, got); string(got[:n]) != text {
		w.t.Fatalf("got %.300q (%v), want %.300q", got[:n], err, text)
	}
}

// ExpectEnd fails the test unless the other end closes, with no more bytes and no reset.
func (w *Wire) ExpectEnd() {
	w.t.Helper()
	if rest, err := io.ReadAll(w.In); len(rest) > 0 || err != nil {
		w.t.Fatalf("got %.300q (%v), want the end", rest, err)
	}
}

// WireReply is a Response, and how it ended.
type WireReply struct {
	Response
	Trailer http.Header
	Closes  bool
	Err     error // of reading the body
}

// Reply reads a reply to anything but HEAD.
func (w *Wire) Reply() WireReply {
	w.t.Helper()
	r, err := http.ReadResponse(w.In, nil)
	w.check(err)
	defer r.Body.Close()
	body, err := io.ReadAll(r.Body)
	return WireReply{Response{r.StatusCode, r.Header, string(body)}, r.Trailer, r.Close, err}
}

// Ask is Send and then Reply.
func (w *Wire) Ask(request string) WireReply {
	w.t.Helper()
	w.Send(request)
	return w.Reply()
}

// WireOrigin is an origin that the test plays.
type WireOrigin struct {
	URL string

	t        testing.TB
	listener *net.TCPListener
}

// NewWireOrigin listens until the test ends.
func NewWireOrigin(t testing.TB) *WireOrigin {
	t.Helper()
	l, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = l.Close() })
	return &WireOrigin{URL: "http://" + l.Addr().String(), t: t, listener: l}
}

// Accept waits for Lintel's next connection that carries anything. A rollout's knock does not.
func (o *WireOrigin) Accept() *Wire {
	o.t.Helper()
	_ = o.listener.SetDeadline(time.Now().Add(Patience))
	for {
		conn, err := o.listener.Accept()
		if err != nil {
			o.t.Fatal(err)
		}
		w := NewWire(o.t, conn)
		if _, err := w.In.Peek(1); !errors.Is(err, io.EOF) {
			return w
		}
	}
}
