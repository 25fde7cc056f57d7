package reconcile

import (
	"fmt"
	"time"

	"lintel/node/master"
	"lintel/pipeline"
	"lintel/pipeline/gate"
	"lintel/pipeline/ring"
	"lintel/proxy"
	"lintel/raftfsm"
)

const (
	// maxWatched bounds the revisions whose traffic a node reports on. Refusals and
	// deaths are reported for all.
	maxWatched = 10_000
	// deathNews is how long ago a death that has just been observed may have been.
	deathNews = rolloutInterval
)

// ledger is what this node has seen of the revisions that are on their way or in their soak.
type ledger struct {
	members    map[master.Trial]*member
	pasts      pasts
	bystanders gate.Counts
}

type member struct {
	pipeline.Evidence
	old       uint64 // the revision that it is compared with
	lastDeath time.Time
}

func newLedger() ledger {
	return ledger{members: map[master.Trial]*member{}, pasts: pasts{byTenant: map[string]past{}}}
}

// member returns the evidence about a revision, or nil if that is no longer live.
func (l *ledger) member(v raftfsm.View, tenant string, revision uint64) *member {
	key := master.Trial{Tenant: tenant, Revision: revision}
	if m := l.members[key]; m != nil || !v.IsLive(tenant, revision) {
		return m
	}
	old, id := v.Before(tenant, revision), v.Revision(tenant, revision).Rollout
	rollout, _ := v.Rollout(id)
	m := &member{old: old.Number, Evidence: pipeline.Evidence{
		Rollout: id, Tenant: tenant, Revision: revision, Comparable: old.Exists() && !rollout.ExpectErrors,
	}}
	m.Traffic.Earlier = l.pasts.of(tenant, old.Number)
	if earlier := l.members[master.Trial{Tenant: tenant, Revision: old.Number}]; earlier != nil && m.Traffic.Earlier.Requests == 0 {
		m.Traffic.Earlier = earlier.Traffic.New
	}
	l.members[key] = m
	return m
}

func (l *ledger) refuse(v raftfsm.View, r master.Refusal) {
	if v.Tenant(r.Tenant).Pending == r.Revision {
		l.member(v, r.Tenant, r.Revision).Refusal = r.Reason
	}
}

func (l *ledger) record(v raftfsm.View, seen master.Observation, self ring.Ring, now time.Time) {
	_, busy := v.OldestRunning()
	busy = busy || v.AnySoaking()
	quarantined := make(map[string]bool, len(seen.Cases))
	for _, c := range seen.Cases {
		quarantined[c.Tenant] = true
	}
	for _, tally := range seen.Tallies {
		counts := gate.Counts{Requests: tally.Requests, Errors: tally.Errors, Misses: tally.Misses, Waits: tally.Waits}
		if !busy || !l.count(v, tally, counts, self) {
			l.pasts.add(tally.Tenant, tally.Revision, counts, now)
			// A shared thing's users have counted these, and what befalls a tenant in quarantine is no change's doing.
			if !raftfsm.IsShared(tally.Tenant) && !quarantined[tally.Tenant] {
				l.bystanders = l.bystanders.Plus(gate.Counts{Requests: tally.Requests, Errors: tally.Faults})
			}
		}
	}
	l.pasts.expire(now)
	l.recordDeaths(v, seen.Deaths, now)
	l.recordStanding(v, seen)
}

// count credits a tally to the revisions that it bears on. It reports whether
// the tally is a trial's or a comparison's, and so not the tenant's usual traffic.
func (l *ledger) count(v raftfsm.View, tally proxy.Tally, counts gate.Counts, self ring.Ring) bool {
	tenant := v.Tenant(tally.Tenant)
	served := tenant.Complete
	if tenant.Pending != 0 {
		if rollout, _ := v.Rollout(tenant.Rollout); self <= rollout.Reached {
			served = tenant.Pending
		}
	}
	for _, revision := range []uint64{tenant.Pending, tenant.Complete} {
		_, watched := l.members[master.Trial{Tenant: tenant.Name, Revision: revision}]
		if !watched && (len(l.members) >= maxWatched || !isJudged(v, tenant.Name, revision)) {
			continue
		}
		m := l.member(v, tenant.Name, revision)
		var traffic gate.Traffic
		switch tally.Revision {
		case m.Revision:
			traffic.New = counts
		case m.old:
			traffic.Old = counts
		}
		if m.Traffic = m.Traffic.Plus(traffic); tally.Paired && revision == served {
			m.Paired = m.Paired.Plus(traffic)
		}
	}
	return tally.Revision != tenant.Complete
}

// isJudged reports whether a live revision is on its way, or in its soak.
func isJudged(v raftfsm.View, tenant string, number uint64) bool {
	revision := v.Revision(tenant, number)
	if revision.State != raftfsm.Complete {
		return revision.State == raftfsm.Pending
	}
	rollout, _ := v.Rollout(revision.Rollout)
	return rollout.Soaking
}

// recordDeaths counts processes that are killed together as one death: only one
// that was started after the last shows that it has come back.
func (l *ledger) recordDeaths(v raftfsm.View, deaths []master.Death, now time.Time) {
	for _, death := range deaths {
		for _, trial := range death.Trials {
			if m := l.member(v, trial.Tenant, trial.Revision); m != nil && (m.Deaths == 0 || death.Started.After(m.lastDeath)) {
				m.Deaths++
				m.Death, m.lastDeath = fmt.Sprintf("%s %d (%s)", death.Role, death.Index, death.Cause), now.Add(-deathNews)
			}
		}
	}
}

// recordStanding takes over the lists that the master gives whole each time.
func (l *ledger) recordStanding(v raftfsm.View, seen master.Observation) {
	for _, m := range l.members {
		m.Unsure, m.Unreachable, m.WasReachable = false, "", false
	}
	for _, veto := range seen.Vetoes {
		if m := l.member(v, veto.Tenant, veto.Revision); m != nil {
			m.Refusal, m.Vetoed = veto.Reason, true
		}
	}
	for _, suspect := range seen.Suspects {
		if m := l.member(v, suspect.Tenant, suspect.Revision); m != nil {
			m.Unsure = true
		}
	}
	for _, reach := range seen.Reaches {
		if m := l.member(v, reach.Tenant, reach.Revision); m != nil {
			m.Unsure, m.Unreachable, m.WasReachable = m.Unsure || reach.Pending, reach.Unreachable, reach.WasReachable
		}
	}
}

// current returns the evidence that the leader can use, and forgets what it never will.
func (l *ledger) current(v raftfsm.View) (current []pipeline.Evidence) {
	for key, m := range l.members {
		troubled := m.Refusal != "" || m.Unsure
		telling := m.Comparable && (m.Traffic.New.Blemished() || m.Paired.New.Requests > 0)
		switch tenant := v.Tenant(key.Tenant); {
		case m.Evidence == pipeline.Evidence{Rollout: m.Rollout, Tenant: m.Tenant, Revision: m.Revision}:
			delete(l.members, key) // a new tenant whose origins were tried, and no more
			continue
		case key.Revision == tenant.Pending:
		case key.Revision != tenant.Complete, !troubled && !isJudged(v, key.Tenant, key.Revision):
			delete(l.members, key)
			continue
		case !troubled && !telling:
			continue // a soak is long, and most have nothing to tell
		}
		current = append(current, m.Evidence)
	}
	return current
}
