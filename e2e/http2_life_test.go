package e2e

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"lintel/e2e/harness"
)

// startH2C serves handler on a listener that wrap may change, and returns its part of a document.
func startH2C(t *testing.T, handler http.Handler, wrap func(net.Listener) net.Listener) string {
	server := httptest.NewUnstartedServer(handler)
	server.Listener = wrap(server.Listener)
	server.Config.Protocols = new(http.Protocols)
	server.Config.Protocols.SetUnencryptedHTTP2(true)
	server.Start()
	t.Cleanup(server.Close)
	return fmt.Sprintf("{url: %q, protocol: http2}", server.URL)
}

// mirrored starts a node of one worker, whose tenant has an h2c mirror and that timeout.
func mirrored(t *testing.T, timeout string, wrap func(net.Listener) net.Listener) (*harness.Node, h2Test) {
	m := mirror{cancelled: make(chan struct{}, 1)}
	origin := startH2C(t, m, wrap)
	n := oneNode(t, harness.Workers(1))
	n.Deploy("shop", fmt.Sprintf("{hosts: [%s], origin_groups: {default: {origins: [%s], timeout: %s}}}", shop, origin, timeout))
	w := way{address: n.HTTP, host: shop}
	return n, h2Test{t, w, m, w.transport(t)}
}

func unchanged(l net.Listener) net.Listener { return l }

// cable is a listener whose connections, once it is cut, lose what is written to them. Later ones work.
type cable struct {
	net.Listener
	cuts atomic.Int32
}

func (c *cable) Accept() (net.Conn, error) {
	conn, err := c.Listener.Accept()
	return strand{conn, c, c.cuts.Load()}, err
}

type strand struct {
	net.Conn
	cable *cable
	laid  int32
}

func (s strand) Write(p []byte) (int, error) {
	if s.cable.cuts.Load() > s.laid {
		return len(p), nil
	}
	return s.Conn.Write(p)
}

//nolint:bodyclose // do closes it
func TestADeadHTTP2OriginConnectionIsReplaced(t *testing.T) {
	t.Parallel()
	var c cable
	_, h := mirrored(t, "1h", func(l net.Listener) net.Listener { c.Listener = l; return &c })
	expect(t, "before", h.do(h.request(t, http.MethodPost, "/")).StatusCode, http.StatusOK)
	c.cuts.Add(1)
	lost := h.do(h.request(t, http.MethodPost, "/"))
	expectText(t, lost.Header.Get("Proxy-Status"), "connection_terminated")
	expect(t, "after", h.do(h.request(t, http.MethodPost, "/")).StatusCode, http.StatusOK)
}

//nolint:bodyclose // do closes it
func TestAnHTTP2StreamThatMovesOutlivesItsTimeoutAndAStop(t *testing.T) {
	t.Parallel()
	n, h := mirrored(t, "2s", unchanged)
	r := h.request(t, http.MethodPost, "/echo")
	body, upload := io.Pipe()
	r.Body, r.ContentLength = body, -1
	go fmt.Fprintln(upload, "start")
	reply := h.do(r)

	echoed := make(chan string, 1)
	go func() {
		for i := range 10 {
			time.Sleep(500 * time.Millisecond)
			fmt.Fprint(upload, i)
		}
		upload.Close()
		echoed <- h.text(reply.Body)
	}()
	n.Stop()
	expect(t, "echo", receive(t, echoed), "start\n0123456789")
}

func TestAResetStreamIsBlamedOnTheClient(t *testing.T) {
	t.Parallel()
	n, h := mirrored(t, "1h", unchanged)
	r := h.request(t, http.MethodGet, "/events")
	ctx, leave := context.WithCancel(r.Context())
	reply := h.do(r.WithContext(ctx))
	_, _ = bufio.NewReader(reply.Body).ReadString('\n')
	leave()
	receive(t, h.cancelled)
	harness.Eventually(t, "the client is blamed", func() error {
		failure, err := harness.Get[struct{ Blame string }](n.API, "/v1/requests/"+reply.Header.Get("X-Request-Id"))
		if err == nil && failure.Blame != "client" {
			return fmt.Errorf("%+v", failure)
		}
		return err
	})
}
