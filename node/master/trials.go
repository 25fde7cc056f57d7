package master

import (
	"sync"

	"lintel/cache/store"
	"lintel/cache/tenant"
	"lintel/node/rundir"
	"lintel/node/shield"
)

const (
	// heldSample is how many trials of one batch are held. The rest are loaded once and released.
	heldSample = 256
	// maxHeld bounds the held trials of a node. Samples of big sets may take half, which leaves
	// room for the single changes that come during an import.
	maxHeld = 4096
	// maxSuspects bounds the trials that one Death names.
	maxSuspects = maxHeld
	// maxUnheld bounds the other trials in a trialSet. The shield's journal has them all.
	maxUnheld = 2 * maxSuspects
)

// trialSet is the live revisions that are under a rollout, or a sample if they are many. It is safe for concurrent use.
type trialSet struct {
	mu         sync.Mutex
	held, rest map[string]trialEntry // by tenant
}

type trialEntry struct {
	revision uint64
	location store.Location
}

func newTrialSet() *trialSet {
	return &trialSet{held: map[string]trialEntry{}, rest: map[string]trialEntry{}}
}

func (t *trialSet) has(trial Trial) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.hasLocked(trial)
}

func (t *trialSet) hasLocked(trial Trial) bool {
	return t.held[trial.Tenant].revision == trial.Revision || t.rest[trial.Tenant].revision == trial.Revision
}

// room says how many of a set of new trials may be held.
func (t *trialSet) room(set int) int {
	t.mu.Lock()
	defer t.mu.Unlock()
	limit := maxHeld
	if set > heldSample {
		limit /= 2
	}
	return max(0, min(heldSample, limit-len(t.held)))
}

// update begins and ends trials as steps say, and reports whether it ended one that was held.
func (t *trialSet) update(steps []*step) (undo func(), released bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	var changed []string
	before := newTrialSet()
	for _, s := range steps {
		if s.onTrial() && !s.hold && t.hasLocked(Trial{s.Tenant, s.Revision}) {
			continue
		}
		changed = append(changed, s.Tenant)
		t.moveTo(before, s.Tenant)
		switch entry := (trialEntry{s.Revision, s.location}); {
		case s.hold && len(t.held) < maxHeld:
			t.held[s.Tenant] = entry
		case s.onTrial() && len(t.rest) < maxUnheld:
			t.rest[s.Tenant] = entry
		}
	}
	return func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		for _, tenant := range changed {
			before.moveTo(t, tenant)
		}
	}, len(before.held) > 0
}

// moveTo gives other what t has of a tenant, which may be nothing.
func (t *trialSet) moveTo(other *trialSet, tenant string) {
	move := func(from, to map[string]trialEntry) {
		delete(to, tenant)
		if entry, ok := from[tenant]; ok {
			to[tenant] = entry
			delete(from, tenant)
		}
	}
	move(t.held, other.held)
	move(t.rest, other.rest)
}

// list returns up to maxSuspects of the wanted trials, the held ones first.
func (t *trialSet) list(wanted func(Trial) bool) (trials []Trial) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, entries := range []map[string]trialEntry{t.held, t.rest} {
		for tenant, entry := range entries {
			if len(trials) == maxSuspects {
				return trials
			}
			if trial := (Trial{tenant, entry.revision}); wanted(trial) {
				trials = append(trials, trial)
			}
		}
	}
	return trials
}

// isOnTrial also knows the trials that the trialSet has no room for.
func (m *master) isOnTrial(t Trial) bool {
	if m.trials.has(t) {
		return true
	}
	m.defence.mu.Lock()
	defer m.defence.mu.Unlock()
	live := m.defence.journal.Page(t.Tenant).Live
	return live.Revision == t.Revision && live.Standing == shield.Trial
}

// heldBy returns the revisions that a worker must keep loaded.
func (m *master) heldBy(seat rundir.Seat) (locations []store.Location) {
	if seat.Role == rundir.Quarantine {
		return m.defence.heldIn(seat.Index)
	}
	shards := m.shards.With(m.defence.overrides)
	m.trials.mu.Lock()
	defer m.trials.mu.Unlock()
	for tenant, entry := range m.trials.held {
		if shards.Has(store.KeyOf(tenant), seat.Index) {
			locations = append(locations, entry.location)
		}
	}
	return locations
}

// suspects returns the trials that may have killed the child in a seat. Those that a worker
// did not hold count too, since any request may have made it load them.
func (m *master) suspects(seat rundir.Seat) []Trial {
	return m.trials.list(func(t Trial) bool {
		if seat.Role == rundir.Quarantine {
			at, ok := m.defence.overrides.Seat(store.KeyOf(t.Tenant))
			return ok && at == seat.Index
		}
		return seat.Role != rundir.Worker || tenant.IsShared(t.Tenant) || m.shards.Has(store.KeyOf(t.Tenant), seat.Index)
	})
}
