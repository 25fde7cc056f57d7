package sim

import (
	"cmp"
	"slices"
	"time"

	"lintel/pipeline"
	"lintel/pipeline/gate"
	"lintel/pipeline/ring"
)

const (
	canary = ring.Canary
	// pastRequests is how many of a tenant's requests a node remembers, at least.
	pastRequests = 100
	// bystanderRate is the requests a second, on each node, of tenants that never change.
	bystanderRate = 200
	everyNode     = -1
)

// load is a tenant's traffic, and how its origin behaves.
type load struct {
	rate       float64 // requests a second on each node
	background float64 // the share that the origin fails outside bursts
	bursts     []burst // in order, and apart
	// ration, if rationed, is how many more requests the canary will get.
	rationed bool
	ration   uint64
}

type burst struct {
	from, to time.Duration
	failing  float64
	node     int // or everyNode
}

// origin returns the share of a node's requests that fail at a time, and until when at least.
func (l *load) origin(node int, at time.Duration) (failing float64, till time.Duration) {
	i, _ := slices.BinarySearchFunc(l.bursts, at+1, func(b burst, at time.Duration) int { return cmp.Compare(b.to, at) })
	if i == len(l.bursts) {
		return l.background, at + time.Hour
	}
	switch b := l.bursts[i]; {
	case at < b.from:
		return l.background, b.from
	case b.node == node || b.node == everyNode:
		return b.failing, b.to
	default:
		return l.background, b.to
	}
}

// addBursts fills a span with bursts of a mean length, which fail a fifth of the requests that they can reach.
func (w *world) addBursts(t *tenant, span, length time.Duration, failing float64, node int) {
	const overall = 0.2
	calm := time.Duration(float64(length) * (failing/overall - 1))
	for at := w.around(calm); at < span; {
		b := burst{at, min(span, at+w.around(length)), failing, node}
		t.bursts, at = append(t.bursts, b), b.to+w.around(calm)
	}
}

// holding is what a node has of one tenant.
type holding struct {
	serving      *revision
	since        time.Duration
	watched      *revision // on its way or in its soak
	evidence     pipeline.Evidence
	older, newer gate.Counts // the recent past
	turns        [2]uint64   // each worker takes its own
}

func (h *holding) follow(t *tenant) {
	watched := t.pending
	if watched == nil && t.complete.soaking {
		watched = t.complete
	}
	if watched != h.watched && watched != nil {
		h.evidence = pipeline.Evidence{Rollout: watched.rollout.ID, Tenant: t.name, Revision: watched.number, Comparable: true}
		if h.serving == watched.before {
			h.evidence.Traffic.Earlier = h.older.Plus(h.newer)
		}
	}
	h.watched = watched
}

// worthTelling is false for most revisions in their soak: nodes speak of those only if something is amiss.
func (h *holding) worthTelling() bool {
	e := &h.evidence
	return h.watched != nil && (!h.watched.soaking || e.Refusal != "" || e.Traffic.New.Blemished() || e.Paired.New.Requests > 0)
}

// serve counts the requests that have come since it was last called.
func (n *node) serve() {
	others := gate.Counts{Requests: uint64(bystanderRate * (n.now - n.servedTill).Seconds())}
	for i := range n.holdings {
		h := &n.holdings[i]
		for at := n.servedTill; at < n.now; {
			failing, till := h.serving.tenant.origin(n.number, at)
			till = min(till, n.now)
			if onset := h.since + h.serving.onset; at < onset {
				till = min(till, onset)
			}
			n.visit(h, at, till, failing)
			at = till
		}
		if d, _ := n.division(h.serving); h.showing(n.now) == harmsOthers && !d.Withhold {
			others.Errors = others.Requests / 2
		}
	}
	n.bystanders, n.servedTill = n.bystanders.Plus(others), n.now
}

// visit serves a stretch of one tenant's traffic, during which nothing changes.
func (n *node) visit(h *holding, from, till time.Duration, failing float64) {
	r, t := h.serving, h.serving.tenant
	requests := n.arrivals(t.rate * (till - from).Seconds())
	if t.rationed && n.ring == canary {
		requests = min(requests, t.ration)
		t.ration -= requests
	}
	if requests == 0 {
		return
	}
	var toOld uint64
	d, divided := n.division(r)
	switch {
	case r != h.watched, divided && d.Withhold:
		toOld = requests
	case divided:
		turn := &h.turns[n.IntN(len(h.turns))]
		toOld = (requests + *turn%2) / 2
		*turn += requests
	}
	shows := h.showing(from)
	served := gate.Traffic{New: n.answers(requests-toOld, shows, failing), Old: n.answers(toOld, harmless, failing)}
	if shows != harmless && served.New.Blemished() && !r.hasShown {
		r.shown, r.hasShown = from, true
	}
	h.evidence.Traffic = h.evidence.Traffic.Plus(served)
	if divided && !d.Withhold {
		h.evidence.Paired = h.evidence.Paired.Plus(served)
	}
	if r == t.complete {
		if h.newer = h.newer.Plus(served.New).Plus(served.Old); h.newer.Requests >= pastRequests {
			h.older, h.newer = h.newer, gate.Counts{}
		}
	}
}

func (d dice) answers(requests uint64, shows flaw, failing float64) gate.Counts {
	c, wait := gate.Counts{Requests: requests}, 0
	if requests == 0 {
		return c
	}
	switch shows {
	case failsAll:
		failing = 1
	case failsHalf:
		failing = (1 + failing) / 2
	case losesRoutes:
		c.Misses, failing = requests, 0
	case crawls:
		wait = gate.WaitBuckets - 1
	}
	c.Errors, c.Waits[wait] = d.some(requests, failing), requests
	return c
}
