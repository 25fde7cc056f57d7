package ingress

import (
	"time"

	"lintel/proxy/handoff"
	"lintel/proxy/share"
)

// baseCost lets pressure and lateness tell between workers that hold few connections.
const baseCost = 8

// healthiest returns the index of the ready worker that should get a connection, or -1. The first wins a tie.
func healthiest(shard []handoff.Health) int {
	best := -1
	for i, h := range shard {
		if h.Ready && (best < 0 || healthier(h, shard[best])) {
			best = i
		}
	}
	return best
}

func healthier(a, b handoff.Health) bool {
	if (a.Pressure == share.Overloaded) != (b.Pressure == share.Overloaded) {
		return b.Pressure == share.Overloaded
	}
	return cost(a) < cost(b)
}

// cost weighs strain and lateness, and does not rank by them: they pass, and a burst of connections that
// all went one way for it would stay there.
func cost(h handoff.Health) int {
	weight := 1
	if h.Pressure == share.Strained {
		weight++
	}
	if h.Slow {
		weight++
	}
	return (baseCost + h.Connections) * weight
}

// unfit reports whether a worker has been down, silent or overloaded for as long as patience.
func unfit(h handoff.Health, patience time.Duration) bool {
	return h.Silent >= patience || h.Overloaded >= patience
}

// forsaken reports whether a tenant should look to another node: every worker of its shard is unfit, and
// none through its doing. An overload that is put down to nobody may be anybody's, so it moves nobody.
func forsaken(shard []handoff.Health, key uint64, patience time.Duration) bool {
	for _, h := range shard {
		if !unfit(h, patience) || h.Causes.Has(key) || (h.Pressure == share.Overloaded && h.Causes == 0) {
			return false
		}
	}
	return true
}

// welcoming reports whether a shard has room for a tenant's connection from another node.
func welcoming(shard []handoff.Health, key uint64) bool {
	for _, h := range shard {
		if h.Causes.Has(key) {
			return false
		}
	}
	best := healthiest(shard)
	return best >= 0 && shard[best].Pressure != share.Overloaded
}
