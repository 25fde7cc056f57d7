package proxy

import (
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"lintel/cache/store"
	"lintel/cache/tenant"
	"lintel/cache/translate"
	"lintel/proxy/httpcache/shelf"
)

// cachedShop is one worker that caches a tenant's only route.
type cachedShop struct {
	*rig
	fetches atomic.Int64
	client  http.Client
}

// newCachedShop gives the origin the number of each request, from 1.
func newCachedShop(t testing.TB, policy string, origin func(w http.ResponseWriter, r *http.Request, n int64)) *cachedShop {
	responses := must(shelf.Open(shelf.Config{Dir: t.TempDir(), Disk: 1 << 30, Memory: 64 << 20, Log: slog.New(slog.DiscardHandler)}))
	t.Cleanup(responses.Close)
	c := &cachedShop{rig: newRig(t, 1), client: http.Client{Transport: &http.Transport{DisableCompression: true}, Timeout: hang}}
	t.Cleanup(c.client.CloseIdleConnections)
	c.workers[0].shelf = responses
	url := httpOrigin(t, func(w http.ResponseWriter, r *http.Request) { origin(w, r, c.fetches.Add(1)) })
	document := fmt.Sprintf(`{"hosts": ["shop.test"], "origins": [%q], "routes": [{"cache": %s}]}`, url, policy)
	flat := translate.Tenant(must(tenant.ParseAs("shop", []byte(document))), 1)
	check(t, c.store.Commit([]store.Swap{{Name: "shop", Location: must(c.store.Stage([][]byte{flat}))[0]}}, nil))
	return c
}

// counting is an origin that answers with the request's number, under some fields.
func counting(fields ...string) func(http.ResponseWriter, *http.Request, int64) {
	return func(w http.ResponseWriter, _ *http.Request, n int64) {
		addFields(w.Header(), fields)
		fmt.Fprint(w, n)
	}
}

func addFields(h http.Header, fields []string) {
	for _, field := range fields {
		name, value, _ := strings.Cut(field, ": ")
		h.Add(name, value)
	}
}

// begin takes a line such as "GET /".
func (c *cachedShop) begin(line string, fields ...string) *http.Response {
	method, target, _ := strings.Cut(line, " ")
	r := must(http.NewRequest(method, "http://"+c.addresses[0]+target, nil))
	addFields(r.Header, fields)
	if r.Host = r.Header.Get("Host"); r.Host == "" {
		r.Host = "shop.test"
	}
	return must(c.client.Do(r))
}

type cachedReply struct {
	status int
	header http.Header
	body   string
	err    error
}

func (c *cachedShop) ask(line string, fields ...string) cachedReply {
	r := c.begin(line, fields...)
	defer r.Body.Close()
	body, err := io.ReadAll(r.Body)
	return cachedReply{r.StatusCode, r.Header, string(body), err}
}

// want takes Cache-Status without its "lintel; ".
func (c *cachedShop) want(status int, body, cacheStatus, line string, fields ...string) cachedReply {
	c.t.Helper()
	r, what := c.ask(line, fields...), fmt.Sprint(line, fields)
	check(c.t, r.err)
	equal(c.t, "the Cache-Status of "+what, r.header.Get("Cache-Status"), "lintel; "+cacheStatus)
	equal(c.t, "the status of "+what, r.status, status)
	equal(c.t, "the body of "+what, r.body, body)
	return r
}

// crowd has some clients ask at once. arrived is closed when the worker has begun all their requests.
func (c *cachedShop) crowd(size int, arrived chan struct{}) []cachedReply {
	var all sync.WaitGroup
	replies, before := make([]cachedReply, size), c.workers[0].Pulse()
	for i := range replies {
		all.Go(func() { replies[i] = c.ask("GET /") })
	}
	eventually(c.t, "the crowd arrives", func() bool { return c.workers[0].Pulse() == before+uint64(size) })
	close(arrived)
	all.Wait()
	return replies
}
