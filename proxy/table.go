package proxy

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"lintel/cache/store"
)

// table is a worker's loaded revisions. It does not know which are live: the cache does, and every
// request asks it.
type table struct {
	cache   *store.Reader
	compile func(l store.Location, flat []byte) (*revision, error)
	divider divider
	age     atomic.Uint32 // in rounds of tidying
	turns   atomic.Uint64 // how many slots have come and gone

	mu     sync.RWMutex
	slots  map[store.Location]*slot
	held   map[store.Location]bool // trials and suspects
	budget budget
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

	stagedUntil atomic.Int64 // in Unix nanoseconds; 0 unless it awaits its swap
	usage
	// links are by their other part: a tenant's by profile, and a profile's by tenant. The table's lock guards them.
	links map[*slot]*link

	listing sync.Once
	hosts   map[string]bool // a wildcard is there without its "*"
}

// holdLive is hold for a request, which has just seen that l is live.
func (t *table) holdLive(l store.Location) (*slot, error) {
	s, isNew := t.reserve(l)
	if err := t.await(s); err != nil {
		return nil, err
	}
	if s.stagedUntil.Load() != 0 {
		s.stagedUntil.Store(0)
	}
	if isNew {
		// A swap and its sweep may both have passed since the request looked.
		t.dropUnlessWanted(s)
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
		t.insert(s)
	}
	s.holders.Add(1)
	return s, isNew
}

// await loads a reserved slot, or waits for whoever is loading it. Other tenants do not wait. A slot
// that fails is given up, so that the next request tries again.
func (t *table) await(s *slot) error {
	s.loading.Do(func() { s.err = t.load(s) })
	if s.err != nil {
		t.edit(func(gone *leavers) { t.remove(s, gone) })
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
	t.charge(s, s.revision.cost)
	return nil
}

func (s *slot) release() {
	if s.holders.Add(-1) == 0 && s.loaded.Load() {
		s.revision.release()
		s.entry.Release()
	}
}

// leavers are what has been taken out of the table, and is still to be released.
type leavers struct {
	slots []*slot
	links []*link
}

// edit runs change under the lock, and releases what it has removed outside of it.
func (t *table) edit(change func(gone *leavers)) {
	var gone leavers
	t.mu.Lock()
	change(&gone)
	t.mu.Unlock()
	for _, k := range gone.links {
		k.release()
	}
	for _, s := range gone.slots {
		s.release()
	}
}

// insert needs the lock.
func (t *table) insert(s *slot) {
	s.holders.Add(1)
	s.usedAt.Store(t.age.Load())
	t.slots[s.location] = s
	t.budget.newcomers.push(s)
	t.turns.Add(1)
}

// has needs the lock.
func (t *table) has(s *slot) bool { return t.slots[s.location] == s }

// remove takes the slot's links with it. It needs the lock.
func (t *table) remove(s *slot, gone *leavers) {
	if !t.has(s) {
		return
	}
	for _, k := range s.links {
		t.unlink(k, gone)
	}
	delete(t.slots, s.location)
	s.queue.remove(s)
	gone.slots = append(gone.slots, s)
	t.turns.Add(1)
}

func (t *table) clear() {
	t.edit(func(gone *leavers) {
		for _, s := range t.slots {
			t.remove(s, gone)
		}
	})
}

// loadedSlots returns up to limit of them, which are not held.
func (t *table) loadedSlots(limit int) []*slot {
	t.mu.RLock()
	defer t.mu.RUnlock()
	slots := make([]*slot, 0, min(limit, len(t.slots)))
	for _, s := range t.slots {
		if len(slots) == limit {
			break
		}
		if s.loaded.Load() {
			slots = append(slots, s)
		}
	}
	return slots
}

// find returns the loaded slot at l without holding it, or nil.
func (t *table) find(l store.Location) *slot {
	t.mu.RLock()
	defer t.mu.RUnlock()
	if s := t.slots[l]; s != nil && s.loaded.Load() {
		return s
	}
	return nil
}

// names leaves out shared things and signposts.
func (t *table) names() (names []string) {
	for _, s := range t.loadedSlots(everySlot) {
		if !s.revision.shared && s.revision.signpost == nil {
			names = append(names, s.revision.tenant)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
