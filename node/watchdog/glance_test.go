package watchdog

import (
	"testing"
	"time"
)

func TestAGlanceAllowsForBurstsAndCollections(t *testing.T) {
	for name, c := range map[string]struct {
		had, grown uint64 // MiB
		used       time.Duration
		want       bool
	}{
		"a spin":                     {15, 0, 40 * time.Millisecond, true},
		"a large heap's collection":  {300, 0, 100 * time.Millisecond, false},
		"a spin in a large worker":   {300, 0, 400 * time.Millisecond, true},
		"a burst of requests":        {15, 30, 0, false},
		"a runaway":                  {15, 70, 0, true},
		"a large worker's new space": {300, 70, 0, false},
	} {
		first := reading{memory: c.had << 20, countsBytes: true}
		if got := strayed(first, reading{memory: (c.had + c.grown) << 20, user: c.used, countsBytes: true}); got != c.want {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}
