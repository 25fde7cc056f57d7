package e2e

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"lintel/e2e/harness"
)

// visitor is a client at a loopback address of its own. It has one connection at a time.
type visitor struct {
	t      *testing.T
	node   *harness.Node
	dialer net.Dialer
	client http.Client
}

func newVisitor(t *testing.T, n *harness.Node, address string, http2 bool) *visitor {
	probe, err := net.Listen("tcp", address+":0")
	if err != nil {
		t.Skipf("this system has no %s: %v", address, err)
	}
	probe.Close()
	v := &visitor{t: t, node: n, dialer: net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP(address)}}}
	transport := &http.Transport{Protocols: new(http.Protocols), DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return v.dialer.DialContext(ctx, "tcp", n.HTTP)
	}}
	transport.Protocols.SetHTTP1(!http2)
	transport.Protocols.SetUnencryptedHTTP2(http2)
	v.client = http.Client{Transport: transport, Timeout: harness.Patience}
	t.Cleanup(transport.CloseIdleConnections)
	return v
}

func (v *visitor) get(host, path, forwardedFor string) (*http.Response, error) {
	request, _ := http.NewRequestWithContext(v.t.Context(), http.MethodGet, "http://edge"+path, nil)
	if request.Host = host; forwardedFor != "" {
		request.Header.Set("X-Forwarded-For", forwardedFor)
	}
	return v.client.Do(request)
}

// status is 0 if there was no answer.
func (v *visitor) status(host, forwardedFor string) int {
	reply, err := v.get(host, "/", forwardedFor)
	if err != nil {
		return 0
	}
	defer reply.Body.Close()
	_, _ = io.Copy(io.Discard, reply.Body)
	return reply.StatusCode
}

// download begins one that never ends by itself, and returns a check that it has been cut.
func (v *visitor) download(host, forwardedFor string) (expectCut func()) {
	v.t.Helper()
	reply, err := v.get(host, "/endless", forwardedFor) //nolint:bodyclose // by expectCut
	if err != nil || reply.StatusCode != http.StatusOK {
		v.t.Fatalf("%v, %v", reply, err)
	}
	return func() {
		v.t.Helper()
		defer reply.Body.Close()
		if _, err := io.Copy(io.Discard, reply.Body); err == nil || errors.Is(err, context.DeadlineExceeded) || os.IsTimeout(err) {
			v.t.Errorf("the download from %s was not cut: %v", host, err)
		}
	}
}

func (v *visitor) wire() *harness.Wire {
	v.t.Helper()
	conn, err := v.dialer.Dial("tcp", v.node.HTTP)
	if err != nil {
		v.t.Fatal(err)
	}
	return harness.NewWire(v.t, conn)
}

func endlessOrigin(t *testing.T) string {
	origin := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/endless":
			_, _ = io.WriteString(w, "more")
			_ = http.NewResponseController(w).Flush()
			<-r.Context().Done()
		case "/socket":
			conn, _, _ := http.NewResponseController(w).Hijack()
			defer conn.Close()
			_, _ = io.WriteString(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n")
			_, _ = io.Copy(io.Discard, conn)
		}
	}))
	t.Cleanup(func() { origin.CloseClientConnections(); origin.Close() })
	return origin.URL
}

