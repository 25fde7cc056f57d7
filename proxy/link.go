package proxy

import (
	"sync"
	"sync/atomic"

	"lintel/cache/store"
)

// link is one revision of a tenant, compiled with one revision of its profile. It is in the table for
// as long as both are, and is held and released as a slot is.
type link struct {
	own, profile *slot
	holders      atomic.Int64

	loading  sync.Once
	revision *revision // nil if err is not
	err      error

	// Guarded by the table's lock.
	cost int64 // which own is charged with
}

// holdLink returns the link of two slots that the caller holds, compiled. The caller releases it.
func (t *table) holdLink(own, profile *slot, compile func(own, profile *slot) (*revision, error)) (*link, error) {
	k := t.reserveLink(own, profile)
	k.loading.Do(func() {
		// A failure is kept, since the same two would fail again.
		if k.revision, k.err = compile(own, profile); k.err == nil {
			t.edit(func(gone *leavers) {
				if own.links[profile] == k {
					k.cost = k.revision.cost
					t.reprice(own, k.cost)
					t.trim(trimLimit, gone)
				}
			})
		}
	})
	if k.err != nil {
		k.release()
		return nil, k.err
	}
	return k, nil
}

func (t *table) reserveLink(own, profile *slot) (k *link) {
	t.mu.RLock()
	if k = own.links[profile]; k != nil {
		k.holders.Add(1)
	}
	t.mu.RUnlock()
	if k != nil {
		return k
	}

	t.mu.Lock()
	defer t.mu.Unlock()
	if k = own.links[profile]; k == nil {
		k = &link{own: own, profile: profile}
		if t.has(own) && t.has(profile) { // otherwise it serves this request alone
			k.holders.Add(1)
			own.addLink(profile, k)
			profile.addLink(own, k)
		}
	}
	k.holders.Add(1)
	return k
}

func (s *slot) addLink(other *slot, k *link) {
	if s.links == nil {
		s.links = map[*slot]*link{}
	}
	s.links[other] = k
}

// unlink needs the lock.
func (t *table) unlink(k *link, gone *leavers) {
	delete(k.own.links, k.profile)
	delete(k.profile.links, k.own)
	t.reprice(k.own, -k.cost)
	gone.links = append(gone.links, k)
}

func (k *link) release() {
	if k.holders.Add(-1) == 0 && k.revision != nil {
		k.revision.release()
	}
}

// abandon holds the slot at l and its links for ever, and reports whether there is one.
func (t *table) abandon(l store.Location) bool {
	t.mu.RLock()
	defer t.mu.RUnlock()
	s := t.slots[l]
	if s == nil {
		return false
	}
	s.holders.Add(1)
	for _, k := range s.links {
		k.holders.Add(1)
	}
	return true
}
