package proxy

import (
	"math"
	"time"

	"lintel/cache/store"
)

const (
	// stagedGrace is how long a revision that was loaded ahead of its swap may wait for it. To release one
	// too early only costs a second load.
	stagedGrace = 2 * time.Minute
	// sweepLimit is how many slots the sweep after a swap looks at, so that a change costs the same
	// however many are loaded. What it misses serves nobody, and goes with the next round of tidying.
	sweepLimit = 512
	everySlot  = math.MaxInt
)

// Sweep follows a swap. It releases revisions that are no longer live, each after its last request.
func (s *Server) Sweep() { s.revisions.sweep(time.Now(), sweepLimit) }

// Hold names all the revisions that must not be unloaded for lack of room or use. It loads none.
func (s *Server) Hold(held map[store.Location]bool) {
	t := &s.revisions
	t.mu.Lock()
	before := t.held
	t.held = held
	t.mu.Unlock()
	for l := range before {
		if !held[l] {
			t.sweepOne(l)
		}
	}
	// Those that are held no longer may have been over the budget.
	t.edit(func(gone *leavers) { t.trim(len(before)*(maxUses+1), gone) })
}

// stage spares a held slot from sweeps until it has been live, or its grace is over.
func (t *table) stage(s *slot, now time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.slots[s.location] == nil { // a sweep dropped it during its rehearsal
		t.insert(s)
	}
	if !t.isLive(s) {
		t.slots[s.location].stagedUntil.Store(now.Add(stagedGrace).UnixNano())
	}
}

func (t *table) isLive(s *slot) bool {
	live, ok := t.cache.Find(s.revision.tenant)
	return ok && live.Location == s.location
}

// wanted reports whether a loaded slot is live, may be about to be, or shares the requests of one that is.
func (t *table) wanted(s *slot, now time.Time) bool {
	until := s.stagedUntil.Load()
	if t.isLive(s) {
		s.stagedUntil.CompareAndSwap(until, 0)
		return true
	}
	return now.UnixNano() < until || t.divider.needs(s.location)
}

func (t *table) sweep(now time.Time, limit int) {
	for _, s := range t.loadedSlots(limit) {
		t.dropUnlessWantedAt(s, now)
	}
}

func (t *table) sweepOne(l store.Location) {
	if s := t.find(l); s != nil {
		t.dropUnlessWanted(s)
	}
}

// sweepOnly is sweep for a few revisions.
func (t *table) sweepOnly(locations map[store.Location]bool) {
	for l := range locations {
		t.sweepOne(l)
	}
}

func (t *table) dropUnlessWanted(s *slot) { t.dropUnlessWantedAt(s, time.Now()) }

// dropUnlessWantedAt decides again under the lock, so that it cannot undo a stage.
func (t *table) dropUnlessWantedAt(s *slot, now time.Time) {
	if t.wanted(s, now) {
		return
	}
	t.edit(func(gone *leavers) {
		if !t.wanted(s, now) {
			t.remove(s, gone)
		}
	})
}
