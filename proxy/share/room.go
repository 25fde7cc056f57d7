package share

import "container/heap"

// claim is some of one kind of room, held for a tenant.
type claim struct {
	owner      interface{ evict(Cause) } // which releases the claim
	holding    *holding                  // nil while nothing is held
	size       int
	idle       bool // to lose it costs no request
	prev, next *claim
}

// claims is a list, oldest first, that allocates nothing.
type claims struct{ first, last *claim }

func (l *claims) push(c *claim) {
	if c.prev, c.next = l.last, nil; l.last == nil {
		l.first = c
	} else {
		l.last.next = c
	}
	l.last = c
}

func (l *claims) remove(c *claim) {
	if c.prev == nil {
		l.first = c.next
	} else {
		c.prev.next = c.next
	}
	if c.next == nil {
		l.last = c.prev
	} else {
		c.next.prev = c.prev
	}
	c.prev, c.next = nil, nil
}

// holding is what one tenant has of one room.
type holding struct {
	room       *room
	size       int
	idle, busy claims
	rank       int // in room.holdings, while size is not 0
}

func (h *holding) listOf(c *claim) *claims {
	if c.idle {
		return &h.idle
	}
	return &h.busy
}

// room is one bounded resource.
type room struct {
	cause       Cause
	bound, used int
	holdings    ranking
}

// take adds size to c, which holds nothing or is part of h. It reports false if h's tenant is the one
// that has to give way, and has nothing idle to give.
func (h *holding) take(c *claim, size int) bool {
	r := h.room
	for r.used+size > r.bound {
		victim := h.victimFor(size)
		if victim == nil {
			return false
		}
		victim.owner.evict(r.cause)
	}
	if c.holding == nil {
		c.holding = h
		h.listOf(c).push(c)
	}
	c.size += size
	h.resize(size)
	return true
}

// victimFor breaks off work only for a tenant that would still hold less, so that equals never take
// turns at evicting each other.
func (h *holding) victimFor(size int) *claim {
	if len(h.room.holdings) == 0 {
		return nil
	}
	switch top := h.room.holdings[0]; {
	case top.size > h.size && top.idle.first != nil:
		return top.idle.first
	case top.size > h.size+size:
		return top.busy.first
	}
	return h.idle.first
}

func (h *holding) resize(change int) {
	r, was := h.room, h.size
	r.used += change
	switch h.size += change; {
	case was == 0:
		heap.Push(&r.holdings, h)
	case h.size == 0:
		heap.Remove(&r.holdings, h.rank)
	default:
		heap.Fix(&r.holdings, h.rank)
	}
}

func (c *claim) release() {
	if h := c.holding; h != nil {
		h.listOf(c).remove(c)
		h.resize(-c.size)
		c.holding, c.size = nil, 0
	}
}

// setIdle also makes c the newest of its sort.
func (c *claim) setIdle(idle bool) {
	h := c.holding
	if h == nil {
		c.idle = idle
		return
	}
	h.listOf(c).remove(c)
	c.idle = idle
	h.listOf(c).push(c)
}

// ranking is a heap, with the largest holding first.
type ranking []*holding

func (r *ranking) Len() int           { return len(*r) }
func (r *ranking) Less(i, j int) bool { return (*r)[i].size > (*r)[j].size }

func (r *ranking) Swap(i, j int) {
	s := *r
	s[i], s[j] = s[j], s[i]
	s[i].rank, s[j].rank = i, j
}

func (r *ranking) Push(x any) {
	h := x.(*holding)
	h.rank, *r = len(*r), append(*r, h)
}

func (r *ranking) Pop() any {
	last := len(*r) - 1
	h := (*r)[last]
	(*r)[last], *r = nil, (*r)[:last]
	return h
}
