package e2e

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"
	"time"

	"lintel/e2e/harness"
)

// way is one way of reaching an origin through a node, over HTTP/2 unless its test says otherwise.
type way struct {
	address string
	tls     *tls.Config // nil on the plain port
	host    string
	front   string // the host that the connection is opened for
}

// everyWay starts a node with two tenants that share no worker, and runs test for each origin: directly,
// through the relay, and with prior knowledge. An origin is given by its name and its part of a document.
func everyWay(t *testing.T, origins map[string]string, test func(t *testing.T, w way)) {
	n, ca := oneNode(t, harness.Workers(4)), harness.NewCA(t)
	pair := ca.Issue("*.ways.test")
	var shards [][]int
	near := -1
	for near < 0 {
		var hosts, groups, routes string
		for name, origin := range origins {
			host := fmt.Sprintf("%s-%d.ways.test", name, len(shards))
			hosts += host + ","
			groups += fmt.Sprintf("%s: {origins: [%s]},", name, origin)
			routes += fmt.Sprintf(`{name: %s, hosts: [%s], paths: ["/*"], origin_group: %[1]s},`, name, host)
		}
		tenant := fmt.Sprint("t", len(shards))
		n.Deploy(tenant, fmt.Sprintf("hosts: [%s]\norigin_groups: {%s}\nroutes: [%s]\ntls: %s\n", hosts, groups, routes, pair.JSON()))
		shard := n.Placement(tenant).Shard
		near = slices.IndexFunc(shards, func(other []int) bool {
			return !slices.Contains(other, shard[0]) && !slices.Contains(other, shard[1])
		})
		shards = append(shards, shard)
	}
	for name := range origins {
		host, front := fmt.Sprintf("%s-%d.ways.test", name, len(shards)-1), fmt.Sprintf("%s-%d.ways.test", name, near)
		t.Run(name+"/direct", func(t *testing.T) { test(t, way{n.HTTPS, ca.TLSConfig(host, "h2"), host, host}) })
		t.Run(name+"/relayed", func(t *testing.T) { test(t, way{n.HTTPS, ca.TLSConfig(front, "h2"), host, front}) })
		t.Run(name+"/plain", func(t *testing.T) { test(t, way{n.HTTP, nil, host, front}) })
	}
}

func (w way) scheme() string {
	if w.tls == nil {
		return "http"
	}
	return "https"
}

// request keeps its target as it is written.
func (w way) request(t *testing.T, method, target string) *http.Request {
	ctx, cancel := context.WithTimeout(t.Context(), harness.Patience)
	t.Cleanup(cancel)
	r := httptest.NewRequestWithContext(ctx, method, w.scheme()+"://"+w.host, nil)
	r.RequestURI, r.Body, r.URL.Opaque = "", nil, target
	return r
}

func (w way) transport(t *testing.T) *http.Transport {
	var protocols http.Protocols
	protocols.SetHTTP2(true)
	protocols.SetUnencryptedHTTP2(true)
	transport := &http.Transport{
		TLSClientConfig: w.tls, Protocols: &protocols, DisableCompression: true, ExpectContinueTimeout: harness.Patience,
		DialContext: func(ctx context.Context, network, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, network, w.address)
		},
	}
	t.Cleanup(transport.CloseIdleConnections)
	return transport
}

// originsOfEveryProtocol serves handler over HTTP/1.1, h2c and h2.
func originsOfEveryProtocol(t *testing.T, handler http.Handler) map[string]string {
	plain := httptest.NewUnstartedServer(handler)
	plain.Config.Protocols = new(http.Protocols)
	plain.Config.Protocols.SetHTTP1(true)
	plain.Config.Protocols.SetUnencryptedHTTP2(true)
	plain.Start()
	t.Cleanup(plain.Close)

	ca, secure := harness.NewCA(t), httptest.NewUnstartedServer(handler)
	secure.TLS, secure.EnableHTTP2 = &tls.Config{Certificates: []tls.Certificate{ca.Issue("127.0.0.1").TLS(t)}}, true
	secure.StartTLS()
	t.Cleanup(secure.Close)
	return map[string]string{
		"h1":  fmt.Sprintf("{url: %q}", plain.URL),
		"h2c": fmt.Sprintf("{url: %q, protocol: http2}", plain.URL),
		"h2":  fmt.Sprintf("{url: %q, protocol: http2, tls: {ca: %q}}", secure.URL, ca.PEM),
	}
}

func receive[T any](t *testing.T, c <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-c:
	case <-time.After(harness.Patience):
		t.Fatal("the origin never reported")
	}
	return value
}
