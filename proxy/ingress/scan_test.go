package ingress

import (
	"bufio"
	"bytes"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"

	"lintel/proxy/hostname"
)

// scanInSteps gives a fresh client the stream, step bytes at a time.
func scanInSteps(stream []byte, tls bool, step int) (authority string, done bool) {
	c := &client{tls: tls}
	for piece := range slices.Chunk(stream, step) {
		c.preread = append(c.preread, piece...)
		if found, done := c.scan(); done {
			return string(found), true
		}
	}
	return "", false
}

// scanAnyway also checks that the result does not depend on how bytes arrive.
func scanAnyway(t *testing.T, stream []byte, tls bool) (authority string, done bool) {
	t.Helper()
	authority, done = scanInSteps(stream, tls, MaxHead)
	for _, step := range []int{1, 7} {
		if a, d := scanInSteps(stream, tls, step); a != authority || d != done {
			t.Fatalf("at once: %q, %v; in steps of %d: %q, %v", authority, done, step, a, d)
		}
	}
	return authority, done
}

var requests = []struct {
	stream, authority string
	done              bool
}{
	{"GET / HTTP/1.1\r\nHost: a.test\r\n", "a.test", true},
	{"GET / HTTP/1.1\r\nAccept: */*\r\nhOsT:\tA.test:80 \r\n\r\n", "A.test:80", true},
	{"GET / HTTP/1.1\nHost:a.test\n\n", "a.test", true},
	{"\r\n\r\nGET / HTTP/1.1\r\nHost: a.test\r\n\r\n", "a.test", true},
	{"GET / HTTP/1.1\r\nX-Host: b.test\r\nHosts: b.test\r\nX: 1\r\n Host: b.test\r\nHost: a.test\r\n\r\n", "a.test", true},
	{"GET /http://b.test/ HTTP/1.1\r\nHost: a.test\r\n\r\n", "a.test", true},
	{"OPTIONS * HTTP/1.1\r\nHost: a.test\r\n\r\n", "a.test", true},
	{"GET http://a.test/x HTTP/1.1\r\nHost: b.test\r\n\r\n", "a.test", true},
	{"GET HTTP://u:p@a.test:80?x@y HTTP/1.1\r\n\r\n", "a.test:80", true},
	{"GET http:///x HTTP/1.1\r\nHost: a.test\r\n\r\n", "a.test", true},
	{"CONNECT a.test:443 HTTP/1.1\r\n\r\n", "a.test:443", true},
	{"GET / HTTP/1.0\r\n\r\nHost: body.test\r\n", "", true},
	{"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", "", true},
	{"GET /\r\n", "", true},
	{"hello\r", "", true},
	{"\x16\x03\x01", "", true},
	{"GET / HTTP/1.1\r\nHost: a.te", "", false},
	{"GET http://a.test", "", false},
	{"\r\n", "", false},
}

func TestHostOfARequest(t *testing.T) {
	for _, r := range requests {
		if authority, done := scanAnyway(t, []byte(r.stream), false); authority != r.authority || done != r.done {
			t.Errorf("%q: got %q, %v; want %q, %v", r.stream, authority, done, r.authority, r.done)
		}
	}
}

func normal(authority string) string {
	host, _ := hostname.Normalize(nil, []byte(authority))
	return string(host)
}

func FuzzHostAgreesWithNetHTTP(f *testing.F) {
	for _, r := range requests {
		f.Add([]byte(r.stream))
	}
	f.Fuzz(func(t *testing.T, stream []byte) {
		stream = stream[:min(len(stream), MaxHead)]
		authority, done := scanAnyway(t, stream, false)
		request, err := http.ReadRequest(bufio.NewReader(bytes.NewReader(stream)))
		if err != nil {
			return
		}
		if !done {
			t.Fatal("still waiting after a whole head")
		}
		// Only net/http unfolds a header, which RFC 9112 lets a server refuse.
		if bytes.Contains(stream, []byte("\n ")) || bytes.Contains(stream, []byte("\n\t")) {
			return
		}
		if normal(authority) != normal(request.Host) {
			t.Fatalf("got %q, and net/http %q", authority, request.Host)
		}
	})
}

// replay is a connection made of a reader and a writer.
type replay struct {
	net.Conn
	r io.Reader
	w io.Writer
}

func (c replay) Read(p []byte) (int, error)  { return c.r.Read(p) }
func (c replay) Write(p []byte) (int, error) { return c.w.Write(p) }

// clientHello returns a real ClientHello, in records of at most that size.
func clientHello(name string, maxVersion uint16, recordSize int) []byte {
	var sent bytes.Buffer
	config := &tls.Config{ServerName: name, MaxVersion: maxVersion, NextProtos: []string{"h2", "http/1.1"}}
	_ = tls.Client(replay{r: strings.NewReader(""), w: &sent}, config).Handshake()

	var stream []byte
	for piece := range slices.Chunk(sent.Bytes()[recordHeaderSize:], recordSize) {
		stream = binary.BigEndian.AppendUint16(append(stream, recordHandshake, 3, 1), uint16(len(piece)))
		stream = append(stream, piece...)
	}
	return stream
}

func TestServerNameOfAHello(t *testing.T) {
	// A client sends no name when it was given an address.
	for name, want := range map[string]string{"a.test": "a.test", "127.0.0.1": ""} {
		for _, version := range []uint16{tls.VersionTLS12, tls.VersionTLS13} {
			for _, recordSize := range []int{1, 3, 100, maxRecordSize} {
				hello := clientHello(name, version, recordSize)
				if got, done := scanAnyway(t, hello, true); got != want || !done {
					t.Errorf("%s, version %x, records of %d: got %q, %v", name, version, recordSize, got, done)
				}
				if _, done := scanAnyway(t, hello[:len(hello)-1], true); done {
					t.Errorf("%s, version %x, records of %d: done a byte early", name, version, recordSize)
				}
			}
		}
	}
}

func TestWhatIsNoHelloIsNotWaitedFor(t *testing.T) {
	for _, stream := range []string{"G", "\x16\x03\x01\xff\xff", "\x16\x03\x01\x00\x04\x02\x00\x01\x00", "\x16\x03\x01\x00\x04\x01\x00\x00\x00"} {
		if name, done := scanAnyway(t, []byte(stream), true); name != "" || !done {
			t.Errorf("%q: got %q, %v", stream, name, done)
		}
	}
}

func FuzzServerNameAgreesWithCryptoTLS(f *testing.F) {
	f.Add(clientHello("a.test", tls.VersionTLS13, maxRecordSize))
	f.Add(clientHello("a.test", tls.VersionTLS12, 3))
	f.Add(clientHello("a.test", tls.VersionTLS12, maxRecordSize))
	f.Add(clientHello("127.0.0.1", tls.VersionTLS12, 100))
	f.Fuzz(func(t *testing.T, stream []byte) {
		stream = stream[:min(len(stream), MaxHead)]
		name, done := scanAnyway(t, stream, true)
		if len(stream) > 0 && stream[0] != recordHandshake {
			return // crypto/tls would skip a warning alert
		}
		config := &tls.Config{GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
			if !done || name != hello.ServerName {
				t.Errorf("got %q, %v, and crypto/tls %q", name, done, hello.ServerName)
			}
			return nil, errors.New("seen enough")
		}}
		_ = tls.Server(replay{r: bytes.NewReader(stream), w: io.Discard}, config).Handshake()
	})
}
