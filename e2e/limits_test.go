package e2e

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"lintel/e2e/harness"
)

func limitedDocument(host, origin, limits string) string {
	return fmt.Sprintf(`{"hosts": [%q], "origins": [%q], "limits": %s}`, host, origin, limits)
}

func requestFrom(client, host string) string {
	return fmt.Sprintf("GET / HTTP/1.1\r\nHost: %s\r\nX-Forwarded-For: %s\r\n\r\n", host, client)
}

func expectLimited(t *testing.T, r harness.WireReply, limit string) {
	t.Helper()
	r.Expect(t, http.StatusTooManyRequests)
	if status := r.Header.Get("Proxy-Status"); !strings.Contains(status, "the limit "+limit+`"`) || r.Header.Get("Retry-After") == "" {
		t.Fatalf("got the headers %v; want them to name %s, and a wait", r.Header, limit)
	}
}

func limitingNode(t *testing.T, options ...harness.Option) *harness.Node {
	return harness.NewCluster(t, 1, options...).Nodes[0]
}

func TestRequestsAreLimitedOverAllWorkers(t *testing.T) {
	t.Parallel()
	n := limitingNode(t, harness.Workers(4), harness.Flags("--trusted-proxies", "127.0.0.0/8"))
	origin := harness.NewOrigin(t, "origin", http.StatusOK)
	ask := func(client, host string) harness.WireReply {
		return harness.DialWire(t, n.HTTP).Ask(requestFrom(client, host))
	}

	t.Run("in flight, by client", func(t *testing.T) {
		slow := harness.NewWireOrigin(t)
		n.Deploy("slow", limitedDocument("slow.test", slow.URL, `{"requests_in_flight": 2, "per_client": {"requests_in_flight": 1}}`))
		begin := func(client string) (visitor, far *harness.Wire) {
			visitor = harness.DialWire(t, n.HTTP)
			visitor.Send(requestFrom(client, "slow.test"))
			return visitor, slow.Accept()
		}
		first, far := begin("2001:db8::1")
		expectLimited(t, ask("2001:db8::2", "slow.test"), "per_client.requests_in_flight")
		begin("2001:db8:0:1::1")
		expectLimited(t, ask("192.0.2.1", "slow.test"), "requests_in_flight")
		awaitMetric(t, n, `lintel_limited_requests_total{limit="requests_in_flight"}`, 1)

		far.Send("HTTP/1.1 204 No Content\r\nConnection: close\r\n\r\n")
		first.Reply().Expect(t, http.StatusNoContent)
		first.Send(requestFrom("2001:db8::2", "slow.test"))
		slow.Accept()
	})

	t.Run("a rate, relayed or not", func(t *testing.T) {
		const burst = 40
		n.Do(http.MethodPut, "/v1/profiles/metered?wait=true", `{"limits": {"requests_per_second": 1, "burst": 1}}`).Expect(t, http.StatusOK)
		n.Deploy("rate", fmt.Sprintf(`{"profile": "metered", "hosts": ["rate.test"], "origins": [%q], "limits": {"burst": %d}}`, origin.URL, burst))
		var wires []*harness.Wire
		for i := range 8 { // whose workers are those of other tenants
			host := fmt.Sprint("unknown", i, ".test")
			if i < 4 {
				n.Deploy(host, origin.Document(host))
			}
			wires = append(wires, harness.DialWire(t, n.HTTP))
			wires[i].Ask(requestFrom("192.0.2.1", host))
		}
		for i := range burst {
			wires[i%len(wires)].Ask(requestFrom("192.0.2.1", "rate.test")).Expect(t, http.StatusOK)
		}
		for i := range burst / 2 { // fewer than a second worker's own counter would allow
			if r := wires[i%len(wires)].Ask(requestFrom("192.0.2.1", "rate.test")); r.Status != http.StatusOK {
				expectLimited(t, r, "requests_per_second")
				return
			}
		}
		t.Error("no request was refused")
	})
}

