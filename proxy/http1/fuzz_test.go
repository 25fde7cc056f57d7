package http1

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"lintel/proxy/exchange"
)

// memoryConn gives its input a few bytes at a time, and keeps what it is sent.
type memoryConn struct {
	net.Conn
	in   []byte
	step int
	out  []byte
}

func (c *memoryConn) Read(p []byte) (int, error) {
	if len(c.in) == 0 {
		return 0, io.EOF
	}
	n := copy(p[:min(len(p), c.step)], c.in)
	c.in = c.in[n:]
	return n, nil
}

func (c *memoryConn) Write(p []byte) (int, error) {
	c.out = append(c.out, p...)
	return len(p), nil
}

func (*memoryConn) SetReadDeadline(time.Time) error  { return nil }
func (*memoryConn) SetWriteDeadline(time.Time) error { return nil }

func testLimits() *Limits { return &Limits{Head: time.Hour, Silence: time.Hour} }

// passed is a message that went through the codec: what came out, and how much input it left.
type passed struct {
	out  []byte
	left int
}

func passRequest(in []byte, step int) (passed, bool) {
	var buffers Buffers
	var x exchange.Exchange
	var o Outgoing
	x.Reset()
	source, sink := &memoryConn{in: in, step: step}, &memoryConn{}
	client := NewServerConn(source, nil, &buffers, testLimits())
	if !client.Await() {
		return passed{}, false
	}
	client.ReadRequest(&x)
	if x.Failure != nil || o.SetRequest(&x.Request, &buffers) != nil || NewOriginConn(sink, &buffers).Stream(&o) != nil {
		return passed{}, false
	}
	return passed{sink.out, len(source.in) + len(client.unread())}, true
}

func passResponse(method string) func([]byte, int) (passed, bool) {
	return func(in []byte, step int) (passed, bool) {
		var buffers Buffers
		var x exchange.Exchange
		x.Reset()
		x.Request.Method = []byte(method)
		source, sink := &memoryConn{in: in, step: step}, &memoryConn{}
		origin, client := NewOriginConn(source, &buffers), NewServerConn(sink, nil, &buffers, testLimits())
		if origin.ReadResponse(&x.Request, &x.Response) != nil || client.Respond(&x) != nil {
			return passed{}, false
		}
		return passed{sink.out, len(source.in) + len(origin.unread())}, true
	}
}

// reference reads one message with net/http, and returns its body and how much input is left.
func reference(in []byte, open func(*bufio.Reader) (io.ReadCloser, error)) (body string, left int, err error) {
	source := bytes.NewReader(in)
	buffered := bufio.NewReaderSize(source, 2*MaxHeadSize)
	stream, err := open(buffered)
	if err != nil {
		return "", 0, err
	}
	defer stream.Close()
	content, err := io.ReadAll(stream)
	return string(content), source.Len() + buffered.Buffered(), err
}

// stricterAboutContent reports whether net/http refused a message for a reason other than its framing.
func stricterAboutContent(err error) bool {
	_, badURL := errors.AsType[*url.Error](err)
	return badURL || err != nil && (strings.Contains(err.Error(), "trailer key") || strings.Contains(err.Error(), "non-data"))
}

// compare holds the codec to this: whatever it accepts, in whatever pieces, net/http ends at the same
// byte with the same body; and what it sends on is that body, in exactly one message.
func compare(t *testing.T, in []byte, step uint8, pass func([]byte, int) (passed, bool), open func(*bufio.Reader) (io.ReadCloser, error)) {
	whole, ok := pass(in, len(in))
	split, splitOK := pass(in, int(step)+1)
	if ok != splitOK || whole.left != split.left {
		t.Fatalf("whole: accepted %t, %d bytes left; in pieces: accepted %t, %d left", ok, whole.left, splitOK, split.left)
	}
	if !ok {
		return
	}
	want, left, err := reference(bytes.TrimLeft(in, crlf), open)
	if stricterAboutContent(err) {
		return
	}
	if err != nil || left != whole.left {
		t.Fatalf("the codec leaves %d bytes; net/http leaves %d, with error %v", whole.left, left, err)
	}
	for _, out := range [][]byte{whole.out, split.out} {
		if got, left, err := reference(out, open); !stricterAboutContent(err) && (err != nil || left != 0 || got != want) {
			t.Fatalf("sent %q, whose body is %q and not %q, with %d bytes over and error %v", out, got, want, left, err)
		}
	}
}

