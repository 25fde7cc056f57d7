package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"lintel/e2e/harness"
)

func TestResponseCache(t *testing.T) {
	t.Parallel()
	const crowd = 8
	var fetches atomic.Int64
	asked := map[string]chan struct{}{"/shared": make(chan struct{}), "/cookie": make(chan struct{})}
	origin := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		n := fetches.Add(1)
		if all := asked[r.URL.Path]; all != nil {
			<-all
		}
		w.Header().Set("Cache-Control", "public, max-age=3600")
		if r.URL.Path == "/cookie" {
			w.Header().Set("Set-Cookie", "session="+r.Header.Get("User"))
		}
		if fmt.Fprint(w, n); r.URL.Path == "/cut" {
			w.(http.Flusher).Flush()
			panic(http.ErrAbortHandler)
		}
	}))
	t.Cleanup(origin.Close)
	n := harness.NewCluster(t, 1, harness.Workers(2)).Nodes[0]
	n.Deploy("shop", fmt.Sprintf(`{"hosts": ["shop.test"], "shard_size": 2, "origin_groups": {"default": {"origins": [%q], "affinity": true}},
		"routes": [{"cache": {"enabled": true, "ttl": "1h"}}]}`, origin.URL))

	// together sends every request, each on its own connection, before the origin answers any.
	together := func(t *testing.T, path string) (replies []harness.WireReply) {
		release := sync.OnceFunc(func() { close(asked[path]) })
		defer release()
		var wires []*harness.Wire
		for i := range crowd {
			wires = append(wires, harness.DialWire(t, n.HTTP))
			wires[i].Send(fmt.Sprintf("GET %s HTTP/1.1\r\nHost: shop.test\r\nUser: %d\r\n\r\n", path, i))
		}
		harness.Visit(n.HTTP, "shop.test", "/after"+path)
		release()
		for _, w := range wires {
			replies = append(replies, w.Ask(""))
		}
		return replies
	}

	t.Run("misses are collapsed across workers", func(t *testing.T) {
		bodies, pinned := map[string]bool{}, 0
		for _, r := range together(t, "/shared") {
			bodies[r.Body] = true
			pinned += len(r.Header.Values("Set-Cookie"))
		}
		if len(bodies) != 1 || pinned != 1 {
			t.Errorf("got the bodies %v and %d affinity cookies; want one of each", bodies, pinned)
		}
	})
	t.Run("nobody sees another's cookie", func(t *testing.T) {
		for i, r := range together(t, "/cookie") {
			if got := r.Header.Get("Set-Cookie"); got != fmt.Sprint("session=", i) {
				t.Errorf("client %d got the cookie %q", i, got)
			}
		}
	})
	t.Run("a reply that is cut short is not stored", func(t *testing.T) {
		for range 2 {
			before := fetches.Load()
			if expectCutShort(t, n.HTTP); fetches.Load() == before {
				t.Error("the origin was not asked")
			}
		}
	})
	harness.Eventually(t, "the misses are counted", func() error {
		page := n.Do(http.MethodGet, "/metrics", "").Body
		if !strings.Contains(page, `lintel_response_cache_requests_total{result="miss"} 13`) {
			return fmt.Errorf("the page is:\n%s", page)
		}
		return nil
	})
}

func expectCutShort(t *testing.T, address string) {
	request, _ := http.NewRequest(http.MethodGet, "http://"+address+"/cut", nil)
	request.Host, request.Close = "shop.test", true
	r, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	_, err = io.ReadAll(r.Body)
	if r.Body.Close(); err == nil && r.StatusCode != http.StatusBadGateway {
		t.Fatalf("got %s with %q, and the error %v", r.Status, r.Header.Get("Cache-Status"), err)
	}
}
