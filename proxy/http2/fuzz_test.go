package http2

import (
	"bytes"
	"io"
	"net"
	"testing"
	"testing/synctest"

	h2 "golang.org/x/net/http2"

	"lintel/proxy/exchange"
)

// Whatever frames a client sends, its connection ends by itself with every handler, and no request that
// is accepted has a line break to carry into HTTP/1.1.
func FuzzClientFrames(f *testing.F) {
	block := appendKnown(appendKnown(appendKnown(nil, indexMethod, "POST"), indexScheme, "http"), indexPath, "/a")
	block = appendKnown(block, indexAuthority, "shop.test")
	fields := exchange.Header{{Name: []byte("cookie"), Value: []byte("a=1")}}
	var seed bytes.Buffer
	w := h2.NewFramer(&seed, nil)
	for _, err := range []error{
		w.WriteSettings(h2.Setting{ID: h2.SettingInitialWindowSize, Val: 2}),
		w.WriteHeaders(h2.HeadersFrameParam{StreamID: 1, BlockFragment: block}),
		w.WriteContinuation(1, true, appendFields(nil, fields, 4)),
		w.WriteDataPadded(1, false, []byte("body"), []byte{0}),
		w.WriteHeaders(h2.HeadersFrameParam{StreamID: 1, BlockFragment: appendFields(nil, fields, -1), EndHeaders: true, EndStream: true}),
		w.WriteWindowUpdate(1, 1),
		w.WriteHeaders(h2.HeadersFrameParam{StreamID: 3, BlockFragment: block, EndHeaders: true}),
		w.WriteRSTStream(3, h2.ErrCodeCancel),
		w.WritePing(false, [8]byte{}),
	} {
		if err != nil {
			f.Fatal(err)
		}
	}
	f.Add(seed.Bytes())

	f.Fuzz(func(t *testing.T, frames []byte) {
		synctest.Test(t, func(t *testing.T) {
			near, far := net.Pipe()
			go func() { _, _ = far.Write(append([]byte(h2.ClientPreface), frames...)) }()
			go func() { _, _ = io.Copy(io.Discard, far) }()
			c := NewServerConn(near, &limits, func(s *ServerStream) {
				var x exchange.Exchange
				x.Reset()
				s.ReadRequest(&x)
				r := &x.Request
				text := bytes.Join([][]byte{r.Method, r.Target, r.Authority}, nil)
				for _, field := range r.Header {
					text = append(append(text, field.Name...), field.Value...)
				}
				if bytes.ContainsAny(text, "\r\n\x00") {
					t.Errorf("accepted %q", text)
				}
				x.Response.Status, x.Response.Body = 200, r.Body
				_ = s.Respond(&x)
			})
			c.Serve()
			if c.active != 0 || len(c.streams) != 0 {
				t.Errorf("%d handlers and %d streams are left", c.active, len(c.streams))
			}
		})
	})
}
