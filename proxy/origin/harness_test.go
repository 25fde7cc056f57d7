package origin

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"lintel/cache/fb"
	"lintel/cache/tenant"
	"lintel/cache/translate"
	"lintel/proxy/exchange"
	"lintel/proxy/health"
	"lintel/proxy/http1"
)

// hang is how long a test waits for something that should happen at once.
const hang = 20 * time.Second

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %.200s, want %.200s", what, fmt.Sprint(got), fmt.Sprint(want))
	}
}

func eventually(t *testing.T, what string, condition func() bool) {
	t.Helper()
	for began := time.Now(); !condition(); time.Sleep(5 * time.Millisecond) {
		if time.Since(began) > hang {
			t.Fatalf("never happened: %s", what)
		}
	}
}

func newTable(t *testing.T) *health.Table {
	return must(health.Open(filepath.Join(t.TempDir(), "health")))
}

func newWorker(t *testing.T, config Config) *Pool {
	config.Buffers = &http1.Buffers{}
	p := NewPool(config)
	t.Cleanup(p.Close)
	return p
}

// compile returns a group of the tenant shop, written as the inside of a YAML map.
func compile(p *Pool, format string, args ...any) *Group {
	document := "{hosts: ['*.shop.test', shop.test], origin_groups: {default: {" + fmt.Sprintf(format, args...) + "}}}"
	flat := translate.Tenant(must(tenant.ParseAs("shop", []byte(document))), 1)
	defer clear(flat) // a group may keep nothing of it
	return must(p.Group(fb.GetRootAsTenant(flat, 0), 0))
}

func newGroup(t *testing.T, format string, args ...any) *Group {
	return compile(newWorker(t, Config{Health: newTable(t)}), format, args...)
}

// unstarted returns a server that speaks HTTP/1.1 and h2c.
func unstarted(t *testing.T, handler http.HandlerFunc) *httptest.Server {
	s := httptest.NewUnstartedServer(handler)
	s.Config.ErrorLog = log.New(io.Discard, "", 0)
	s.Config.Protocols = &http.Protocols{}
	s.Config.Protocols.SetHTTP1(true)
	s.Config.Protocols.SetHTTP2(true)
	s.Config.Protocols.SetUnencryptedHTTP2(true)
	t.Cleanup(s.Close)
	return s
}

func serve(t *testing.T, handler http.HandlerFunc) string {
	s := unstarted(t, handler)
	s.Start()
	return s.URL
}

func says(text string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, text) }
}

func hangUp() { panic(http.ErrAbortHandler) }

// refusing returns a URL whose port is held, by a connected socket, but where nothing listens.
func refusing(t *testing.T) string {
	l := must(net.Listen("tcp", "127.0.0.1:0"))
	dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)}}
	conn := must(dialer.Dial("tcp", l.Addr().String()))
	t.Cleanup(func() { conn.Close(); l.Close() })
	return "http://" + conn.LocalAddr().String()
}

type question struct {
	method, path, version, upgrade string
	fields                         []string
	body                           string
	late                           bool // the body is not there at first
	tls                            bool
}

type lateBody struct{ exchange.BytesBody }

func (*lateBody) Ready() bool { return false }

type result struct {
	body   string // or the status and kind of the failure
	cookie string
}

func (q question) put(g *Group) (got result) {
	var x exchange.Exchange
	x.Reset()
	x.Client, x.TLS = probeClient{}, q.tls
	r := &x.Request
	r.Method, r.Target, r.Authority = []byte(cmp.Or(q.method, "GET")), []byte(cmp.Or(q.path, "/")), []byte("www.shop.test")
	r.Version, r.Upgrade = cmp.Or(q.version, "1.1"), []byte(q.upgrade)
	for _, field := range q.fields {
		name, value, _ := strings.Cut(field, ": ")
		r.Header.Add([]byte(name), []byte(value))
	}
	if body := (exchange.BytesBody{Rest: []byte(q.body)}); q.late {
		r.Length, r.Body = int64(len(q.body)), &lateBody{body}
	} else if q.body != "" {
		r.Length, r.Body = int64(len(q.body)), &body
	}
	var trip Trip
	trip.Send(&x, g)
	defer trip.Finish()
	if f := x.Failure; f != nil {
		return result{body: fmt.Sprint(f.Status, " ", f.Kind)}
	}
	cookie, _ := x.Response.Header.Get("Set-Cookie")
	got.cookie = string(cookie)
	var body bytes.Buffer
	for x.Response.Body != nil {
		piece, err := x.Response.Body.Next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return result{body: err.Error()}
		}
		body.Write(piece)
	}
	got.body = body.String()
	return got
}

func get(g *Group) string { return question{}.put(g).body }

func (q question) count(g *Group, times int) map[string]int {
	counts := map[string]int{}
	for range times {
		counts[q.put(g).body]++
	}
	return counts
}

func answers(g *Group, times int) string { return fmt.Sprint(question{}.count(g, times)) }
