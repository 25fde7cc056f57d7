package limit

import (
	"sync/atomic"
	"time"
)

const (
	bucketSlots = 16
	// claimLapse is how long a process has to write its key into a slot that it has claimed.
	claimLapse = int64(time.Second)
	// maxRaces bounds how often one call starts again because others were quicker.
	maxRaces = 64
)

type bucket [bucketSlots]slot

// slot is one rate's debt. It is free for another key once that has been paid off.
type slot struct {
	key atomic.Uint64
	// paid is when, in Unix nanoseconds. While the key is being written, it is minus the time of the claim.
	paid atomic.Int64
}

// Rate lets one through for each Interval, and up to Burst at once.
type Rate struct {
	Interval time.Duration
	Burst    int64
}

// Spend takes one from a rate. If that is Over, it takes nothing, and says when there will be one.
func (t *Table) Spend(k Key, r Rate) (Verdict, time.Duration) {
	b := &t.shared.tenantRates[k.place%tenantBuckets]
	if k.client {
		b = &t.shared.clientRates[k.place%clientBuckets]
	}
	interval := int64(r.Interval)
	credit := interval * r.Burst
	for range maxRaces {
		s, paid := b.find(k.id)
		now := t.now() // after the load, so that it is no older than whatever is in paid
		if s == nil {
			if !b.claim(k.id, now) {
				return Full, 0
			}
			continue
		}
		// More than the credit is owed only if the rate has changed, or the clock has been set back.
		owed := min(max(paid-now, 0), credit)
		if wait := owed + interval - credit; wait > 0 {
			if paid > now+credit {
				s.paid.CompareAndSwap(paid, now+credit)
			}
			return Over, time.Duration(wait)
		}
		if s.paid.CompareAndSwap(paid, now+owed+interval) {
			return Within, 0
		}
	}
	return Over, r.Interval
}

// find reads paid before the key, so a swap of paid fails if the slot has changed hands since. If two
// processes have each claimed a slot for the key, both find the first from then on.
func (b *bucket) find(key uint64) (*slot, int64) {
	for i := range b {
		if paid := b[i].paid.Load(); paid > 0 && b[i].key.Load() == key {
			return &b[i], paid
		}
	}
	return nil, 0
}

// claim reports false if every slot is in use. Otherwise it is worth looking again.
func (b *bucket) claim(key uint64, now int64) bool {
	for i := range b {
		s := &b[i]
		if paid := s.paid.Load(); paid <= now && -paid < now-claimLapse {
			if s.paid.CompareAndSwap(paid, -now) {
				s.key.Store(key)
				s.paid.CompareAndSwap(-now, now)
			}
			return true
		}
	}
	return false
}

// Owes reports whether a client's rate has a debt that is not yet paid off.
func (t *Table) Owes(k Key) bool {
	_, paid := t.shared.clientRates[k.place%clientBuckets].find(k.id)
	return paid > t.now()
}
