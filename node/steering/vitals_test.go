package steering

import (
	"testing"
	"time"

	"lintel/proxy/ingress"
)

func TestVitalsAreSteady(t *testing.T) {
	var v vitals
	now := time.Now()
	for _, step := range []struct {
		what                string
		lasts               time.Duration
		up, swamped         int
		serving, overloaded bool
	}{
		{"before the first report", briefInterval, 0, 0, false, false},
		{"the first report", briefInterval, 8, 0, true, false},
		{"an ingress is replaced", 2 * briefInterval, 0, 0, true, false},
		{"and does not come back", briefInterval, 0, 0, false, false},
		{"a burst", 2 * time.Second, 8, 8, true, false},
		{"a few are swamped for long", time.Minute, 8, 3, true, false},
		{"half are", 4 * time.Second, 8, 4, true, true},
		{"a little relief", time.Minute, 8, 2, true, true},
		{"a lull", 9 * time.Second, 8, 0, true, true},
		{"that ends", briefInterval, 8, 4, true, true},
		{"another", 9 * time.Second, 8, 1, true, true},
		{"that lasts", 2 * time.Second, 8, 1, true, false},
	} {
		for range step.lasts / briefInterval {
			now = now.Add(briefInterval)
			v.note(now, ingress.Workforce{Up: step.up, Swamped: step.swamped})
		}
		if v.serving != step.serving || v.overloaded != step.overloaded {
			t.Errorf("%s: serving %v, overloaded %v", step.what, v.serving, v.overloaded)
		}
	}
}
