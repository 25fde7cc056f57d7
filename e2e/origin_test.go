package e2e

import (
	"bufio"
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"lintel/e2e/harness"
)

// privateOrigin offers h2 and http/1.1 as origin.internal, to clients that ca has signed.
func privateOrigin(t *testing.T, ca *harness.CA, handler http.HandlerFunc) string {
	s := httptest.NewUnstartedServer(handler)
	s.EnableHTTP2, s.Config.ErrorLog = true, log.New(io.Discard, "", 0)
	s.TLS = &tls.Config{
		Certificates: []tls.Certificate{ca.Issue("origin.internal").TLS(t)}, NextProtos: []string{"h2", "http/1.1"},
		ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: ca.TLSConfig("").RootCAs,
	}
	s.StartTLS()
	t.Cleanup(s.Close)
	return s.URL
}

func dialFront(t *testing.T, n *harness.Node) (net.Conn, *bufio.Reader) {
	t.Helper()
	conn, err := net.Dial("tcp", n.HTTP)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(harness.Patience))
	return conn, bufio.NewReader(conn)
}

func readWholeReply(t *testing.T, in *bufio.Reader) string {
	t.Helper()
	r, err := http.ReadResponse(in, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer r.Body.Close()
	body, err := io.ReadAll(r.Body)
	return fmt.Sprintf("%d %s %v", r.StatusCode, body, err)
}

func TestOriginWithPrivateCAAndClientCertificate(t *testing.T) {
	t.Parallel()
	n, ca := oneNode(t), harness.NewCA(t)
	url := privateOrigin(t, ca, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Upgrade") == "" {
			fmt.Fprintln(w, r.Proto, r.Host, r.TLS.ServerName, r.TLS.PeerCertificates[0].Subject.CommonName)
			return
		}
		conn, _, _ := http.NewResponseController(w).Hijack()
		defer conn.Close()
		fmt.Fprint(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n")
		_, _ = io.Copy(conn, conn)
	})
	const group = "origins: [{url: %q, host_header: app.internal, tls: {server_name: origin.internal, ca: %q%s}}]"
	client := ca.Issue("edge")
	credentials := fmt.Sprintf(", certificate: %q, key: %q", client.Certificate, client.Key)
	deployGroup(n, "shop", group, url, ca.PEM, credentials)
	expect(t, "the origin saw", askGroup(t, n, http.MethodGet, "shop").Body, "HTTP/2.0 app.internal origin.internal edge\n")

	conn, in := dialFront(t, n)
	fmt.Fprint(conn, "GET / HTTP/1.1\r\nHost: shop.test\r\nConnection: keep-alive, Upgrade\r\nUpgrade: websocket\r\n\r\n")
	expect(t, "a WebSocket", readWholeReply(t, in), "101  <nil>")
	fmt.Fprint(conn, "echo\n")
	line, _ := in.ReadString('\n')
	expect(t, "its echo", line, "echo\n")

	t.Log("the connections made with the old settings are not used for new ones")
	deployGroup(n, "shop", group, url, ca.PEM, "")
	askGroup(t, n, http.MethodGet, "shop").Expect(t, http.StatusBadGateway)
	breakGroup(t, n, "shop", group, url, harness.NewCA(t).PEM, credentials)
	expectText(t, askGroup(t, n, http.MethodGet, "shop").Header.Get("Proxy-Status"), "tls_certificate_error")
}

func TestOriginTimeoutIsTheLongestSilence(t *testing.T) {
	t.Parallel()
	const steps, pause = 10, 500 * time.Millisecond
	s := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/upload":
			body, _ := io.ReadAll(r.Body)
			_, _ = w.Write(body)
		case "/stream":
			for range steps {
				fmt.Fprint(w, "x")
				_ = http.NewResponseController(w).Flush()
				time.Sleep(pause)
			}
		default:
			<-r.Context().Done()
		}
	}))
	s.Config.Protocols = &http.Protocols{}
	s.Config.Protocols.SetHTTP1(true)
	s.Config.Protocols.SetUnencryptedHTTP2(true)
	s.Start()
	t.Cleanup(s.Close)

	n, want := oneNode(t), map[*bufio.Reader]string{}
	protocols := []string{"http1", "http2"}
	for _, protocol := range protocols {
		deployGroup(n, protocol, "timeout: 2s, origins: [{url: %q, protocol: %s}]", s.URL, protocol)
	}
	var uploads []io.Writer
	for _, protocol := range protocols {
		start := func(line, length, reply string) net.Conn {
			conn, in := dialFront(t, n)
			fmt.Fprintf(conn, "%s HTTP/1.1\r\nHost: %s.test\r\nContent-Length: %s\r\n\r\n", line, protocol, length)
			want[in] = reply
			return conn
		}
		whole := "200 " + strings.Repeat("x", steps) + " <nil>"
		start("GET /silent", "0", "504 ")
		start("GET /stream", "0", whole)
		uploads = append(uploads, start("PUT /upload", fmt.Sprint(steps), whole))
	}
	for range steps {
		time.Sleep(pause)
		fmt.Fprint(io.MultiWriter(uploads...), "x")
	}
	for in, reply := range want {
		expectText(t, readWholeReply(t, in), reply)
	}
}

func TestOriginThatLeadsBackIsStopped(t *testing.T) {
	t.Parallel()
	n := oneNode(t)
	deployGroup(n, "shop", "origins: ['http://%s']", n.HTTP)
	got := askGroup(t, n, http.MethodGet, "shop").Expect(t, http.StatusLoopDetected)
	expectText(t, got.Header.Get("Proxy-Status"), "proxy_loop_detected")
}
