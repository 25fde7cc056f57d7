package proxy

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"lintel/cache/store"
)

// stagedGrace is how long a revision that was loaded ahead of its swap may wait for it. To release one
// too early only costs a second load.
const stagedGrace = 2 * time.Minute

// table is a worker's loaded revisions. It does not know which are live: the cache does, and every
// request asks it.
type table struct {
	cache   *store.Reader
	compile func(l store.Location, flat []byte) (*revision, error)
	divider divider

	mu    sync.RWMutex
	slots map[store.Location]*slot
}

// slot is a revision's place in the table. The table and each request hold it, and the last to let go
// releases the revision.
type slot struct {
	location store.Location
	holders  atomic.Int64

	loading  sync.Once
	loaded   atomic.Bool // entry and revision are set
	entry    *store.Entry
	revision *revision
	err      error

	stagedUntil atomic.Pointer[time.Time] // nil unless it awaits its swap

	listing sync.Once
	hosts   map[string]bool // a wildcard is there without its "*"
}

// holdLive is hold for a request, which has just seen that l is live.
func (t *table) holdLive(l store.Location) (*slot, error) {
	s, isNew := t.reserve(l)
	if err := t.await(s); err != nil {
		return nil, err
	}
	if s.stagedUntil.Load() != nil {
		s.stagedUntil.Store(nil)
	}
	if isNew {
		// A swap and its sweep may both have passed since the request looked.
		t.dropUnlessWanted(s, time.Now())
	}
	return s, nil
}

// hold returns the slot of the revision at l, loaded. The caller releases it.
func (t *table) hold(l store.Location) (*slot, error) {
	s, _ := t.reserve(l)
	if err := t.await(s); err != nil {
		return nil, err
	}
	return s, nil
}

func (t *table) reserve(l store.Location) (s *slot, isNew bool) {
	t.mu.RLock()
	if s = t.slots[l]; s != nil {
		s.holders.Add(1)
	}
	t.mu.RUnlock()
	if s != nil {
		return s, false
	}

	t.mu.Lock()
	defer t.mu.Unlock()
	if s = t.slots[l]; s == nil {
		s, isNew = &slot{location: l}, true
		s.holders.Add(1)
		t.slots[l] = s
	}
	s.holders.Add(1)
	return s, isNew
}

// await loads a reserved slot, or waits for whoever is loading it. Other tenants do not wait. A slot
// that fails is given up, so that the next request tries again.
func (t *table) await(s *slot) error {
	s.loading.Do(func() { s.err = t.load(s) })
	if s.err != nil {
		t.drop(s)
		s.release()
	}
	return s.err
}

func (t *table) load(s *slot) error {
	entry, err := t.cache.Open(s.location)
	if err != nil {
		return fmt.Errorf("opening a revision: %w", err)
	}
	if s.revision, err = t.compile(s.location, entry.Bytes()); err != nil {
		entry.Release()
		return err
	}
	s.entry = entry
	s.loaded.Store(true)
	return nil
}

func (s *slot) release() {
	if s.holders.Add(-1) == 0 && s.loaded.Load() {
		s.revision.release()
		s.entry.Release()
	}
}

// stage spares a held slot from sweeps until it has been live, or its grace is over.
func (t *table) stage(s *slot, now time.Time) {
	until := now.Add(stagedGrace)
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.slots[s.location] == nil { // a sweep dropped it during its rehearsal
		s.holders.Add(1)
		t.slots[s.location] = s
	}
	if !t.isLive(s) {
		t.slots[s.location].stagedUntil.Store(&until)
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
		s.stagedUntil.CompareAndSwap(until, nil)
		return true
	}
	return until != nil && now.Before(*until) || t.divider.needs(s.location)
}

// sweep looks at every slot, but copies only those that it drops.
func (t *table) sweep(now time.Time) {
	var unwanted []*slot
	t.mu.RLock()
	for _, s := range t.slots {
		if s.loaded.Load() && !t.wanted(s, now) {
			unwanted = append(unwanted, s)
		}
	}
	t.mu.RUnlock()
	for _, s := range unwanted {
		t.dropUnlessWanted(s, now)
	}
}

// sweepOnly is sweep for a few revisions.
func (t *table) sweepOnly(locations map[store.Location]bool) {
	for l := range locations {
		t.mu.RLock()
		s := t.slots[l]
		t.mu.RUnlock()
		if s != nil && s.loaded.Load() {
			t.dropUnlessWanted(s, time.Now())
		}
	}
}

// dropUnlessWanted decides under the lock, so that it cannot undo a stage.
func (t *table) dropUnlessWanted(s *slot, now time.Time) {
	t.mu.Lock()
	removed := !t.wanted(s, now) && t.remove(s)
	t.mu.Unlock()
	if removed {
		s.release()
	}
}

func (t *table) drop(s *slot) {
	t.mu.Lock()
	removed := t.remove(s)
	t.mu.Unlock()
	if removed {
		s.release()
	}
}

func (t *table) remove(s *slot) bool {
	if t.slots[s.location] != s {
		return false
	}
	delete(t.slots, s.location)
	return true
}

func (t *table) clear() {
	t.mu.Lock()
	slots := t.slots
	t.slots = map[store.Location]*slot{}
	t.mu.Unlock()
	for _, s := range slots {
		s.release()
	}
}

func (t *table) names() []string {
	t.mu.RLock()
	names := make([]string, 0, len(t.slots))
	for _, s := range t.slots {
		if s.loaded.Load() {
			names = append(names, s.revision.tenant)
		}
	}
	t.mu.RUnlock()
	slices.Sort(names)
	return slices.Compact(names)
}
