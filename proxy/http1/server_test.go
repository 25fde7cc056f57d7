package http1

import (
	"crypto/ed25519"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"lintel/proxy/exchange"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func socketPair(t *testing.T) (near, far net.Conn) {
	l := must(net.Listen("tcp", "127.0.0.1:0"))
	defer l.Close()
	far, near = must(net.Dial("tcp", l.Addr().String())), must(l.Accept())
	t.Cleanup(func() { near.Close(); far.Close() })
	return near, far
}

func patient() *Limits { return &Limits{Head: time.Minute, Silence: time.Minute, Idle: time.Minute} }

func TestSentCountsTheBodyAlone(t *testing.T) {
	for _, size := range []int{0, 5, 100 << 10, 3 << 20} {
		content := strings.Repeat("a", size)
		for _, reply := range []string{
			fmt.Sprintf("Content-Length: %d\r\n\r\n%s", size, content),
			fmt.Sprintf("Transfer-Encoding: chunked\r\n\r\n%x\r\n%s\r\n0\r\n\r\n", size, content),
		} {
			var buffers Buffers
			var x exchange.Exchange
			x.Reset()
			toClient, client := socketPair(t)
			toOrigin, origin := socketPair(t)
			go func() { _, _ = io.WriteString(origin, "HTTP/1.1 200 OK\r\n"+reply) }()
			go func() { _, _ = io.Copy(io.Discard, client) }()

			front := NewServerConn(toClient, []byte("GET / HTTP/1.1\r\nHost: a\r\n\r\n"), &buffers, patient())
			front.ReadRequest(&x)
			back := NewOriginConn(toOrigin, &buffers)
			back.Begin(nil, time.Minute, time.Minute)
			if err := back.ReadResponse(&x.Request, &x.Response); err != nil {
				t.Fatal(err)
			}
			if err := front.Respond(&x); err != nil || x.Sent != int64(size) {
				t.Errorf("%.30q: sent %d of %d (%v)", reply, x.Sent, size, err)
			}
		}
	}
}

// watched tells a test of each read that reaches the socket.
type watched struct {
	net.Conn
	reading func()
}

func (c *watched) Read(p []byte) (int, error) {
	c.reading()
	return c.Conn.Read(p)
}

func TestTLSWaitsWithoutABuffer(t *testing.T) {
	key, template := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)), &x509.Certificate{}
	der := must(x509.CreateCertificate(strings.NewReader(strings.Repeat("a", 64)), template, template, key.Public(), key))
	near, far := socketPair(t)
	socket := &watched{Conn: near}
	config := &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: key}}}
	c := NewServerConn(tls.Server(NewTransport(socket, nil), config), nil, &Buffers{}, patient())
	socket.reading = func() {
		if c.in != nil {
			t.Error("a buffer is held during a wait")
		}
	}

	records, taken := []string{"a", "bc", "d", strings.Repeat("e", maxRecord)}, make(chan struct{}, 4)
	defer close(taken)
	go func() {
		client := tls.Client(far, &tls.Config{InsecureSkipVerify: true, DynamicRecordSizingDisabled: true})
		for _, record := range records {
			_, _ = io.WriteString(client, record)
			<-taken
		}
	}()
	c.readLimit = time.Minute
	for _, want := range records {
		if got, err := c.Next(); string(got) != want {
			t.Fatalf("got %.10q (%v), want %.10q", got, err, want)
		}
		taken <- struct{}{}
	}
}
