package e2e

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"slices"
	"strings"
	"sync"
	"testing"

	"lintel/e2e/harness"
)

func awaitWidth(t *testing.T, n *harness.Node, tenant, what string, good func(shard []int) bool) (shard []int) {
	t.Helper()
	harness.Eventually(t, "the shard is "+what, func() error {
		if shard = n.Placement(tenant).Shard; !good(shard) {
			return fmt.Errorf("it is %v", shard)
		}
		return nil
	})
	return shard
}

func getFrom(host string) string { return "GET / HTTP/1.1\r\nHost: " + host + "\r\n\r\n" }

// hammer sends requests on one connection after another, and never retries one.
func hammer(ctx context.Context, t *testing.T, n *harness.Node, host string) {
	for ctx.Err() == nil {
		conn, err := net.Dial("tcp", n.HTTP)
		if err != nil {
			t.Error(err)
			return
		}
		in := harness.NewWire(t, conn).In
		for closes := false; !closes && ctx.Err() == nil; {
			_, _ = io.WriteString(conn, getFrom(host)) // a failure shows in the reply
			reply, err := http.ReadResponse(in, nil)
			if err != nil {
				t.Errorf("a request was lost: %v", err)
				return
			}
			_ = reply.Body.Close()
			expect(t, "status", reply.StatusCode, http.StatusPermanentRedirect)
			closes = reply.Close
		}
		_ = conn.Close()
	}
}

// It runs alone, or its load would disturb the other tests, and theirs would starve it.
func TestABusyShardWidensGivesWayAndShrinks(t *testing.T) {
	const workers = 4
	n, origin := oneNode(t, harness.Workers(workers)), harness.NewOrigin(t, "origin", http.StatusOK)
	// Redirects need no origin, so even a crowded machine answers enough of them.
	n.Deploy("busy", strings.Replace(origin.Document("busy.test"), "{", `{"routes": [{"https_redirect": true}],`, 1))
	// A neighbour on every worker can be left exactly one.
	n.Deploy("neighbour", strings.Replace(origin.Document("neighbour.test"), "{", `{"shard_size": 4,`, 1))
	home := n.Placement("busy").Shard

	ctx, stop := context.WithCancel(t.Context())
	var clients sync.WaitGroup
	defer clients.Wait()
	defer stop()
	for range 16 {
		clients.Go(func() { hammer(ctx, t, n, "busy.test") })
	}
	wide := awaitWidth(t, n, "busy", "every worker", func(shard []int) bool { return len(shard) == workers })
	expect(t, "the wide shard begins with the narrow one", slices.Equal(wide[:2], home), true)

	n.AwaitReplacement("master", 0, n.KillProcess("master", 0))
	expect(t, "the width under a new master", len(n.Placement("busy").Shard), workers)

	awaitWidth(t, n, "busy", "giving way", func(shard []int) bool {
		expect(t, "the neighbour's answer", n.Visit("neighbour.test"), origin.Answer())
		return len(shard) == workers-1
	})
	stop()
	t.Parallel()
	awaitWidth(t, n, "busy", "as it was", func(shard []int) bool { return slices.Equal(shard, home) })
}

func TestConnectionsMoveWhenAProfileNarrowsTheirShard(t *testing.T) {
	t.Parallel()
	const workers, clients = 4, 12
	n, origin := oneNode(t, harness.Workers(workers)), harness.NewOrigin(t, "origin", http.StatusOK)
	setSize := func(size int) {
		profile := fmt.Sprintf(`{"origins": [%q], "shard_size": %d}`, origin.URL, size)
		if r := n.Do(http.MethodPut, "/v1/profiles/p?wait=true", profile); r.Status/100 != 2 {
			t.Fatal(r)
		}
		expect(t, "the width", len(n.Placement("shop").Shard), min(size, workers))
	}
	n.Do(http.MethodPut, "/v1/profiles/p?wait=true", fmt.Sprintf(`{"origins": [%q]}`, origin.URL))
	n.Deploy("shop", `{"hosts": ["shop.test"], "profile": "p"}`)
	n.Deploy("other", origin.Document("other.test"))
	setSize(100)

	closes := func(w *harness.Wire, host string) bool {
		reply := w.Ask(getFrom(host))
		expect(t, "status", reply.Status, http.StatusOK)
		return reply.Closes
	}
	reconnects := func(c *http.Client) (fresh bool) {
		trace := &httptrace.ClientTrace{GotConn: func(info httptrace.GotConnInfo) { fresh = !info.Reused }}
		request, _ := http.NewRequestWithContext(httptrace.WithClientTrace(t.Context(), trace), http.MethodGet, "https://shop.test/", nil)
		reply, err := c.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		_ = reply.Body.Close()
		expect(t, "status", reply.StatusCode, http.StatusOK)
		return fresh
	}
	var (
		plain, mixed []*harness.Wire
		http2        []*http.Client
	)
	for i := range clients {
		plain = append(plain, harness.DialWire(t, n.HTTP))
		expect(t, "it closes early", closes(plain[i], "shop.test"), false)
	}
	for i := range clients {
		mixed = append(mixed, harness.DialWire(t, n.HTTP))
		expect(t, "it closes early", closes(mixed[i], "shop.test") || closes(mixed[i], "other.test"), false)
	}
	for i := range clients {
		http2 = append(http2, harness.TLSClient(t, n.HTTPS, n.TLSConfig("shop.test", "h2")))
		reconnects(http2[i])
	}

	setSize(1)
	var movedPlain, movedHTTP2 int
	for i := range clients {
		if closes(plain[i], "shop.test") {
			movedPlain++
			expect(t, "its successor closes", closes(harness.DialWire(t, n.HTTP), "shop.test"), false)
		}
		expect(t, "a connection of two tenants closes", closes(mixed[i], "shop.test"), false)
		expect(t, "it ends before its next request", reconnects(http2[i]), false)
		if reconnects(http2[i]) {
			movedHTTP2++
		}
	}
	if movedPlain == 0 || movedPlain == clients || movedHTTP2 == 0 || movedHTTP2 == clients {
		t.Errorf("of %d, %d moved with HTTP/1.1 and %d with HTTP/2; want those of three workers in four", clients, movedPlain, movedHTTP2)
	}
}
