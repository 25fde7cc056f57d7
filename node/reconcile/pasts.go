package reconcile

import (
	"maps"
	"time"

	"lintel/pipeline/gate"
)

// A tenant's past is its last pastRequests requests or a little more, if it has
// had any within pastLifetime. Up to maxPasts tenants have one.
const (
	pastRequests = 100
	pastLifetime = 10 * time.Minute
	maxPasts     = 100_000
)

// pasts is a little of every tenant's traffic, to compare a future change with.
type pasts struct {
	byTenant map[string]past
	swept    time.Time
}

// past is one revision's recent traffic, in two parts so that the older can be dropped.
type past struct {
	revision     uint64
	older, newer gate.Counts
	seen         time.Time
}

func (ps *pasts) of(tenant string, revision uint64) gate.Counts {
	if p := ps.byTenant[tenant]; p.revision == revision {
		return p.older.Plus(p.newer)
	}
	return gate.Counts{}
}

func (ps *pasts) add(tenant string, revision uint64, counts gate.Counts, now time.Time) {
	p, known := ps.byTenant[tenant]
	if !known && len(ps.byTenant) >= maxPasts {
		return
	}
	if p.revision != revision {
		p = past{revision: revision}
	}
	if p.newer, p.seen = p.newer.Plus(counts), now; p.newer.Requests >= pastRequests {
		p.older, p.newer = p.newer, gate.Counts{}
	}
	ps.byTenant[tenant] = p
}

func (ps *pasts) expire(now time.Time) {
	if now.Sub(ps.swept) > pastLifetime/10 {
		ps.swept = now
		maps.DeleteFunc(ps.byTenant, func(_ string, p past) bool { return now.Sub(p.seen) > pastLifetime })
	}
}