// addSeeds puts each way of framing a message, good or bad, after each first line.
func addSeeds(f *testing.F, starts ...string) {
	const chunked = "Transfer-Encoding: chunked\r\n\r\n"
	for _, start := range starts {
		for i, rest := range []string{
			"\r\n",
			"Content-Length: 3\r\n\r\nabc",
			"Content-Length: 003\r\ncontent-length: 003\r\n\r\nabc",
			"Content-Length: 3\r\nContent-Length: 03\r\n\r\nabc",
			"Content-Length: 3\r\nContent-Length: 4\r\n\r\nabcd",
			"Connection: Content-Length, close\r\nContent-Length: 3\r\n\r\nabc",
			"Content-Length : 3\r\n\r\nabc",
			"A: b\nContent-Length: 3\r\n\r\nabc",
			"A: b\r\n Content-Length: 3\r\n\r\nabc",
			"Content-Length: 3\r\n" + chunked + "0\r\n\r\n",
			"Transfer-Encoding: identity\r\n" + chunked + "0\r\n\r\n",
			chunked + "3\r\nabc\r\nA;x=\"y\"\r\n0123456789\r\n0\r\n\r\n",
			chunked + "3 \r\nabc\r\n000\r\nSum: 1\r\nContent-Length: 4\r\n\r\n",
			chunked + "3;a\nb\r\nabc\r\n0\r\n\r\n",
			chunked + "3\r\nabcd\r\n0\r\n\r\n",
			chunked + "10000000000000003\r\nabc\r\n0\r\n\r\n",
			chunked + "0\r\n\n",
		} {
			f.Add([]byte(start+rest+"GET /next HTTP/1.1\r\n\r\n"), uint8(i%4))
		}
	}
}

func FuzzRequest(f *testing.F) {
	addSeeds(f, "POST /a?b HTTP/1.1\r\nHost: a\r\n", "\r\nGET http://a HTTP/1.1\r\nHost: b\r\n", "PUT / HTTP/1.0\r\n")
	f.Fuzz(func(t *testing.T, in []byte, step uint8) {
		compare(t, in, step, passRequest, func(r *bufio.Reader) (io.ReadCloser, error) {
			request, err := http.ReadRequest(r)
			if err != nil {
				return nil, err
			}
			return request.Body, nil
		})
	})
}

func FuzzResponse(f *testing.F) {
	addSeeds(f, "HTTP/1.1 200 OK\r\n", "HTTP/1.0 404\r\n", "HTTP/1.1 304 \r\n", "HTTP/1.1 204 No\r\n", "HTTP/1.1 103 Hints\r\n")
	f.Fuzz(func(t *testing.T, in []byte, step uint8) {
		for _, method := range []string{http.MethodGet, http.MethodHead} {
			compare(t, in, step, passResponse(method), func(r *bufio.Reader) (io.ReadCloser, error) {
				response, err := http.ReadResponse(r, &http.Request{Method: method})
				if err != nil {
					return nil, err
				}
				return response.Body, nil
			})
		}
	})
}

// The fuzz targets would pass a codec that refused everything.
func TestWellFormedMessagesPass(t *testing.T) {
	const request = "POST / HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n1\r\na\r\n0\r\nSum: 1\r\n\r\n"
	const response = "HTTP/1.1 200 OK\r\nContent-Length: 1\r\nConnection: close\r\n\r\na"
	for message, pass := range map[string]func([]byte, int) (passed, bool){request: passRequest, response: passResponse("GET")} {
		if got, ok := pass([]byte(message+"next"), 1); !ok || string(got.out) != message || got.left != len("next") {
			t.Errorf("%q came out as %q, with %d bytes left", message, got.out, got.left)
		}
	}
}
