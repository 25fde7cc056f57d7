package proxy

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"
)

func wantFailure(t *testing.T, got reply, status int, kind string) {
	t.Helper()
	equal(t, "status", got.status, status)
	kindAndDetails, _ := strings.CutPrefix(got.header.Get("Proxy-Status"), "lintel; error=")
	gotKind, _, _ := strings.Cut(kindAndDetails, ";")
	equal(t, "Proxy-Status", gotKind, kind)
	equal(t, "the page has the id", strings.HasSuffix(got.body, "id: "+got.header.Get("X-Request-Id")+"\n"), true)
}

func TestDeadOrigin(t *testing.T) {
	r := shop(t, deadOrigin(t))
	client := r.dial(0)
	wantFailure(t, client.ask(get("shop")), 502, "connection_refused")
	client.Close()
	r.wantTally(1, 1)
}

func TestSilentOrigin(t *testing.T) {
	r, client, _ := scripted(t, get("shop"), func(s *settings) { s.originSilence = 500 * time.Millisecond })
	wantFailure(t, client.reply(), 504, "http_response_timeout")
	client.Close()
	r.wantTally(1, 1)
}

func TestGarbledOrigin(t *testing.T) {
	for name, c := range map[string]struct{ reply, kind string }{
		"nothing":           {"", "connection_terminated"},
		"half a head":       {"HTTP/1.1 200 OK\r\nA", "http_response_incomplete"},
		"not HTTP":          {"SSH-2.0\r\n\r\n", "http_protocol_error"},
		"a bad status":      {"HTTP/1.1 20 OK\r\n\r\n", "http_protocol_error"},
		"length and coding": {"HTTP/1.1 200 OK\r\nContent-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n", "http_protocol_error"},
		"a bad first chunk": {chunkedOK + "zz\r\n", "http_protocol_error"},
		"a huge header":     {"HTTP/1.1 200 OK\r\nA: " + strings.Repeat("a", 65<<10), "http_response_header_section_size"},
	} {
		t.Run(name, func(t *testing.T) {
			r, client, origin := scripted(t, get("shop"))
			origin.head()
			origin.send(c.reply)
			origin.Close()
			wantFailure(t, client.reply(), 502, c.kind)
			client.Close()
			r.wantTally(1, 1)
		})
	}
}

func TestReplyCutShortIsSeenAsSuch(t *testing.T) {
	for name, c := range map[string]struct{ request, reply string }{
		"length":   {get("shop"), "HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\npart"},
		"spliced":  {get("shop"), "HTTP/1.1 200 OK\r\nContent-Length: 9999999\r\n\r\npart"},
		"chunked":  {get("shop"), chunkedOK + "4\r\npart\r\n"},
		"HTTP/1.0": {"GET / HTTP/1.0\r\nHost: shop.test\r\n\r\n", chunkedOK + "4\r\npart\r\n"},
	} {
		t.Run(name, func(t *testing.T) {
			r, client, origin := scripted(t, c.request)
			origin.head()
			origin.send(c.reply)
			must(client.in.Peek(1))
			origin.Close()
			if got := client.reply(); got.err == nil {
				t.Fatalf("the client took %q for the whole body", got.body)
			}
			client.Close()
			r.wantTally(1, 1)
		})
	}
}

func TestOriginsTakeTurns(t *testing.T) {
	answers := func(origins ...string) map[string]int {
		client, counts := shop(t, origins...).dial(0), map[string]int{}
		for range 6 {
			counts[client.ask(request("POST", "/", "Content-Length: 1")+"x").body]++
		}
		return counts
	}
	a, b := namedOrigin(t, "a"), namedOrigin(t, "b")
	equal(t, "two alive", fmt.Sprint(answers(a, b)), "map[a:3 b:3]")
	equal(t, "one dead", fmt.Sprint(answers(deadOrigin(t), b)), "map[b:6]")
}

func TestIdleOriginConnections(t *testing.T) {
	post := request("POST", "/", "Content-Length: 0")
	// Each case starts with one connection idle in the pool.
	start := func(t *testing.T) (o *scriptedOrigin, client, idle *peer) {
		o = newScriptedOrigin(t)
		client = shop(t, o.url).dial(0)
		client.send(get("shop"))
		idle = o.accept()
		idle.head()
		idle.send(plainOK)
		client.reply()
		return o, client, idle
	}
	answeredAfresh := func(t *testing.T, o *scriptedOrigin, client *peer) {
		fresh := o.accept()
		fresh.head()
		fresh.send(plainOK)
		equal(t, "body", client.reply().body, "ok")
	}
	t.Run("a GET is repeated", func(t *testing.T) {
		o, client, idle := start(t)
		client.send(get("shop"))
		idle.head()
		idle.Close()
		answeredAfresh(t, o, client)
	})
	t.Run("a POST that was written is not", func(t *testing.T) {
		_, client, idle := start(t)
		client.send(post)
		idle.head()
		idle.Close()
		wantFailure(t, client.reply(), 502, "connection_terminated")
	})
	for name, next := range map[string]string{"a POST": post, "an upload": request("POST", "/", "Content-Length: 1")} {
		t.Run(name+" avoids a closed one", func(t *testing.T) {
			o, client, idle := start(t)
			idle.Close()
			client.send(next)
			answeredAfresh(t, o, client)
		})
	}
	t.Run("a reply that was not asked for reaches nobody", func(t *testing.T) {
		o, client, idle := start(t)
		idle.send("HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\nstray")
		client.send(get("shop"))
		answeredAfresh(t, o, client)
	})
}

func tlsOrigin(t *testing.T, handler http.HandlerFunc) (url string, trust func(*settings)) {
	server := httptest.NewUnstartedServer(handler)
	server.TLS = &tls.Config{NextProtos: []string{"h2", "http/1.1"}}
	server.EnableHTTP2 = true
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	roots := x509.NewCertPool()
	roots.AddCert(server.Certificate())
	return server.URL, func(s *settings) { s.originRoots = roots }
}

func TestTLSOrigin(t *testing.T) {
	url, trust := tlsOrigin(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Upgrade") == "" {
			fmt.Fprint(w, r.RemoteAddr)
			return
		}
		conn, _, _ := http.NewResponseController(w).Hijack()
		defer conn.Close()
		fmt.Fprint(conn, switching)
		_, _ = io.Copy(conn, conn)
	})
	wantFailure(t, shop(t, url).dial(0).ask(get("shop")), 502, "tls_certificate_error")

	r := newRig(t, 1, trust)
	r.put("shop", url)
	r.put("plain", strings.Replace(namedOrigin(t, "plain"), "http:", "https:", 1))
	client := r.dial(0)
	wantFailure(t, client.ask(get("plain")), 502, "tls_protocol_error")
	first := client.ask(get("shop"))
	equal(t, "status", first.status, 200)
	equal(t, "the origin's connection", client.ask(get("shop")).body, first.body)

	equal(t, "status", client.ask(upgrade()).status, 101)
	client.send("echo")
	client.expect("echo")
}