func TestConnectionsAreCountedAcrossChangesAndDeaths(t *testing.T) {
	t.Parallel()
	n, origin := limitingNode(t), harness.NewOrigin(t, "origin", http.StatusOK)
	request := requestFrom("192.0.2.1", "shop.test")
	connect := func() (w *harness.Wire) {
		harness.Eventually(t, "there is room for a connection", func() error {
			w = harness.DialWire(t, n.HTTP)
			if r := w.Ask(request); r.Status != http.StatusOK {
				return errors.New(r.String())
			}
			return nil
		})
		return w
	}
	refused := func(limit string) {
		t.Helper()
		w := harness.DialWire(t, n.HTTP)
		expectLimited(t, w.Ask(request), limit)
		w.ExpectEnd()
	}
	n.Deploy("shop", limitedDocument("shop.test", origin.URL, `{"connections": 2}`))
	first, second := connect(), connect()
	refused("connections")
	first.Ask(request).Expect(t, http.StatusOK)

	n.Deploy("shop", limitedDocument("shop.test", origin.URL, `{"connections": 2, "requests_in_flight": 9}`))
	refused("connections")
	_ = second.Close()
	connect()

	for worker := range 2 {
		n.AwaitReplacement("worker", worker, n.KillProcess("worker", worker))
	}
	connect()
	connect()
	refused("connections")
}

func TestALimitRollsOutUnderTrafficThatExceedsIt(t *testing.T) {
	t.Parallel()
	n, origin := limitingNode(t, harness.Bakes(1500*time.Millisecond, 200*time.Millisecond)), harness.NewOrigin(t, "origin", http.StatusOK)
	n.Deploy("shop", origin.Document("shop.test"))
	traffic := harness.StartTraffic(t, "shop.test", n)
	traffic.Await(n, origin.Answer(), 50)
	n.Deploy("shop", limitedDocument("shop.test", origin.URL, `{"per_client": {"requests_per_second": 2}}`))
	traffic.Await(n, harness.Answer{Status: http.StatusTooManyRequests}, 50)
	traffic.Await(n, origin.Answer(), 1)
	if status := n.Status("shop"); status.Revision != 2 {
		t.Errorf("the tenant is at %+v", status)
	}
}

func TestRepeatsThatKeepFailingOpenABreaker(t *testing.T) {
	t.Parallel()
	n := limitingNode(t, harness.Workers(1))
	var origins []string
	for range 2 {
		// Only the path /drop fails, so neither origin is down for long.
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/drop" {
				conn, _, _ := http.NewResponseController(w).Hijack()
				_ = conn.(*net.TCPConn).Close()
			}
		}))
		t.Cleanup(server.Close)
		origins = append(origins, server.URL)
	}
	n.Deploy("shop", fmt.Sprintf(`{"hosts": ["shop.test"], "origins": [%q, %q]}`, origins[0], origins[1]))

	type status struct {
		Breakers []struct {
			Feature, Reason string
			Optional        bool
		}
	}
	harness.Eventually(t, "the status shows an open breaker", func() error {
		harness.Visit(n.HTTP, "shop.test", "/drop")
		n.Visit("shop.test")
		n.Visit("shop.test")
		got, err := harness.Get[status](n.API, "/v1/tenants/shop/status")
		if err == nil && (len(got.Breakers) != 1 || got.Breakers[0].Feature != "repeat" || !got.Breakers[0].Optional || got.Breakers[0].Reason == "") {
			return fmt.Errorf("%+v", got)
		}
		return err
	})
	for range 10 {
		harness.Visit(n.HTTP, "shop.test", "/drop")
	}
	awaitMetric(t, n, `lintel_breakers_opened_total{feature="repeat"}`, 1)
	if logged := strings.Count(n.Output(), "a breaker has opened"); logged != 1 {
		t.Errorf("it was logged %d times", logged)
	}
}
