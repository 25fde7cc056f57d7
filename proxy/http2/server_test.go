package http2

import (
	"errors"
	"io"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	h2 "golang.org/x/net/http2"

	"lintel/proxy/exchange"
	"lintel/proxy/http1"
)

func TestNothingReachesAPhaseThatWouldMeanSomethingElseInHTTP1(t *testing.T) {
	const reset, bad = "RST_STREAM 1 PROTOCOL_ERROR", "HEADERS 1 :status=400 end"
	const large = "HEADERS 1 :status=431 end"
	for name, c := range map[string]struct {
		fields []string
		want   string
	}{
		"space in method":      {request("GET /admin", "/"), bad},
		"space in target":      {request("GET", "/ HTTP/1.1"), bad},
		"line break in target": {request("GET", "/\r\nX: y"), bad},
		"URL as target":        {request("GET", "http://other.test/"), bad},
		"star without OPTIONS": {request("GET", "*"), bad},
		"line break in host":   {[]string{":method", "GET", ":scheme", "http", ":path", "/", ":authority", "a\r\nX:y"}, bad},
		"no host":              {[]string{":method", "GET", ":scheme", "http", ":path", "/"}, bad},
		"two hosts":            {request("GET", "/", "host", "other.test"), bad},
		"line break in value":  {request("GET", "/", "x", "a\r\nY: b"), reset},
		"line break in cookie": {request("GET", "/", "cookie", "a=1", "cookie", "b\nY: b"), reset},
		"colon in name":        {request("GET", "/", "x: y", "z"), reset},
		"chunked":              {request("POST", "/", "transfer-encoding", "chunked"), reset},
		"upgrade":              {request("GET", "/", "upgrade", "h2c"), reset},
		"length without body":  {request("POST", "/", "content-length", "5"), reset},
		"signed length":        {request("POST", "/", "content-length", "+0"), reset},
		"two lengths":          {request("POST", "/", "content-length", "5", "content-length", "0"), reset},
		"CONNECT":              {[]string{":method", "CONNECT", ":authority", "a:1"}, "HEADERS 1 :status=501 end"},
		"large head":           {request("GET", "/", "cookie", strings.Repeat("a", http1.MaxHeadSize)), large},
		"many fields":          {request("GET", "/", slices.Repeat([]string{"a", "b"}, http1.MaxFields+1)...), large},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				p, _ := client(t, func(*exchange.Exchange) {})
				p.head(1, true, c.fields...)
				p.expect(c.want)
				p.head(3, true, request("GET", "/%zz")...)
				p.expect("HEADERS 3 :status=200 end")
			})
		})
	}
}

func TestABodyOfTheWrongLengthNeverEnds(t *testing.T) {
	for _, size := range []int{4, 6} {
		synctest.Test(t, func(t *testing.T) {
			var got int
			var err error
			p, _ := client(t, func(x *exchange.Exchange) { got, err = drain(x.Request.Body) })
			p.head(1, false, request("POST", "/", "content-length", "5")...)
			p.expect()
			p.sent(p.WriteData(1, true, make([]byte, size)))
			p.expect("RST_STREAM 1 PROTOCOL_ERROR")
			equal(t, "bytes read", got, 0)
			equal(t, "reason", http1.RequestFailure(err).Detail, "the body does not have its stated length")
		})
	}
}

func TestALargeReplyWaitsForTheClientsWindows(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		failed := make(chan error, 1)
		value := strings.Repeat("v", 2*frameSize)
		p, _ := client(t, func(x *exchange.Exchange) {
			x.Response.Header.Add([]byte("X-Long"), []byte(value))
			x.Response.Body = &exchange.BytesBody{Rest: make([]byte, 1<<20)}
			failed <- x.Client.Respond(x)
		})
		p.head(1, true, request("GET", "/")...)
		equal(t, "head", p.heard()[0], "HEADERS 1 :status=200 x-long="+value)
		equal(t, "sent at first", p.data, initialWindow)
		p.sent(p.WriteWindowUpdate(0, 100))
		p.expect()
		p.sent(p.WriteSettings(h2.Setting{ID: h2.SettingInitialWindowSize, Val: initialWindow + 70}))
		p.expect("SETTINGS 0", "DATA 1 70")
		p.sent(p.WriteWindowUpdate(1, 70))
		p.expect("DATA 1 30")

		began := time.Now()
		equal(t, "error", <-failed, os.ErrDeadlineExceeded)
		equal(t, "patience", time.Since(began), limits.Silence)
		p.expect("RST_STREAM 1 INTERNAL_ERROR")
	})
}

func TestAnUploadIsHeldToItsWindow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, _ := client(t, func(x *exchange.Exchange) {
			gone := make(chan struct{})
			defer x.Client.Watch(func() { close(gone) })()
			<-gone
		})
		p.head(1, false, request("PUT", "/")...)
		for range streamWindow / frameSize {
			p.sent(p.WriteData(1, false, make([]byte, frameSize)))
		}
		p.expect()
		p.sent(p.WriteData(1, false, []byte("x")))
		p.expect("RST_STREAM 1 FLOW_CONTROL_ERROR", "WINDOW_UPDATE 0")
	})
}

