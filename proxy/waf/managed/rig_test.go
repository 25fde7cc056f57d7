package managed

import (
	"io"
	"net/netip"
	"strings"
	"testing"

	"lintel/proxy/exchange"
)

const (
	injection = "1' or '1'='1"
	escaped   = "1%27+or+%271%27%3D%271"
	form      = "Content-Type: application/x-www-form-urlencoded"
	json      = "Content-Type: application/json"
	xml       = "Content-Type: text/xml"
	multipart = "Content-Type: multipart/form-data; boundary=edge"
)

func defaults() Settings { return Settings{Paranoia: 1, Threshold: 5, BodyLimit: 128 << 10} }

func hold(t testing.TB, all *Engines, s Settings) *Engine {
	t.Helper()
	e, err := all.Hold(s)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(e.Release)
	return e
}

// request is what curl would send.
func request(line, body string, fields ...string) *exchange.Exchange {
	x := &exchange.Exchange{}
	x.Reset()
	method, target, _ := strings.Cut(line, " ")
	r := &x.Request
	x.Peer, r.Method, r.Target, r.Authority, r.Version = netip.IPv6Loopback(), []byte(method), []byte(target), []byte("shop.localhost:8080"), "1.1"
	for _, field := range append(fields, "User-Agent: curl/8.5.0", "Accept: */*") {
		name, value, _ := strings.Cut(field, ": ")
		r.Header.Add([]byte(name), []byte(value))
	}
	if body != "" {
		r.Length, r.Body = int64(len(body)), &pieces{rest: body, end: io.EOF}
	}
	return x
}

// pieces lends out one small buffer again and again, as a connection does.
type pieces struct {
	exchange.BytesBody
	rest   string
	end    error
	buffer [100]byte
}

func (p *pieces) Next() ([]byte, error) {
	if p.rest == "" {
		return nil, p.end
	}
	n := copy(p.buffer[:], p.rest)
	p.rest = p.rest[n:]
	return p.buffer[:n], nil
}

func drain(body exchange.Body) (string, error) {
	var all strings.Builder
	for {
		piece, err := body.Next()
		if err != nil {
			return all.String(), err
		}
		all.Write(piece)
	}
}

func inspect(t testing.TB, e *Engine, x *exchange.Exchange) Verdict {
	t.Helper()
	v, err := e.Inspect(x)
	if err != nil {
		t.Fatal(err)
	}
	return v
}

func (v Verdict) has(rule int) bool {
	for _, m := range v.Matches {
		if m.Rule == rule {
			return true
		}
	}
	return false
}

// parts takes a disposition and a content for each.
func parts(all ...string) (body string) {
	for i := 0; i < len(all); i += 2 {
		body += "--edge\r\nContent-Disposition: form-data; " + all[i] + "\r\n\r\n" + all[i+1] + "\r\n"
	}
	return body + "--edge--\r\n"
}
