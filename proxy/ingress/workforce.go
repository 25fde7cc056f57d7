package ingress

import (
	"math/bits"
	"time"

	"lintel/proxy/handoff"
)

// Workforce is how the shared workers stand.
type Workforce struct {
	// Up counts those that take connections.
	Up int
	// Swamped counts the overloaded among them, unless one tenant alone is the cause: its flood would
	// follow its visitors to any other node, and is shed where it arrives.
	Swamped int
}

func (d *dispatcher) workforce() Workforce {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.survey(tenantID{}, time.Now())
	return muster(d.health, d.limits.patience)
}

func muster(workers []handoff.Health, patience time.Duration) (w Workforce) {
	var causes uint64
	for _, h := range workers {
		if h.Silent >= patience {
			continue
		}
		if w.Up++; h.Overloaded >= patience {
			w.Swamped++
			causes |= uint64(h.Causes)
		}
	}
	if bits.OnesCount64(causes) == 1 {
		w.Swamped = 0
	}
	return w
}
