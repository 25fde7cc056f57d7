package origin

import (
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"
	"time"
)

// probedOrigin is ill for probes of /health alone, and only while it is told to be.
type probedOrigin struct {
	url    string
	ill    atomic.Bool
	probes atomic.Int32
	last   atomic.Value // how the last probe came
}

func newProbedOrigin(t *testing.T, name string) *probedOrigin {
	o := &probedOrigin{}
	o.url = serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.UserAgent() == probeAgent {
			o.last.Store(fmt.Sprint(r.Proto, " ", r.Host, r.RequestURI))
			o.probes.Add(1)
		}
		if r.URL.Path == "/health" && o.ill.Load() {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		fmt.Fprint(w, name)
	})
	return o
}

func (p *prober) running() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.cancel != nil
}

func TestProbesDecide(t *testing.T) {
	a, b, table := newProbedOrigin(t, "a"), newProbedOrigin(t, "b"), newTable(t)
	revision := func(path string) *Group {
		return compile(newWorker(t, Config{Health: table}),
			"probe: {path: %q, interval: 100ms, timeout: 10s}, origins: [%q, {url: %q, priority: 2, host_header: b.test, protocol: http2}]",
			path, a.url, b.url)
	}
	g := revision("/health?deep")
	a.ill.Store(true)
	eventually(t, "b takes over", func() bool { return get(g) == "b" && b.probes.Load() > 0 })
	equal(t, "reason", g.Status()[0].Reason, "probes fail: it answers with status 503")
	equal(t, "a's probe", a.last.Load(), "HTTP/1.1 shop.test/health?deep")
	equal(t, "b's probe", b.last.Load(), "HTTP/2.0 b.test/health?deep")

	g.Release()
	g = revision("/health?other")
	equal(t, "after a change", answers(g, 20), "map[b:20]")
	b.ill.Store(true)
	eventually(t, "with all down, priority decides again", func() bool { return get(g) == "a" })

	g.Release()
	g = revision("/mended")
	eventually(t, "the new probe is believed", func() bool { return get(g) == "a" && g.Status()[0].Healthy })
	equal(t, "a has been measured", g.Status()[0].Latency > 0, true)
}

func TestProbesGoOnceANodeAndOnlyWhileInUse(t *testing.T) {
	const interval = 100 * time.Millisecond
	o, disabled, table := newProbedOrigin(t, "a"), newProbedOrigin(t, "b"), newTable(t)
	var groups []*Group
	for range 6 {
		g := compile(newWorker(t, Config{Health: table}), "probe: {interval: %v}, origins: [%q, {url: %q, enabled: false}]", interval, o.url, disabled.url)
		g.prober.linger = 5 * interval
		groups = append(groups, g)
	}
	question{fields: []string{"User-Agent: " + probeAgent}}.put(groups[0])
	equal(t, "probing before any real request", groups[0].prober.running(), false)

	for range 2 {
		o.probes.Store(0)
		began := time.Now()
		for _, g := range groups {
			get(g)
		}
		for _, g := range groups {
			eventually(t, "probing ends", func() bool { return !g.prober.running() })
		}
		if got, most := int(o.probes.Load()), int(time.Since(began)/interval)+2; got == 0 || got > most {
			t.Fatalf("%d probes, want 1 to %d", got, most)
		}
	}
	equal(t, "probes of a disabled origin", disabled.probes.Load(), 0)
}
