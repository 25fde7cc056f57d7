// Package ring sorts a cluster's nodes into the order in which a change reaches
// them: a small canary, then waves that double. It is pure: the same nodes give
// the same rings, whoever asks.
package ring

import "strconv"

// Ring is a place in the order of a rollout. Lower rings get a change first.
type Ring int

const (
	// None is the ring of a node that has not been placed yet. A rollout that
	// has reached None is with the canary's tasters, before any traffic.
	None Ring = iota
	// Canary is the first ring to serve a change. The waves follow it.
	Canary
)

// Fallback stands for a ring on a node of the fallback pool that may serve. No rollout reaches it, and Assign never gives it.
const Fallback Ring = 100

// canaryShare is the part of a cluster that serves a change first.
const canaryShare = 0.05

func (r Ring) String() string {
	switch r {
	case None:
		return "pre-canary"
	case Canary:
		return "canary"
	case Fallback:
		return "fallback"
	default:
		return "wave-" + strconv.Itoa(int(r-Canary))
	}
}

// sizes says how many of the nodes each ring takes. The last takes what is left.
func sizes(nodes int) map[Ring]int {
	sizes := map[Ring]int{}
	size := max(1, int(float64(nodes)*canaryShare+0.5))
	for r := Canary; nodes > 0; r++ {
		sizes[r] = min(size, nodes)
		nodes -= size
		size *= 2
	}
	return sizes
}
