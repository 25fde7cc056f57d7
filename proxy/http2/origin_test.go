package http2

import (
	"errors"
	"io"
	"net"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	h2 "golang.org/x/net/http2"

	"lintel/proxy/exchange"
	"lintel/proxy/http1"
)

// get sends a GET, and returns a function that reads the next reply.
func get(t *testing.T, c *OriginConn) (*OriginStream, func() (*exchange.Response, error)) {
	t.Helper()
	s, err := c.Reserve()
	equal(t, "reserving", err, nil)
	s.Begin(nil, time.Hour, time.Hour)
	r := &exchange.Request{Method: []byte("GET"), Target: []byte("//%zz?"), Version: Version, Length: exchange.UnknownLength}
	equal(t, "asking", s.Ask(r, "http", []byte("shop.test")), nil)
	return s, func() (*exchange.Response, error) {
		var reply exchange.Response
		return &reply, s.ReadResponse(r, &reply)
	}
}

func TestAQuietOriginIsKeptAndADeadOneIsFound(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, c := origin(t)
		_, reply := get(t, c)
		p.expect("HEADERS 1 :method=GET :scheme=http :authority=shop.test :path=//%zz? end")
		for range 20 {
			equal(t, "probe", <-p.frames, "SETTINGS 0")
			p.sent(p.WriteSettingsAck())
		}
		began := time.Now()
		_, err := reply()
		equal(t, "time to notice", time.Since(began), 14*time.Second)
		equal(t, "no reply", errors.Is(err, http1.ErrNoReply) && !errors.Is(err, ErrUnprocessed), true)
		_, err = c.Reserve()
		equal(t, "reserving", err, ErrClosed)
	})
}

func TestOnlyWhatTheOriginDisownsIsUnprocessed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, c := origin(t, h2.Setting{ID: h2.SettingMaxConcurrentStreams, Val: 4})
		a, served := get(t, c)
		b, failed := get(t, c)
		d, refused := get(t, c)
		e, late := get(t, c)
		_, err := c.Reserve()
		equal(t, "a fifth stream", err, ErrFull)
		p.heard()

		p.sent(p.WriteRSTStream(3, h2.ErrCodeInternal))
		p.sent(p.WriteRSTStream(5, h2.ErrCodeRefusedStream))
		p.sent(p.WriteGoAway(5, h2.ErrCodeNo, nil))
		p.head(1, true, ":status", "200")
		r, err := served()
		equal(t, "a reply of headers alone", err == nil && r.Body == nil, true)
		_, err = failed()
		equal(t, "reset", errors.Is(err, ErrUnprocessed), false)
		_, err = refused()
		equal(t, "refused", err, ErrUnprocessed)
		_, err = late()
		equal(t, "past the GOAWAY", err, ErrUnprocessed)
		for _, s := range []*OriginStream{a, b, d, e} {
			p.expect()
			s.Finish()
		}
		p.expect("GOAWAY 0 0 NO_ERROR")
	})
}

func TestAGarbledReplyCostsOnlyItsStream(t *testing.T) {
	for _, fields := range [][]string{
		{"server", "x"},
		{":status", "2000"},
		{":status", "101"},
		{":status", "200", "x", "a\r\nSet-Cookie: b"},
		{":status", "200", "content-length", "5"},
		{":status", "200", "x", strings.Repeat("a", http1.MaxHeadSize)},
	} {
		synctest.Test(t, func(t *testing.T) {
			p, c := origin(t)
			_, reply := get(t, c)
			p.head(1, true, fields...)
			_, err := reply()
			_, explained := errors.AsType[*http1.Violation](err)
			equal(t, "explained", explained, true)
			equal(t, "closed", c.Closed(), false)
		})
	}
}

func TestALostConnectionIsNotTheEndOfABody(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, c := origin(t)
		_, reply := get(t, c)
		p.head(1, false, ":status", "200")
		p.sent(p.WriteData(1, false, []byte("half")))
		p.conn.Close()
		r, err := reply()
		equal(t, "head", err, nil)
		size, err := drain(r.Body)
		equal(t, "bytes", size, 4)
		equal(t, "taken for the end", errors.Is(err, io.EOF), false)
	})
}

func TestAnOriginThatSpeaksOnlyHTTP1IsRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		near, far := net.Pipe()
		defer far.Close()
		go func() { _, _ = io.WriteString(far, "HTTP/1.1 400 Bad Request\r\n\r\n") }()
		_, err := NewOriginConn(near)
		equal(t, "refused", err != nil, true)
	})
}
