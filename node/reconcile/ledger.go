package reconcile

import (
	"fmt"
	"maps"
	"time"

	"lintel/node/master"
	"lintel/pipeline"
	"lintel/pipeline/gate"
	"lintel/proxy"
	"lintel/raftfsm"
)

const (
	// A tenant's past is its last pastRequests requests or a little more, if it
	// has had any within pastLifetime. Up to maxPasts tenants have one.
	pastRequests = 100
	pastLifetime = 10 * time.Minute
	maxPasts     = 100_000
	// maxWatched bounds the members whose traffic a node reports on. Refusals and
	// deaths are reported for all.
	maxWatched = 10_000
)

// ledger is what this node has seen of the tenants that are on their way, and a
// little of every tenant's past, to compare a future change with.
type ledger struct {
	members map[string]*pipeline.Evidence
	pasts   map[string]past
	swept   time.Time
}

// past is one revision's recent traffic, in two parts so that the older can be dropped.
type past struct {
	revision     uint64
	older, newer gate.Counts
	seen         time.Time
}

func newLedger() ledger {
	return ledger{members: map[string]*pipeline.Evidence{}, pasts: map[string]past{}}
}

// member returns the evidence about a tenant that has a pending revision.
func (l *ledger) member(tenant raftfsm.Tenant) *pipeline.Evidence {
	e := l.members[tenant.Name]
	if e == nil || e.Rollout != tenant.Rollout {
		e = &pipeline.Evidence{Rollout: tenant.Rollout, Tenant: tenant.Name}
		if p := l.pasts[tenant.Name]; p.revision == tenant.Complete {
			e.Traffic.Earlier = p.older.Plus(p.newer)
		}
		l.members[tenant.Name] = e
	}
	return e
}

func (l *ledger) refuse(v raftfsm.View, r master.Refusal) {
	if tenant := v.Tenant(r.Tenant); tenant.Pending == r.Revision {
		l.member(tenant).Refusal = r.Reason
	}
}

func (l *ledger) record(v raftfsm.View, seen master.Observation, now time.Time) {
	_, busy := v.OldestRunning()
	for _, tally := range seen.Tallies {
		tenant := raftfsm.Tenant{Name: tally.Tenant}
		if busy {
			tenant = v.Tenant(tally.Tenant)
		}
		l.count(tenant, tally, now)
	}
	for _, death := range seen.Deaths {
		for _, trial := range death.Trials {
			if tenant := v.Tenant(trial.Tenant); tenant.Pending == trial.Revision {
				e := l.member(tenant)
				e.Deaths++
				e.Death = fmt.Sprintf("%s %d (%s)", death.Role, death.Index, death.Cause)
			}
		}
	}
	if now.Sub(l.swept) > pastLifetime/10 {
		l.swept = now
		maps.DeleteFunc(l.pasts, func(_ string, p past) bool { return now.Sub(p.seen) > pastLifetime })
	}
}

func (l *ledger) count(tenant raftfsm.Tenant, tally proxy.Tally, now time.Time) {
	counts := gate.Counts{Requests: tally.Requests, Errors: tally.Errors}
	if tenant.Pending != 0 && (len(l.members) < maxWatched || l.members[tenant.Name] != nil) {
		switch traffic := &l.member(tenant).Traffic; tally.Revision {
		case tenant.Pending:
			traffic.New = traffic.New.Plus(counts)
			return // a revision that may be rolled back must not take the old one's past
		case tenant.Complete:
			traffic.Old = traffic.Old.Plus(counts)
		}
	}
	l.remember(tenant.Name, tally.Revision, counts, now)
}

func (l *ledger) remember(tenant string, revision uint64, counts gate.Counts, now time.Time) {
	p, known := l.pasts[tenant]
	if !known && len(l.pasts) >= maxPasts {
		return
	}
	if p.revision != revision {
		p = past{revision: revision}
	}
	if p.newer, p.seen = p.newer.Plus(counts), now; p.newer.Requests >= pastRequests {
		p.older, p.newer = p.newer, gate.Counts{}
	}
	l.pasts[tenant] = p
}

// current returns the evidence about live members, and forgets the rest.
func (l *ledger) current(v raftfsm.View) []pipeline.Evidence {
	var current []pipeline.Evidence
	for name, e := range l.members {
		if v.IsLive(e.Rollout, name) {
			current = append(current, *e)
			continue
		}
		delete(l.members, name)
		// What a revision served on trial is its past, now that it is complete.
		if tenant := v.Tenant(name); v.Revision(name, tenant.Complete).Rollout == e.Rollout {
			l.remember(name, tenant.Complete, e.Traffic.New, time.Now())
		}
	}
	return current
}
