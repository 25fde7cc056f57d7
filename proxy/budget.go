package proxy

import (
	"container/list"
	"sync/atomic"
	"time"

	"lintel/cache/fb"
	"lintel/cache/store"
	"lintel/proxy/action"
	"lintel/proxy/rules"
	"lintel/proxy/waf"
	"lintel/proxy/waf/managed"
)

const (
	// idleLimit is how long a tenant stays loaded without a request.
	idleLimit = 30 * time.Minute
	// newcomerShare is the part of the budget, one in so many, that is left to tenants which have had one request.
	newcomerShare = 10
	// A newcomer stays if it has had usesToStay requests. No more than maxUses are remembered.
	usesToStay = 2
	maxUses    = 4
	// trimLimit is how many slots one load looks at to make room.
	trimLimit = 128
)

// What a loaded revision takes of the heap, in bytes. TestCostIsCloseToTheHeap holds these to the truth.
const (
	revisionCost    = 800
	unlinkedCost    = 400 // of a tenant that has a profile, besides its links
	groupCost       = 150
	originCost      = 650
	tlsOriginCost   = 600 // on top
	signingKeyCost  = 200
	patternCost     = 450
	certificateCost = 4400
	pemByteCost     = 2 // of an origin's authorities, once parsed
)

// costOf takes the buffer's size for that of the names and paths which are copied from it.
func costOf(t *fb.Tenant) int64 {
	var (
		group fb.OriginGroup
		o     fb.Origin
		route fb.Route
	)
	cost := revisionCost + len(t.Table().Bytes) + rules.Cost(t) + waf.Cost(t.Waf(nil)) + action.Cost(t)
	for i := range t.OriginGroupsLength() {
		t.OriginGroups(&group, i)
		cost += groupCost + originCost*group.OriginsLength()
		for j := range group.OriginsLength() {
			if group.Origins(&o, j); o.Tls() {
				cost += tlsOriginCost + len(o.Ca())*pemByteCost
			}
			if o.Client(nil) != nil {
				cost += certificateCost
			}
		}
	}
	for i := range t.RoutesLength() {
		t.Routes(&route, i)
		cost += patternCost * route.PathsLength() * max(route.HostsLength(), 1)
		if cache := route.Cache(nil); cache != nil {
			cost += cachePolicyCost + queryArgCost*cache.QueryArgsLength()
		}
		if signing := route.Signing(nil); signing != nil {
			cost += signingKeyCost * signing.KeysLength()
		}
	}
	if t.Tls(nil) != nil {
		cost += certificateCost
	}
	if clients := t.ClientAuth(nil); clients != nil {
		cost += certificateCost + len(clients.Ca())*pemByteCost
	}
	return int64(cost)
}

// budget chooses what to unload, with two queues, as S3-FIFO does. A slot begins among the newcomers,
// and joins the regulars only if it is used again before its turn comes. So a scan displaces nothing but
// other newcomers. A regular goes round once more for each use. A request takes no lock for any of it.
type budget struct {
	limit               int64 // bytes; 0 for none
	newcomers, regulars queue
	engines             *managed.Engines
}

// spent counts the managed rules up to half of the limit. Beyond that, they would unload their own users.
func (b *budget) spent() int64 {
	return b.newcomers.cost + b.regulars.cost + min(b.engines.Memory(), b.limit/2)
}

// usage is a slot's part in the budget.
type usage struct {
	uses   atomic.Int32
	usedAt atomic.Uint32 // the table's age
	minted atomic.Int32  // the certificates that it has been charged for

	// Guarded by the table's lock.
	cost  int64
	queue *queue
	place *list.Element
}

// queue is slots, oldest first.
type queue struct {
	slots list.List
	cost  int64
}

func (q *queue) push(s *slot) {
	s.queue, s.place = q, q.slots.PushBack(s)
	q.cost += s.cost
}

func (q *queue) remove(s *slot) {
	q.slots.Remove(s.place)
	q.cost -= s.cost
}

// use counts a request. It writes nothing for a busy slot.
func (t *table) use(s *slot) {
	if s.uses.Load() < maxUses {
		s.uses.Add(1)
	}
	if age := t.age.Load(); s.usedAt.Load() != age {
		s.usedAt.Store(age)
	}
}

// charge adds to the cost of a slot that the caller holds, and makes room for that.
func (t *table) charge(s *slot, cost int64) {
	t.edit(func(gone *leavers) {
		t.reprice(s, cost)
		t.trim(trimLimit, gone)
	})
}

// reprice needs the lock.
func (t *table) reprice(s *slot, change int64) {
	if s.cost += change; t.has(s) {
		s.queue.cost += change
	}
}

// trim unloads until the budget is kept, or it has looked at so many slots. It needs the lock.
func (t *table) trim(looks int, gone *leavers) {
	b := &t.budget
	for ; looks > 0 && b.limit > 0 && b.spent() > b.limit; looks-- {
		from, needed := &b.regulars, int32(1)
		if b.newcomers.cost > b.limit/newcomerShare || b.regulars.slots.Len() == 0 {
			from, needed = &b.newcomers, usesToStay
		}
		s := from.slots.Front().Value.(*slot)
		switch {
		case s.uses.Load() >= needed:
			s.uses.Add(-1)
			from.remove(s)
			b.regulars.push(s)
		case t.mayUnload(s):
			t.remove(s, gone)
		default:
			from.slots.MoveToBack(s.place)
			if t.isPinned(s) { // or it would take the newcomers' room
				from.remove(s)
				b.regulars.push(s)
			}
		}
	}
}

// isPinned needs the lock.
func (t *table) isPinned(s *slot) bool {
	return t.held[s.location] || s.stagedUntil.Load() != 0 || t.divider.needs(s.location)
}

// mayUnload spares a profile for as long as a user of it is loaded. It needs the lock.
func (t *table) mayUnload(s *slot) bool {
	return s.holders.Load() == 1 && s.loaded.Load() && !t.isPinned(s) && (!s.revision.shared || len(s.links) == 0)
}

// tidy is one round, of those that come every tidyInterval.
func (t *table) tidy(now time.Time) {
	t.sweep(now, everySlot)
	age := t.age.Add(1)
	slots := t.loadedSlots(everySlot)
	for _, s := range slots {
		if int32(age-s.usedAt.Load()) > int32(idleLimit/tidyInterval) {
			t.edit(func(gone *leavers) {
				if t.mayUnload(s) {
					t.remove(s, gone)
				}
			})
		}
	}
	t.edit(func(gone *leavers) { t.trim(len(slots), gone) })
}

// Warm loads a tenant's live revision as a first request would, but counts no traffic. It reports false,
// and loads nothing, once the budget has no room. A tenant that is gone or cannot be loaded is passed over.
func (s *Server) Warm(name string) bool {
	t := &s.revisions
	t.mu.RLock()
	full := t.budget.limit > 0 && t.budget.spent() >= t.budget.limit-t.budget.limit/newcomerShare
	t.mu.RUnlock()
	if full {
		return false
	}
	if ref, ok := s.config.Cache.Find(name); ok && !s.config.Shards.Bars(s.placeOf(ref), s.config.Worker) {
		s.warm(ref.Location)
	}
	return true
}

func (s *Server) warm(l store.Location) {
	if a, err := s.assembleLive(l); err == nil {
		if a.own.uses.Load() < usesToStay {
			a.own.uses.Store(usesToStay) // or the first scan would undo this
		}
		a.release()
	}
}
