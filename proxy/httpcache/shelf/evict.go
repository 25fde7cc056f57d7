package shelf

import (
	"cmp"
	"container/heap"
	"slices"
	"time"
)

// Eviction starts when less than a sixteenth of the limit is free, and ends when an eighth is.
const (
	highWater = 16
	lowWater  = 8

	evictionTerm = time.Second
)

func (l load) less(fraction int64) load {
	return load{l.bytes - l.bytes/fraction, l.files - l.files/fraction}
}

func (s *Shelf) evictSoon(t *table, now time.Time) {
	s.evicting.start(&s.closed, func() bool { return lease(&t.evictionLease, now, evictionTerm, evictionTerm) }, func() {
		defer t.evictionLease.Store(0)
		s.evict(t)
	})
}

// evict takes files from whoever holds most, least recently used first.
func (s *Shelf) evict(t *table) {
	limit, err := s.limit(t)
	if err != nil {
		return
	}
	goal := limit.less(lowWater)
	goal.bytes = max(0, min(goal.bytes, limit.bytes-t.wanted.Swap(0)))
	// A file weighs its part of both bounds, so that neither many small ones nor a few large ones go free.
	perFile := limit.bytes / limit.files
	holders := holdersOf(t, perFile)
	for len(holders) > 0 && !t.held().within(goal) && !s.closed.Load() {
		most := holders[0]
		victim := most.holds[0]
		if most.holds = most.holds[1:]; len(most.holds) == 0 {
			heap.Pop(&holders)
		} else {
			most.weight -= victim.weight(perFile)
			heap.Fix(&holders, 0)
		}
		if k := t.keyOf(victim.slot); t.unchanged(victim.slot) {
			s.discard(t, k)
			t.diskEvictions.Add(1)
		}
	}
}

type candidate struct {
	slot
	used int64
}

func (c candidate) weight(perFile int64) int64 { return max(c.state.blocks()*blockSize, perFile) }

func holdersOf(t *table, perFile int64) (holders ranking[[]candidate]) {
	byTenant := map[uint64]*holder[[]candidate]{}
	for at := range t.taken() {
		if !at.state.settled() {
			continue
		}
		tenant := t.keyOf(at).Tenant
		h := byTenant[tenant]
		if h == nil {
			h = new(holder[[]candidate])
			byTenant[tenant] = h
			holders.Push(h)
		}
		c := candidate{at, t.usedOf(at).Load()}
		h.holds, h.weight = append(h.holds, c), h.weight+c.weight(perFile)
	}
	for _, h := range holders {
		slices.SortFunc(h.holds, func(a, b candidate) int { return cmp.Compare(a.used, b.used) })
	}
	heap.Init(&holders)
	return holders
}
