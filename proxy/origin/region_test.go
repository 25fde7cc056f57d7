package origin

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

func groupIn(t *testing.T, region, format string, args ...any) *Group {
	return compile(newWorker(t, Config{Health: newTable(t), Region: region}), format, args...)
}

func TestANodePrefersItsOwnRegion(t *testing.T) {
	names := strings.NewReplacer("$a", `url: "`+serve(t, says("a"))+`"`, "$b", `url: "`+serve(t, says("b"))+`"`,
		"$c", `url: "`+serve(t, says("c"))+`"`, "$dead", `url: "`+refusing(t)+`"`)
	for _, c := range []struct{ node, origins, want string }{
		{"eu", "{$a, region: eu}, {$b, region: us, weight: 1000}", "map[a:10]"},
		{"us", "{$a, region: eu}, {$b, region: us}", "map[b:10]"},
		{"asia", "{$a, region: eu}, {$b, region: us}", "map[a:5 b:5]"},
		{"", "{$a, region: eu}, {$b}", "map[a:5 b:5]"},
		{"eu", "{$a, region: eu}, {$b}, {$c, region: us}", "map[a:5 b:5]"},
		{"eu", "{$a, region: eu, priority: 2}, {$b, region: us}", "map[b:10]"},
		{"eu", "{$a, region: eu, enabled: false}, {$b, region: us}", "map[b:10]"},
		{"eu", "{$dead, region: eu}, {$a, region: eu}, {$b, region: us}", "map[a:10]"},
		{"eu", "{$dead, region: eu}, {$a, region: eu, priority: 2}, {$b, region: us}", "map[b:10]"},
	} {
		equal(t, c.origins+" from "+c.node, answers(groupIn(t, c.node, "origins: [%s]", names.Replace(c.origins)), 10), c.want)
	}
}

// mortal returns an origin that drops every request while it is dead.
func mortal(t *testing.T, name string) (url string, dead *atomic.Bool) {
	dead = new(atomic.Bool)
	return serve(t, func(w http.ResponseWriter, r *http.Request) {
		if dead.Load() {
			hangUp()
		}
		says(name)(w, r)
	}), dead
}

func TestRequestsLeaveTheirRegionAndComeBack(t *testing.T) {
	near, dead := mortal(t, "near")
	g := groupIn(t, "eu", "origins: [{url: %q, region: eu}, {url: %q, region: us}]", near, serve(t, says("far")))
	equal(t, "at first", answers(g, 10), "map[near:10]")
	dead.Store(true)
	equal(t, "from the first failure on", answers(g, 10), "map[far:10]")
	dead.Store(false)
	eventually(t, "the near origin is back", func() bool { return get(g) == "near" })
	equal(t, "after that", answers(g, 10), "map[near:10]")
}

func TestAFasterOriginElsewhereIsNoPartOfTheBand(t *testing.T) {
	g := groupIn(t, "eu", "latency_band: 1m, origins: [{url: %q, region: eu}, {url: %q, region: eu}, {url: %q, region: us}]",
		"http://near.test", "http://slow.test", "http://far.test")
	now := time.Now()
	for i, latency := range []time.Duration{time.Hour, 2 * time.Hour, time.Millisecond} {
		g.members[i].health.Measured(now, latency/4)
		g.members[i].health.Lease(now, time.Hour)
	}
	for range 10 {
		c := choice{group: g, pinned: nobody}
		equal(t, "the choice", c.next().url, g.members[0].url)
	}
}

func TestAffinityHoldsWithinARegion(t *testing.T) {
	secretFile := filepath.Join(t.TempDir(), "secret")
	equal(t, "error", os.WriteFile(secretFile, []byte("secret"), 0o600), nil)
	a, b := serve(t, says("a")), serve(t, says("b"))
	in := func(region, origins string, args ...any) *Group {
		return compile(newWorker(t, Config{SecretFile: secretFile, Region: region}), "affinity: true, origins: ["+origins+"]", args...)
	}
	const apart = "{url: %q, region: eu}, {url: %q, region: us}"
	cookie, _, _ := strings.Cut(question{}.put(in("eu", apart, a, b)).cookie, ";")
	returning := question{fields: []string{"Cookie: " + cookie}}

	equal(t, "beside a heavier neighbour", returning.put(in("eu", "{url: %q, region: eu, weight: 1}, {url: %q, region: eu, weight: 1000}", a, b)), result{body: "a"})
	equal(t, "where both are far", returning.count(in("asia", apart, a, b), 10)["a"], 10)
	equal(t, "where the near one is dead", returning.count(in("us", apart, a, refusing(t)), 10)["a"], 10)
	moved := returning.put(in("us", apart, a, b))
	equal(t, "in the other region", moved.body == "b" && moved.cookie != "", true)
}