func TestBlocks(t *testing.T) {
	t.Parallel()
	origin := endlessOrigin(t)
	n := harness.NewCluster(t, 1, harness.Workers(1), harness.Flags("--proxy-protocol", "--trusted-proxies", "127.0.0.9")).Leader()
	s := sharing{n, t}
	for _, name := range []string{"shop", "blog"} {
		n.Deploy(name, fmt.Sprintf(`{"hosts": ["%s.test"], "origins": [%q]}`, name, origin))
	}
	s.expect(200, "PUT", "/v1/datasets/spam?wait=true", "# seen lately\n203.0.113.0/24\n")
	s.expect(200, "PATCH", "/v1/policy", `{"canary_bake": "1h", "wave_bake": "1h", "soak": "1h", "frozen": true}`)
	client, multiplexer := newVisitor(t, n, "127.0.0.2", false), newVisitor(t, n, "127.0.0.2", true)
	balancer, bystander := newVisitor(t, n, "127.0.0.9", true), newVisitor(t, n, "127.0.0.3", false)

	t.Log("for one tenant")
	socket := client.wire()
	socket.Send("GET /socket HTTP/1.1\r\nHost: shop.test\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n")
	expectText(t, socket.Head(), "101")
	kept := client.wire()
	kept.Ask("GET / HTTP/1.1\r\nHost: shop.test\r\n\r\n").Expect(t, 200)
	plain, stream, other := client.download("shop.test", ""), multiplexer.download("shop.test", ""), multiplexer.download("blog.test", "")
	s.store("/v1/blocks/one", "cidrs: [127.0.0.2]\ntenant: shop")
	plain()
	stream()
	socket.ExpectEnd()
	kept.Ask("GET / HTTP/1.1\r\nHost: shop.test\r\n\r\n").Expect(t, 403)
	kept.Ask("GET / HTTP/1.1\r\nHost: blog.test\r\n\r\n").Expect(t, 200)
	expect(t, "over HTTP/2", multiplexer.status("shop.test", ""), 403)
	expect(t, "a bystander", bystander.status("shop.test", ""), 200)
	s.get("/metrics", `lintel_blocked_total{action="cut"} 3`, "lintel_blocks 1")

	t.Log("for everyone")
	behind := balancer.download("blog.test", "203.0.113.5")
	s.store("/v1/blocks/all", `{"cidrs": ["127.0.0.2/32"], "lists": ["spam"], "reason": "a flood"}`)
	other()
	behind()
	kept.ExpectEnd()
	expect(t, "a new connection", client.status("blog.test", ""), 0)
	expect(t, "behind a proxy", balancer.status("blog.test", "203.0.113.5"), 403)
	expect(t, "another behind it", balancer.status("blog.test", "192.0.2.1"), 200)
	expect(t, "an untrusted claim", bystander.status("blog.test", "203.0.113.5"), 200)
	balancer.wire().Ask("PROXY TCP4 203.0.113.5 127.0.0.1 1 80\r\nGET / HTTP/1.1\r\nHost: blog.test\r\n\r\n").Expect(t, 403)
	s.get("/v1/blocks", `"a flood"`, `"one"`)
	s.get("/v1/blocks/all/status", `"complete"`)

	t.Log("guards")
	s.expect(409, "PUT", "/v1/blocks/oops", `cidrs: [0.0.0.0/0]`, "?confirm")
	s.expect(200, "PUT", "/v1/blocks/oops?confirm&dry_run", `cidrs: [0.0.0.0/0]`, "200ms")
	s.expect(409, "DELETE", "/v1/datasets/spam", "", "blocks/all")
	s.refuse("/v1/blocks/oops", `{cidrs: [10.0.0.1], tenant: shpo}`, "no tenant")
	s.refuse("/v1/blocks/oops", `lists: [ham]`, "no dataset")
	var many []string
	for i := range 2000 {
		many = append(many, fmt.Sprintf("10.0.%d.%d", i/256, i%256))
	}
	s.expect(409, "PUT", "/v1/blocks/oops", "tenant: shop\ncidrs: ["+strings.Join(many, ", ")+"]", "too_many_blocks")

	t.Log("a scoped token")
	blogger := n.As(grant(t, n, "blogger", `"role": "write", "tenants": ["blog"]`))
	blogger.Do("PUT", "/v1/blocks/own?wait=true", `{cidrs: [127.0.0.3], tenant: blog}`).Expect(t, 200)
	expect(t, "its block", bystander.status("blog.test", ""), 403)
	blogger.Do("PUT", "/v1/blocks/own", `cidrs: [127.0.0.3]`).Expect(t, 403)
	blogger.Do("PUT", "/v1/blocks/new", `{cidrs: [127.0.0.3], tenant: shop}`).Expect(t, 403)
	blogger.Do("PUT", "/v1/blocks/all", `{cidrs: [127.0.0.3], tenant: blog}`).Expect(t, 403)
	blogger.Do("PUT", "/v1/blocks/own", `{lists: [spam], tenant: blog}`).Expect(t, 403)
	for _, call := range []string{"GET one", "GET all/status", "GET all/revisions", "DELETE all", "POST one/rollback"} {
		method, path, _ := strings.Cut(call, " ")
		blogger.Do(method, "/v1/blocks/"+path, "").Expect(t, 404)
	}
	expect(t, "the blocks that it sees", strings.Count(blogger.Do("GET", "/v1/blocks", "").Body, `"name"`), 1)
	blogger.Do("DELETE", "/v1/blocks/own?wait=true", "").Expect(t, 200)
	expect(t, "after the delete", bystander.status("blog.test", ""), 200)
	blogger.Do("POST", "/v1/blocks/own/rollback?wait=true", "").Expect(t, 200)
	expect(t, "after the rollback", bystander.status("blog.test", ""), 403)

	t.Log("a backup, and a cold start")
	s.expect(200, "PATCH", "/v1/policy", `{"canary_bake": "200ms", "frozen": false}`)
	backup := n.Do("GET", "/v1/backup", "").Expect(t, 200).Body
	s.expect(200, "DELETE", "/v1/blocks/all?wait=true", "")
	expect(t, "unblocked", client.status("blog.test", ""), 200)
	s.expect(200, "POST", "/v1/restore?wait=true", backup)
	n.Stop()
	n.Start()
	harness.Eventually(t, "the node serves", func() error {
		expect(t, "at the start", client.status("blog.test", ""), 0)
		if status := bystander.status("shop.test", ""); status != http.StatusOK {
			return fmt.Errorf("status %d", status)
		}
		return nil
	})
	n.AwaitReady()

	t.Log("an expiry")
	s.store("/v1/blocks/own", `{cidrs: [127.0.0.3], tenant: blog, expires: 1s}`)
	harness.Eventually(t, "the block is lifted, and tidied away", func() error {
		if status, r := bystander.status("blog.test", ""), n.Do("GET", "/v1/blocks/own", ""); status != http.StatusOK || r.Status != http.StatusNotFound {
			return fmt.Errorf("status %d, and %v", status, r)
		}
		return nil
	})
}
