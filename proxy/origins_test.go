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

	"lintel/cache/tenant"
	"lintel/cache/translate"
)

func wantFailure(t *testing.T, got reply, status int, kind string) {
	t.Helper()
	equal(t, "status", got.status, status)
	kindAndDetails, _ := strings.CutPrefix(got.header.Get("Proxy-Status"), "lintel; error=")
	gotKind, _, _ := strings.Cut(kindAndDetails, ";")
	equal(t, "Proxy-Status", gotKind, kind)
	equal(t, "the page has the id", strings.HasSuffix(got.body, "id: "+got.header.Get("X-Request-Id")+"\n"), true)
}

func TestSilentOrigin(t *testing.T) {
	r := newRig(t, 1)
	document := fmt.Appendf(nil, "{hosts: [shop.test], origin_groups: {default: {timeout: 500ms, origins: [%q]}}}", newScriptedOrigin(t).url)
	r.commit("shop", must(r.store.Stage([][]byte{translate.Tenant(must(tenant.ParseAs("shop", document)), 1)}))[0])
	client := r.dial(0)
	wantFailure(t, client.ask(get("shop")), 504, "http_response_timeout")
	client.Close()
	r.wantTally(1, 1)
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
