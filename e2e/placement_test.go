package e2e

import (
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"lintel/e2e/harness"
)

const placedRequest = "GET /cart?id=1 HTTP/1.1\r\nHost: shop.test\r\n\r\n"

func TestPlacement(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, 2, harness.Workers(1), harness.Flags("--region", "eu", "--trusted-proxies", "127.0.0.1/32", "--proxy-protocol"))
	eu := c.Nodes[0]
	us := c.Add(harness.Flags("--region", "us"), harness.Workers(3))
	origin := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Seen", r.Header.Get("X-Forwarded-For")+" "+r.Header.Get("X-Forwarded-Proto"))
	}))
	t.Cleanup(origin.Close)
	ca := harness.NewCA(t)
	pair := ca.Issue("shop.test").JSON()
	placedIn := func(region string) string {
		return fmt.Sprintf(`{"hosts": ["shop.test"], "origins": [%q], "tls": %s, "placement": {"regions": [%q]}}`, origin.URL, pair, region)
	}
	servedBy := func(region string, serving ...*harness.Node) {
		t.Helper()
		for _, n := range c.Nodes {
			harness.Eventually(t, fmt.Sprint(n, " knows its part"), func() error {
				p, serves := n.Placement("shop"), slices.Contains(serving, n)
				if p.Serves != serves || !serves && (p.Loaded || !slices.Equal(p.PassesTo, []string{region})) {
					return fmt.Errorf("it says %+v", p)
				}
				return nil
			})
		}
	}

	refusal := harness.Decode[harness.Problem](t, us.Do(http.MethodPut, "/v1/tenants/shop", placedIn("mars")).Expect(t, http.StatusUnprocessableEntity))
	if fault := refusal.Errors[0]; fault.Path != "placement.regions" || !strings.HasSuffix(fault.Message, "regions are eu, us") {
		t.Errorf("a placement that nobody satisfies got %+v", fault)
	}

	other := eu.Put("other", fmt.Sprintf(`{"hosts": ["other.test"], "origins": [%q]}`, origin.URL))
	eu.Deploy("shop", placedIn("eu"))
	eu.AwaitRollout(other.ID, harness.Rollout.Ended)
	plain, secure := harness.DialWire(t, us.HTTP), harness.DialWire(t, us.HTTPS)
	plain.Send("PROXY TCP4 203.0.113.7 127.0.0.1 4000 80\r\n")
	secure.Send("PROXY TCP4 203.0.113.7 127.0.0.1 4000 443\r\n")
	secure = secure.Secure(ca.TLSConfig("shop.test"))
	if seen := seenThrough(t, plain, placedRequest) + ", " + seenThrough(t, secure, placedRequest); seen != "203.0.113.7 http, 203.0.113.7 https" {
		t.Errorf("through the other region, the origin saw %s", seen)
	}
	expectMisdirected(t, us)
	us.Status("shop") // which describes its origins, where it is served
	servedBy("eu", c.Nodes[:2]...)
	if cache := us.Info().Cache; cache.Translations != 1 || cache.Loaded != 1 {
		t.Errorf("the node outside has tasted or loaded more than the other tenant: %+v", cache)
	}

	// The move, and then its abort in the soak, which reaches all nodes at once.
	stop := visitShop(t, ca.TLSConfig("shop.test", "h2"), c.Nodes)
	idle := harness.DialWire(t, eu.HTTPS).Secure(ca.TLSConfig("shop.test"))
	idle.Ask(placedRequest).Expect(t, http.StatusOK)
	move := eu.Deploy("shop", placedIn("us"))
	servedBy("us", us)
	if reply := idle.Ask(placedRequest); reply.Status != http.StatusOK || !reply.Closes {
		t.Errorf("a connection from before the move got %+v", reply)
	}
	eu.Do(http.MethodPost, "/v1/rollouts/"+move.ID+"/abort", "").Expect(t, http.StatusOK)
	servedBy("eu", c.Nodes[:2]...)
	stop()

	c.Nodes[0].Kill()
	c.Nodes[1].Kill()
	secure = harness.DialWire(t, us.HTTPS)
	alerted := make(chan error)
	go func() { alerted <- tls.Client(secure.Conn, ca.TLSConfig("shop.test")).Handshake() }()
	if reply := harness.DialWire(t, us.HTTP).Ask(placedRequest); reply.Status != http.StatusServiceUnavailable || !strings.Contains(reply.Body, "regions") {
		t.Errorf("with its region dead, the tenant answers %+v", reply)
	}
	if err := <-alerted; err == nil || !strings.Contains(err.Error(), "remote error") {
		t.Errorf("with its region dead, a handshake ends with %v", err)
	}
}

// expectMisdirected asks a node outside the placement for shop.test, on connections of other.test.
func expectMisdirected(t *testing.T, n *harness.Node) {
	t.Helper()
	wires := make([]*harness.Wire, 4) // so that both workers of the shard get some
	for i := range wires {
		wires[i] = harness.DialWire(t, n.HTTP)
		wires[i].Ask("GET / HTTP/1.1\r\nHost: other.test\r\n\r\n").Expect(t, http.StatusOK)
	}
	for _, w := range wires {
		if reply := w.Ask(placedRequest); reply.Status != http.StatusTemporaryRedirect || reply.Header.Get("Location") != "//shop.test/cart?id=1" || !reply.Closes {
			t.Errorf("a later request got %+v", reply)
		}
	}
	var h2c http.Protocols
	h2c.SetUnencryptedHTTP2(true)
	transport := &http.Transport{Protocols: &h2c}
	defer transport.CloseIdleConnections()
	if status, err := askShop(transport, "http://"+n.HTTP); status != http.StatusMisdirectedRequest {
		t.Errorf("a stream got %d, %v", status, err)
	}
}

// askShop posts, so that no transport sends it twice.
func askShop(transport http.RoundTripper, url string) (status int, err error) {
	request, _ := http.NewRequest(http.MethodPost, url, strings.NewReader("id=1"))
	request.Host = "shop.test"
	reply, err := transport.RoundTrip(request)
	if err != nil {
		return 0, err
	}
	defer reply.Body.Close()
	_, err = io.Copy(io.Discard, reply.Body)
	return reply.StatusCode, err
}

// visitShop asks each node on new connections, on a kept one, and in HTTP/2, and allows no failure.
func visitShop(t *testing.T, h2 *tls.Config, nodes []*harness.Node) (stop func()) {
	var visitors sync.WaitGroup
	done := make(chan struct{})
	visit := func(how string, transport *http.Transport, url string) {
		visitors.Go(func() {
			defer transport.CloseIdleConnections()
			for last := false; !last; {
				select {
				case <-done:
					last = true
				case <-time.After(25 * time.Millisecond):
				}
				if status, err := askShop(transport, url); status != http.StatusOK || err != nil {
					t.Errorf("%s at %s: got %d, %v", how, url, status, err)
					return
				}
			}
		})
	}
	for _, n := range nodes {
		visit("a new connection", &http.Transport{DisableKeepAlives: true}, "http://"+n.HTTP)
		visit("a kept connection", &http.Transport{}, "http://"+n.HTTP)
		visit("HTTP/2", &http.Transport{TLSClientConfig: h2.Clone(), ForceAttemptHTTP2: true}, "https://"+n.HTTPS)
	}
	stop = sync.OnceFunc(func() {
		close(done)
		visitors.Wait()
	})
	t.Cleanup(stop)
	return stop
}
