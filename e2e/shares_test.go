package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"

	"lintel/e2e/harness"
	"lintel/proxy/share"
)

// pileOn sends so many requests at once, as streams of HTTP/2. Each status comes out of the channel, or 0
// for a request that got none.
func pileOn(t *testing.T, n *harness.Node, host string, requests int) <-chan int {
	const perConnection = 100
	statuses := make(chan int, requests)
	var transport *http.Transport
	for i := range requests {
		if i%perConnection == 0 {
			transport = &http.Transport{Protocols: new(http.Protocols), MaxConnsPerHost: 1}
			transport.Protocols.SetUnencryptedHTTP2(true)
			t.Cleanup(transport.CloseIdleConnections)
		}
		request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+n.HTTP, nil)
		request.Host = host
		go func(transport *http.Transport) {
			status := 0
			if reply, err := transport.RoundTrip(request); err == nil {
				_, _ = io.Copy(io.Discard, reply.Body)
				_ = reply.Body.Close()
				status = reply.StatusCode
			}
			statuses <- status
		}(transport)
	}
	return statuses
}

// Not parallel, since it takes thousands of descriptors.
func TestAnOriginThatNeverAnswersCostsOnlyItsTenant(t *testing.T) {
	n, other := oneNode(t, harness.Workers(1)), harness.NewOrigin(t, "other", http.StatusOK)
	var held atomic.Int64
	released := make(chan struct{})
	stuck := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if r.Host == shop {
			held.Add(1)
			<-released
		}
	}))
	defer stuck.Close()
	release := sync.OnceFunc(func() { close(released) })
	defer release()
	n.Deploy("shop", fmt.Sprintf(`{"hosts": [%q], "origins": [%q]}`, shop, stuck.URL))
	n.Deploy("other", other.Document("other.test"))

	// Alone, it may have all the room. It comes in small waves: in a large one, a request can wait for the
	// processor long enough to pass for a spin, and the tenant is then moved to quarantine.
	const wave = 50
	var waves []<-chan int
	room := share.BoundsHere(1).Room[share.Requests]
	for sent := 0; sent < room; {
		size := min(wave, room-sent)
		waves, sent = append(waves, pileOn(t, n, shop, size)), sent+size
		harness.Eventually(t, "the origin holds every request", func() error {
			if got := held.Load(); got < int64(sent) {
				return fmt.Errorf("%d of %d", got, sent)
			}
			return nil
		})
	}
	refusal := harness.DialWire(t, n.HTTP).Ask(wireGet(shop))
	expectExplained(t, refusal, http.StatusServiceUnavailable, "connection_limit_reached")
	expect(t, "Retry-After", refusal.Header.Get("Retry-After"), "2")

	expect(t, "the other tenant's answer", n.Visit("other.test"), other.Answer())
	expect(t, "the status of the oldest, which made room", <-waves[0], http.StatusServiceUnavailable)
	awaitMetric(t, n, `lintel_shed_requests_total{cause="requests"}`, 2)
	release()
	for _, statuses := range waves[1:] {
		for range cap(statuses) {
			expect(t, "the status of one that was kept", <-statuses, http.StatusOK)
		}
	}
}

func TestABusyTenantAloneIsNeverShed(t *testing.T) {
	t.Parallel()
	n, origin := oneNode(t, harness.Workers(1)), harness.NewOrigin(t, "shop", http.StatusOK)
	n.Deploy("shop", origin.Document(shop))
	for range 10 {
		statuses := pileOn(t, n, shop, 200)
		for range cap(statuses) {
			expect(t, "a status", <-statuses, http.StatusOK)
		}
	}
}
