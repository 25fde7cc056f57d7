package origin

import (
	"context"
	"crypto/tls"
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

func serveTLS(t *testing.T, handler http.HandlerFunc, alpn ...string) (s *httptest.Server, ca string) {
	s = unstarted(t, handler)
	s.TLS = &tls.Config{NextProtos: alpn}
	s.StartTLS()
	return s, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.Certificate().Raw}))
}

func saysProtocol(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.Proto) }

func TestProtocols(t *testing.T) {
	both, ca := serveTLS(t, saysProtocol, alpnHTTP2, alpnHTTP1)
	old, _ := serveTLS(t, saysProtocol, alpnHTTP1)
	plain := serve(t, saysProtocol)
	trusted := func(s *httptest.Server) string { return fmt.Sprintf("url: %q, tls: {ca: %q}", s.URL, ca) }
	questions := []question{
		{upgrade: "websocket"},
		{},
		{version: "2", fields: []string{"content-type: application/grpc+proto"}},
		{version: "2", fields: []string{"content-type: application/grpc-web"}},
		{fields: []string{"Content-Type: application/grpc"}},
		{upgrade: "websocket"},
	}
	for origin, want := range map[string]string{
		"url: '" + plain + "'":                  "112111",
		"url: '" + plain + "', protocol: http1": "111111",
		"url: '" + plain + "', protocol: http2": "122221",
		trusted(both):                           "122221",
		trusted(both) + ", protocol: http1":     "111111",
		trusted(both) + ", protocol: http2":     "122221",
		trusted(old):                            "111111",
	} {
		g, got := newGroup(t, "origins: [{%s}]", origin), ""
		for _, q := range questions {
			got += strings.TrimPrefix(q.put(g).body, "HTTP/")[:1]
		}
		equal(t, origin, got, want)
	}
	equal(t, "h2 that is not offered", get(newGroup(t, "origins: [{%s, protocol: http2}]", trusted(old))), "502 tls_protocol_error")
}

func TestGRPCToAnOldOriginMarksNothingDown(t *testing.T) {
	s := httptest.NewServer(says("a"))
	defer s.Close()
	g := newGroup(t, "origins: [%q]", s.URL)
	grpc := question{version: "2", fields: []string{"content-type: application/grpc"}}
	equal(t, "answers", fmt.Sprint(grpc.count(g, 3)), "map[502 http_protocol_error:3]")
	equal(t, "healthy", g.Status()[0].Healthy, true)
}

func TestRequestsShareAnHTTP2Connection(t *testing.T) {
	const requests = 30
	var arrived, clients sync.WaitGroup
	arrived.Add(requests)
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		arrived.Done()
		arrived.Wait()
		saysProtocol(w, r)
	})
	var dials atomic.Int32
	pool := newWorker(t, Config{})
	e := pool.CustomHTTP2(func(ctx context.Context) (net.Conn, error) {
		dials.Add(1)
		return new(net.Dialer).DialContext(ctx, "tcp", strings.TrimPrefix(url, "http://"))
	})
	g := NewGroup([]*Endpoint{e}, hang)
	for range requests {
		clients.Go(func() {
			if got := get(g); got != "HTTP/2.0" {
				t.Error(got)
			}
		})
	}
	clients.Wait()
	equal(t, "connections", dials.Load(), 1)
	c := e.shared[0]
	pool.Tidy(time.Now())
	equal(t, "closed at once", c.Closed(), false)
	pool.Tidy(time.Now().Add(2 * maxIdleTime))
	equal(t, "closed when long idle", c.Closed(), true)
}

func TestTLSSettings(t *testing.T) {
	s, ca := serveTLS(t, func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, "%s %t", r.TLS.ServerName, r.TLS.DidResume)
	}, alpnHTTP1)
	pool := newWorker(t, Config{})
	with := func(settings string, args ...any) string {
		return get(compile(pool, "origins: [{url: %q, tls: {%s}}]", s.URL, fmt.Sprintf(settings, args...)))
	}
	// Each of these leaves a connection idle, which the next must not take.
	equal(t, "by address", with("ca: %q", ca), " false")
	equal(t, "by name", with("ca: %q, server_name: example.com", ca), "example.com false")
	equal(t, "by a wrong name", with("ca: %q, server_name: other.test", ca), "502 tls_certificate_error")
	equal(t, "without the CA", with("server_name: example.com"), "502 tls_certificate_error")
	s.CloseClientConnections()
	equal(t, "a later connection", with("ca: %q, server_name: example.com", ca), "example.com true")
}
