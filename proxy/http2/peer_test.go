package http2

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	h2 "golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"

	"lintel/proxy/exchange"
	"lintel/proxy/http1"
)

// The tests run on the clock of package synctest, so the real limits pass in no time.
var limits = http1.Limits{Head: 10 * time.Second, Silence: time.Minute, Idle: 75 * time.Second}

// peer is the far end of a connection, frame by frame.
type peer struct {
	*h2.Framer
	t      *testing.T
	conn   net.Conn
	frames chan string
	data   int // bytes of DATA that heard has passed over
}

func newPeer(t *testing.T, conn net.Conn, preface int) *peer {
	p := &peer{Framer: h2.NewFramer(conn, conn), t: t, conn: conn, frames: make(chan string, 4096)}
	p.ReadMetaHeaders = hpack.NewDecoder(tableSize, nil)
	t.Cleanup(func() { conn.Close() })
	go func() {
		_, _ = io.CopyN(io.Discard, conn, int64(preface))
		for f, err := p.ReadFrame(); err == nil; f, err = p.ReadFrame() {
			p.frames <- describe(f)
		}
		p.frames <- "closed"
	}()
	return p
}

func describe(f h2.Frame) string {
	text := fmt.Sprintf("%v %d", f.Header().Type, f.Header().StreamID)
	switch f := f.(type) {
	case *h2.MetaHeadersFrame:
		for _, field := range f.Fields {
			text += " " + field.Name + "=" + field.Value
		}
	case *h2.DataFrame:
		text += fmt.Sprintf(" %d", f.Length)
	case *h2.RSTStreamFrame:
		text += " " + f.ErrCode.String()
	case *h2.GoAwayFrame:
		text += fmt.Sprintf(" %d %v", f.LastStreamID, f.ErrCode)
	}
	if f, ok := f.(interface{ StreamEnded() bool }); ok && f.StreamEnded() {
		text += " end"
	}
	return text
}

// heard returns the frames that have come, once nothing more can happen without time passing.
func (p *peer) heard() (frames []string) {
	synctest.Wait()
	for len(p.frames) > 0 {
		frame := <-p.frames
		var id, size int
		if _, err := fmt.Sscanf(frame, "DATA %d %d", &id, &size); err == nil {
			p.data += size
		}
		frames = append(frames, frame)
	}
	return frames
}

func (p *peer) expect(want ...string) {
	p.t.Helper()
	if got := p.heard(); !slices.Equal(got, want) {
		p.t.Fatalf("got frames %.200q, want %.200q", got, want)
	}
}

func (p *peer) sent(err error) {
	p.t.Helper()
	if err != nil {
		p.t.Fatal(err)
	}
}

// head sends a header block of names and values.
func (p *peer) head(id uint32, last bool, pairs ...string) {
	p.t.Helper()
	var block bytes.Buffer
	encoder := hpack.NewEncoder(&block)
	for pair := range slices.Chunk(pairs, 2) {
		p.sent(encoder.WriteField(hpack.HeaderField{Name: pair[0], Value: pair[1], Sensitive: true}))
	}
	first := block.Next(frameSize)
	p.sent(p.WriteHeaders(h2.HeadersFrameParam{StreamID: id, BlockFragment: first, EndStream: last, EndHeaders: block.Len() == 0}))
	for block.Len() > 0 {
		next := block.Next(frameSize)
		p.sent(p.WriteContinuation(id, block.Len() == 0, next))
	}
}

func request(method, path string, more ...string) []string {
	return append([]string{":method", method, ":scheme", "https", ":authority", "shop.test", ":path", path}, more...)
}

// client connects a peer to a server that gives answer the requests that it accepts.
func client(t *testing.T, answer func(*exchange.Exchange)) (*peer, *ServerConn) {
	near, far := net.Pipe()
	c := NewServerConn(near, &limits, func(s *ServerStream) {
		var x exchange.Exchange
		x.Reset()
		if s.ReadRequest(&x); x.Failure == nil {
			x.Response.Status = 200
			answer(&x)
		}
		if x.Failure != nil {
			x.Response.Status = x.Failure.Status
		}
		if !x.Answered && x.Response.Status != 0 {
			_ = s.Respond(&x)
		}
	})
	go c.Serve()
	p := newPeer(t, far, 0)
	_, err := io.WriteString(far, h2.ClientPreface)
	p.sent(err)
	p.sent(p.WriteSettings())
	p.expect("SETTINGS 0", "WINDOW_UPDATE 0", "SETTINGS 0")
	return p, c
}

// origin connects a peer to an OriginConn.
func origin(t *testing.T, settings ...h2.Setting) (*peer, *OriginConn) {
	near, far := net.Pipe()
	p := newPeer(t, far, len(h2.ClientPreface))
	go func() { _ = p.WriteSettings(settings...) }()
	c, err := NewOriginConn(near)
	p.sent(err)
	p.expect("SETTINGS 0", "WINDOW_UPDATE 0", "SETTINGS 0")
	return p, c
}

func drain(body exchange.Body) (size int, err error) {
	for {
		piece, err := body.Next()
		if size += len(piece); err != nil {
			return size, err
		}
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}
