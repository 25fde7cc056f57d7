package ingress

import (
	"testing"
	"time"

	"lintel/proxy/handoff"
)

func TestOneTenantsFloodSwampsNoWorker(t *testing.T) {
	const long = time.Second
	for name, c := range map[string]struct {
		workers []handoff.Health
		want    Workforce
	}{
		"calm":            {[]handoff.Health{{}, {}}, Workforce{Up: 2}},
		"down":            {[]handoff.Health{{Silent: long}, {Silent: long, Overloaded: long}}, Workforce{}},
		"briefly":         {[]handoff.Health{{Silent: long / 2}, {Overloaded: long / 2}}, Workforce{Up: 2}},
		"by one tenant":   {[]handoff.Health{{Overloaded: long, Load: handoff.Load{Causes: 4}}, {Overloaded: long}}, Workforce{Up: 2}},
		"by two":          {[]handoff.Health{{Overloaded: long, Load: handoff.Load{Causes: 4}}, {Overloaded: long, Load: handoff.Load{Causes: 8}}}, Workforce{Up: 2, Swamped: 2}},
		"by nobody known": {[]handoff.Health{{Overloaded: long}, {}}, Workforce{Up: 2, Swamped: 1}},
	} {
		if got := muster(c.workers, long); got != c.want {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
}