func TestAnUploadMayBeSilentOnlyWhileItsReplyMoves(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		failed := make(chan error, 1)
		p, _ := client(t, func(x *exchange.Exchange) {
			replying := make(chan error)
			x.Response.Body = &ticking{left: 3}
			go func() { replying <- x.Client.Respond(x) }()
			_, err := drain(x.Request.Body)
			failed <- errors.Join(err, <-replying)
		})
		began := time.Now()
		p.head(1, false, request("POST", "/")...)
		equal(t, "timed out", errors.Is(<-failed, os.ErrDeadlineExceeded), true)
		equal(t, "patience", time.Since(began), 3*tick+limits.Silence)
		p.expect("HEADERS 1 :status=200", "DATA 1 1", "DATA 1 1", "DATA 1 1", "DATA 1 0 end")
		time.Sleep(answeredTime)
		p.expect("RST_STREAM 1 NO_ERROR")
	})
}

const tick = 40 * time.Second

// ticking is a body that gives a byte at every tick, and ends a moment after the last.
type ticking struct {
	exchange.BytesBody
	left int
}

func (*ticking) Ready() bool { return false }

func (b *ticking) Next() ([]byte, error) {
	if b.left--; b.left < 0 {
		time.Sleep(time.Second)
		return nil, io.EOF
	}
	time.Sleep(tick)
	return []byte("x"), nil
}

func TestResettingStreamsStartsNoMoreHandlers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var running atomic.Int32
		release := make(chan struct{})
		defer close(release)
		p, _ := client(t, func(*exchange.Exchange) { running.Add(1); <-release })
		id := uint32(1)
		for ; id < 2*maxHandlers; id += 2 {
			p.head(id, true, request("GET", "/")...)
			p.expect()
			p.sent(p.WriteRSTStream(id, h2.ErrCodeCancel))
		}
		p.head(id, true, request("GET", "/")...)
		p.expect("RST_STREAM 1001 REFUSED_STREAM")
		equal(t, "handlers", running.Load(), maxHandlers)
	})
}

func TestAHeaderBlockIsBoundedInSizeAndTime(t *testing.T) {
	begin := func(t *testing.T) *peer {
		p, _ := client(t, func(*exchange.Exchange) {})
		p.head(1, true, request("GET", "/")...)
		p.expect("HEADERS 1 :status=200 end")
		p.sent(p.WriteHeaders(h2.HeadersFrameParam{StreamID: 3}))
		return p
	}
	synctest.Test(t, func(t *testing.T) {
		p := begin(t)
		for range maxBlockSize / frameSize {
			p.sent(p.WriteContinuation(3, false, make([]byte, frameSize)))
		}
		p.expect("GOAWAY 0 1 ENHANCE_YOUR_CALM")
	})
	synctest.Test(t, func(t *testing.T) {
		p := begin(t)
		time.Sleep(limits.Head - time.Second)
		p.sent(p.WriteContinuation(3, false, nil))
		time.Sleep(time.Second + lingerTime)
		p.expect("closed")
	})
}

func TestPingsDoNotKeepAnIdleConnection(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, _ := client(t, func(*exchange.Exchange) {})
		p.head(1, true, request("GET", "/")...)
		time.Sleep(limits.Idle - time.Second)
		p.sent(p.WritePing(false, [8]byte{}))
		p.expect("HEADERS 1 :status=200 end", "PING 0")
		time.Sleep(time.Second + farewellTime + lingerTime)
		p.expect("GOAWAY 0 2147483647 NO_ERROR", "PING 0", "GOAWAY 0 1 NO_ERROR", "closed")
	})
}

func TestADrainServesTheRequestsThatCrossedIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		release := make(chan struct{})
		p, c := client(t, func(*exchange.Exchange) { <-release })
		c.Drain()
		p.expect("GOAWAY 0 2147483647 NO_ERROR", "PING 0")
		p.head(1, true, request("GET", "/")...)
		p.sent(p.WritePing(true, [8]byte{}))
		p.head(3, true, request("GET", "/")...)
		p.expect("GOAWAY 0 1 NO_ERROR", "RST_STREAM 3 REFUSED_STREAM")
		close(release)
		time.Sleep(lingerTime)
		p.expect("HEADERS 1 :status=200 end", "closed")
	})
}

func TestATrailerNeedsNoAnnouncement(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, _ := client(t, func(x *exchange.Exchange) { x.Response.Body = x.Request.Body })
		p.head(1, false, request("POST", "/", "content-length", "2")...)
		p.sent(p.WriteData(1, false, []byte("hi")))
		p.head(1, true, "sum", "7", "content-length", "9", "host", "other.test")
		p.expect("HEADERS 1 :status=200", "DATA 1 2", "HEADERS 1 sum=7 end")
	})
}
