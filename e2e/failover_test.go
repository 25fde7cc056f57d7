package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"lintel/e2e/harness"
)

// backend is an origin that can fail its probes while it still answers requests, or be stopped.
type backend struct {
	*httptest.Server
	ill              atomic.Bool
	probes, requests atomic.Int64
}

func newBackend(t *testing.T, name string) *backend {
	b := &backend{}
	b.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/health" {
			b.requests.Add(1)
			fmt.Fprint(w, name)
		} else if b.probes.Add(1); b.ill.Load() {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
	t.Cleanup(b.Close)
	return b
}

// deployGroup gives the tenant NAME.test one group, written as the inside of a YAML map.
func deployGroup(n *harness.Node, name, format string, args ...any) {
	n.Deploy(name, groupDocument(name, format, args...))
}

// breakGroup is deployGroup for a change that the gates would stop.
func breakGroup(t *testing.T, n *harness.Node, name, format string, args ...any) {
	t.Helper()
	n.Do(http.MethodPut, "/v1/tenants/"+name+"?wait=true&expect=errors", groupDocument(name, format, args...)).Expect(t, http.StatusOK)
}

func groupDocument(name, format string, args ...any) string {
	return fmt.Sprintf("{hosts: [%s.test], origin_groups: {default: {%s}}}", name, fmt.Sprintf(format, args...))
}

func askGroup(t *testing.T, n *harness.Node, method, name string, headers ...string) harness.Response {
	t.Helper()
	return harness.NewAPI(t, n.HTTP).Do(method, "/", "", append(headers, "Host: "+name+".test")...)
}

func countBodies(t *testing.T, n *harness.Node, method, name string, times int) map[string]int {
	t.Helper()
	counts := map[string]int{}
	for range times {
		counts[askGroup(t, n, method, name).Body]++
	}
	return counts
}

func awaitBody(t *testing.T, n *harness.Node, want string) {
	t.Helper()
	harness.Eventually(t, want+" answers", func() error {
		if got := askGroup(t, n, http.MethodGet, "shop"); got.Body != want {
			return fmt.Errorf("%v", got)
		}
		return nil
	})
}

func TestOriginThatProbesMarkDownStaysDown(t *testing.T) {
	t.Parallel()
	n, a, b := oneNode(t, harness.Workers(2)), newBackend(t, "a"), newBackend(t, "b")
	const group = "probe: {path: /health, interval: %s, timeout: 10s}, origins: [%q, {url: %q, priority: 2, weight: %d}]"
	deployGroup(n, "shop", group, "100ms", a.URL, b.URL, 1)
	awaitBody(t, n, "a")
	a.ill.Store(true)
	awaitBody(t, n, "b")
	before := a.requests.Load()

	// With so long an interval, only what the node remembers can keep requests from a.
	deployGroup(n, "shop", group, "1h", a.URL, b.URL, 2)
	expect(t, "after a change", fmt.Sprint(countBodies(t, n, http.MethodGet, "shop", 20)), "map[b:20]")
	for worker := range 2 {
		n.AwaitReplacement("worker", worker, n.KillProcess("worker", worker))
	}
	awaitBody(t, n, "b")
	expect(t, "requests to the origin that is down", a.requests.Load(), before)

	deployGroup(n, "shop", group, "100ms", a.URL, b.URL, 3)
	a.ill.Store(false)
	awaitBody(t, n, "a")
}

func TestOriginsAreProbedOnceANodeAndOnlyInUse(t *testing.T) {
	t.Parallel()
	const interval, enough = 200 * time.Millisecond, 10
	n, used, unused := oneNode(t, harness.Workers(2)), newBackend(t, "used"), newBackend(t, "unused")
	deployGroup(n, "used", "probe: {path: /health, interval: %v}, origins: [%q]", interval, used.URL)
	deployGroup(n, "unused", "probe: {path: /health, interval: %v}, origins: [%q]", interval, unused.URL)
	began := time.Now()
	harness.Eventually(t, "there have been probes", func() error {
		countBodies(t, n, http.MethodGet, "used", 4)
		if got := used.probes.Load(); got < enough {
			return fmt.Errorf("%d", got)
		}
		return nil
	})
	if got, most := used.probes.Load(), int64(time.Since(began)/interval)+2; got > most {
		t.Errorf("%d probes in %d intervals", got, most)
	}
	expect(t, "probes for a tenant without requests", unused.probes.Load(), 0)
}

func TestOriginFailoverWithoutProbesOrControlPlane(t *testing.T) {
	t.Parallel()
	n, a, b := oneNode(t), newBackend(t, "a"), newBackend(t, "b")
	deployGroup(n, "shop", "origins: [%q, %q]", a.URL, b.URL)
	awaitBody(t, n, "a")
	n.KillProcess("node", 0)
	a.Close()
	for _, method := range []string{http.MethodPost, http.MethodGet} {
		expect(t, method, fmt.Sprint(countBodies(t, n, method, "shop", 30)), "map[b:30]")
	}
}

func TestOriginWeightsAndDisabling(t *testing.T) {
	t.Parallel()
	n, a, b := oneNode(t), newBackend(t, "a"), newBackend(t, "b")
	deployGroup(n, "shop", "origins: [{url: %q, weight: 70}, {url: %q, weight: 30}]", a.URL, b.URL)
	if got := countBodies(t, n, http.MethodGet, "shop", 100); got["a"] < 67 || got["a"] > 73 || got["a"]+got["b"] != 100 {
		t.Errorf("weights of 70 and 30 gave %v", got)
	}
	breakGroup(t, n, "shop", "origins: [{url: %q, enabled: false}]", a.URL)
	expectText(t, askGroup(t, n, http.MethodGet, "shop").Expect(t, http.StatusServiceUnavailable).Body, "disabled")
}

func TestOriginAffinityHoldsOnEveryNode(t *testing.T) {
	t.Parallel()
	nodes := harness.NewCluster(t, 2).Nodes
	backends := map[string]*backend{"a": newBackend(t, "a"), "b": newBackend(t, "b")}
	deployGroup(nodes[0], "shop", "affinity: true, origins: [%q, %q]", backends["a"].URL, backends["b"].URL)
	first := askGroup(t, nodes[0], http.MethodGet, "shop")
	expectText(t, first.Header.Get("Set-Cookie"), "HttpOnly")
	cookie, _, _ := strings.Cut(first.Header.Get("Set-Cookie"), ";")
	for i := range 12 {
		got := askGroup(t, nodes[i%2], http.MethodGet, "shop", "Cookie: "+cookie)
		expect(t, "the origin, and no new cookie", got.Body+got.Header.Get("Set-Cookie"), first.Body)
	}
	backends[first.Body].Close()
	moved := askGroup(t, nodes[1], http.MethodGet, "shop", "Cookie: "+cookie).Expect(t, http.StatusOK)
	if next := moved.Header.Get("Set-Cookie"); next == "" || strings.HasPrefix(next, cookie) {
		t.Errorf("when its origin died, %s became %q", cookie, next)
	}
}
