//go:build bench && linux

package bench

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"lintel/e2e/harness"
)

// TestPurge times a purge from the request to its answer, on five nodes that share the machine's cores.
func TestPurge(t *testing.T) {
	const objects, purges = 2000, 20
	results := &table{names: []string{lintel}}
	defer results.print()
	var fetches atomic.Int64
	origin := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fetches.Add(1)
		w.Header().Set("Cache-Control", "max-age=3600")
		w.Header().Set("Cache-Tag", "stock")
	}))
	defer origin.Close()
	c := harness.NewCluster(t, 5, harness.Workers(1))
	c.Leader().Deploy("shop", fmt.Sprintf(`{"hosts": [%q], "origins": [%q], "routes": [{"paths": ["/*"], "cache": {"enabled": true}}]}`, host, origin.URL))
	// misses asks every node for the first so many objects.
	misses := func(count int) int {
		before := fetches.Load()
		for _, n := range c.Nodes {
			wire := harness.DialWire(t, n.HTTP)
			for i := range count {
				wire.Ask(fmt.Sprintf("GET /img/%d HTTP/1.1\r\nHost: %s\r\n\r\n", i, host)).Expect(t, http.StatusOK)
			}
			wire.Close()
		}
		return int(fetches.Load() - before)
	}

	for _, kind := range []struct {
		name, body string
		covers     int
	}{
		{"one path", `{"paths": ["/img/0"]}`, 1},
		{"a prefix", `{"paths": ["/img/*"]}`, objects},
		{"a tag", `{"tags": ["stock"]}`, objects},
		{"all", `{"all": true}`, objects},
	} {
		misses(kind.covers)
		var took []float64
		for round := range purges {
			if missed := misses(1); missed > 0 {
				t.Fatalf("%d nodes had not stored the object", missed)
			}
			began := time.Now()
			answer := c.Nodes[round%len(c.Nodes)].Do(http.MethodPost, "/v1/tenants/shop/purge", kind.body).Expect(t, http.StatusOK)
			took = append(took, milliseconds(time.Since(began)))
			if missed := misses(1); missed != len(c.Nodes) {
				t.Fatalf("%d nodes had purged, after %v", missed, answer)
			}
		}
		work := fmt.Sprintf("Purging %s, %d stored on each of five nodes", kind.name, kind.covers)
		results.add(t, work+", ms", ours(took...), target{factor: 150})
		results.add(t, work+", the worst round, ms", ours(slices.Max(took)), target{factor: 150})
	}
}
