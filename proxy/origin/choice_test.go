package origin

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func TestChoice(t *testing.T) {
	a, b, dead := serve(t, says("a")), serve(t, says("b")), refusing(t)
	names := strings.NewReplacer("$a", `"`+a+`"`, "$b", `"`+b+`"`, "$dead", `"`+dead+`"`)
	for origins, want := range map[string]string{
		"$a, $b":                        "map[a:5 b:5]",
		"{url: $a, priority: 2}, $b":    "map[b:10]",
		"{url: $a, enabled: false}, $b": "map[b:10]",
		"$dead, {url: $a, priority: 3}, {url: $b, priority: 2}": "map[b:10]",
		"$dead, {url: $a, enabled: false}":                      "map[502 connection_refused:10]",
		"{url: $a, enabled: false}":                             "map[503 destination_unavailable:10]",
	} {
		equal(t, origins, answers(newGroup(t, "origins: [%s]", names.Replace(origins)), 10), want)
	}
}

func TestWeightsHoldInSmallSamples(t *testing.T) {
	pool := newWorker(t, Config{})
	rapid.Check(t, func(t *rapid.T) {
		weights := rapid.SliceOfN(rapid.IntRange(1, 1000), 2, 4).Draw(t, "weights")
		requests, list, total := rapid.IntRange(1, 200).Draw(t, "requests"), "", 0
		for i, weight := range weights {
			list += fmt.Sprintf("{url: 'http://o%d.test', weight: %d},", i, weight)
			total += weight
		}
		g, got := compile(pool, "origins: [%s]", list), map[*member]float64{}
		for range requests {
			c := choice{group: g, pinned: nobody}
			got[c.next()]++
		}
		for i, weight := range weights {
			if off := got[&g.members[i]] - float64(requests*weight)/float64(total); off < -2 || off > 2 {
				t.Fatalf("origin %d is %.1f requests from its share", i, off)
			}
		}
	})
}

func TestLatencyBand(t *testing.T) {
	g := newGroup(t, "origins: [%q, %q, %q], latency_band: 1m", serve(t, says("a")), serve(t, says("b")), serve(t, says("c")))
	now := time.Now()
	slow := g.members[2].health
	g.members[1].health.Measured(now, time.Millisecond)
	slow.Measured(now, time.Hour)
	slow.Lease(now.Add(time.Second), remeasureAfter)
	equal(t, "with c outside", answers(g, 10), "map[a:5 b:5]")
	equal(t, "a has been measured", g.Status()[0].Latency > 0, true)

	g.remeasure(&g.members[2], now.Add(2*remeasureAfter))
	eventually(t, "c is back in the band", func() bool { return get(g) == "c" })
}

func TestAffinity(t *testing.T) {
	secretFile := filepath.Join(t.TempDir(), "secret")
	var aIsDead atomic.Bool
	a, b := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if aIsDead.Load() {
			hangUp()
		}
		says("a")(w, r)
	}), serve(t, says("b"))
	onNewNode := func(format string, args ...any) *Group {
		return compile(newWorker(t, Config{SecretFile: secretFile}), "affinity: true, origins: ["+format+"]", args...)
	}
	keep := func(secret string) { equal(t, "error", os.WriteFile(secretFile, []byte(secret), 0o600), nil) }
	g := onNewNode("%q, {url: %q, priority: 2}", a, b)
	equal(t, "without a secret", question{}.put(g), result{body: "a"})

	keep("secret")
	first := question{}.put(g)
	cookie, attributes, _ := strings.Cut(first.cookie, ";")
	equal(t, "attributes", attributes, " Path=/; HttpOnly")
	equal(t, "over TLS", question{tls: true}.put(g).cookie, first.cookie+"; Secure")
	name, _, _ := strings.Cut(cookie, "=")
	equal(t, "after a made-up cookie", question{fields: []string{"Cookie: " + name + "=x"}}.put(g), first)

	returning := question{fields: []string{"Cookie: x=1", "cookie: y=2; " + cookie + "; z=3"}}
	changed := onNewNode("%q, {url: %q, priority: 2}", b, a)
	equal(t, "elsewhere, after a change", returning.put(changed), result{body: "a"})
	moved := returning.put(onNewNode("%q, {url: %q, enabled: false}", b, a))
	equal(t, "when a is disabled", moved.body == "b" && moved.cookie != "" && moved.cookie != first.cookie, true)

	keep("another cluster's")
	equal(t, "the cookie depends on the secret", question{}.put(onNewNode("%q", a)).cookie != first.cookie, true)
	aIsDead.Store(true)
	equal(t, "when a is dead", returning.put(changed), moved)
}
