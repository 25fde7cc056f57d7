package e2e

import (
	"crypto/tls"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"lintel/e2e/harness"
)

const (
	wireOK        = "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"
	wireChunked   = "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"
	wireSwitching = "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n"
)

// Each case has a tenant to itself on one node, and runs without TLS and with it.
func TestHTTP1OnTheWire(t *testing.T) {
	t.Parallel()
	n := oneNode(t)
	var tenants atomic.Int32
	for name, run := range map[string]func(*testing.T, *wireTenant){
		"heads":                        headsOnTheWire,
		"hosts":                        hostsOnTheWire,
		"bad requests":                 badRequestsReachNoOrigin,
		"large headers":                largeHeadersPass,
		"pipelining":                   pipelinedRequestsKeepTheirOrder,
		"replies without a body":       repliesWithoutABody,
		"trailers":                     trailersGoBothWays,
		"HTTP 1.0":                     oldClientsAreServed,
		"a reply that ends by closing": replyThatEndsByClosingKeepsTheClient,
		"a loop":                       loopOnTheWireIsStopped,
		"full duplex":                  eventsAndUploadFlowAtOnce,
		"large bodies":                 largeBodiesArriveIntact,
		"100-continue":                 expectContinueIsPassedOn,
		"an early reply":               earlyReplyReachesAClientThatSendsEverythingFirst,
		"a client that leaves":         clientThatLeavesCancelsTheOrigin,
		"an upgrade to h2c":            upgradeToH2CIsNotPassedOn,
		"a WebSocket":                  webSocketReachesATLSOrigin,
		"a dead origin":                deadOriginIsExplained,
		"a garbled origin":             garbledOriginIsExplained,
		"a reply cut short":            replyCutShortIsSeenAsSuch,
		"idle origin connections":      idleOriginConnectionsAreNotTrusted,
	} {
		for _, scheme := range []string{"http", "https"} {
			t.Run(name+" over "+scheme, func(t *testing.T) {
				t.Parallel()
				w := newWireTenant(t, n, fmt.Sprint("t", tenants.Add(1)))
				if w.scheme = scheme; scheme == "https" {
					w.tls = w.api.TLSConfig(w.host)
				}
				run(t, w)
			})
		}
	}
}

// wireTenant is a tenant that a test talks to byte by byte.
type wireTenant struct {
	t                  *testing.T
	node               *harness.Node
	api                harness.API
	name, host, scheme string
	tls                *tls.Config // nil for plain HTTP
}

func newWireTenant(t *testing.T, n *harness.Node, name string) *wireTenant {
	return &wireTenant{t: t, node: n, api: harness.NewAPI(t, n.Admin), name: name, host: name + ".test", scheme: "http"}
}

func (w *wireTenant) deploy(origin string) {
	w.t.Helper()
	w.api.Deploy(w.name, fmt.Sprintf(`{"hosts": [%q], "origins": [%q]}`, w.host, origin))
}

func (w *wireTenant) serve(handler http.HandlerFunc) {
	w.t.Helper()
	server := httptest.NewServer(handler)
	w.t.Cleanup(server.Close)
	w.deploy(server.URL)
}

// script gives the tenant an origin that the test plays.
func (w *wireTenant) script() *harness.WireOrigin {
	w.t.Helper()
	o := harness.NewWireOrigin(w.t)
	w.deploy(o.URL)
	return o
}

// begin sends a request on a new connection, and returns the origin's end of it too. No connection to the
// origin may be idle.
func (w *wireTenant) begin(o *harness.WireOrigin, request string) (client, origin *harness.Wire) {
	w.t.Helper()
	client = w.dial()
	client.Send(request)
	return client, o.Accept()
}

func (w *wireTenant) dial() *harness.Wire {
	w.t.Helper()
	if w.tls == nil {
		return harness.DialWire(w.t, w.node.HTTP)
	}
	return harness.DialWire(w.t, w.node.HTTPS).Secure(w.tls)
}

func (w *wireTenant) request(method, target string, fields ...string) string {
	return wireRequest(w.host, method, target, fields...)
}

func (w *wireTenant) get() string { return wireGet(w.host) }

func (w *wireTenant) upgrade() string {
	return w.request("GET", "/", "Connection: keep-alive, Upgrade", "Upgrade: websocket")
}

func wireRequest(host, method, target string, fields ...string) string {
	return strings.Join(append([]string{method + " " + target + " HTTP/1.1", "Host: " + host}, fields...), "\r\n") + "\r\n\r\n"
}

func wireGet(host string) string { return wireRequest(host, "GET", "/") }

// expectExplained checks a reply in which Lintel says why it has no other.
func expectExplained(t *testing.T, got harness.WireReply, status int, kind string) {
	t.Helper()
	expect(t, "status for "+kind, got.Status, status)
	expectText(t, got.Header.Get("Proxy-Status"), "lintel; error="+kind+";")
	expectText(t, got.Body, "id: "+got.Header.Get("X-Request-Id")+"\n")
}
