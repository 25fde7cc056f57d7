package origin

import (
	"fmt"
	"testing"
	"time"

	"pgregory.net/rapid"

	"lintel/proxy/health"
)

func TestSharesAreWhatRequestsGet(t *testing.T) {
	pool, groups := newWorker(t, Config{}), 0
	rapid.Check(t, func(t *rapid.T) {
		groups++ // health is kept by URL
		list := fmt.Sprintf("{url: 'http://first.g%d.test'}", groups)
		for i := range rapid.IntRange(0, 4).Draw(t, "more") {
			list += fmt.Sprintf(", {url: 'http://o%d.g%d.test', weight: %d, priority: %d, enabled: %v}", i, groups,
				rapid.IntRange(1, 100).Draw(t, "weight"), rapid.IntRange(1, 2).Draw(t, "priority"), rapid.Bool().Draw(t, "enabled"))
		}
		g, now := compile(pool, "origins: [%s]", list), time.Now()
		defer g.Release()
		for i := range g.members {
			for range 2 * rapid.IntRange(0, 1).Draw(t, "down") {
				g.members[i].health.Failed(now, health.Refused)
			}
		}
		const requests = 200
		shares, got := g.Shares(nil, now), map[int]float64{}
		for range requests {
			c := choice{group: g, out: g.disabled, pinned: nobody}
			got[c.pick(now)]++
		}
		for i, share := range shares {
			if off := got[i] - share*requests; off < -3 || off > 3 || share == 0 && off != 0 {
				t.Fatalf("the shares are %v, and %d requests went to %v", shares, requests, got)
			}
		}
	})
}
