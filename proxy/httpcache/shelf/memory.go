package shelf

import (
	"container/heap"
	"container/list"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// copyOverhead is what a copy costs beyond its bytes, were it its tenant's only one.
	copyOverhead = 384
	// largestShare keeps one record from taking more than this fraction of the memory.
	largestShare = 8
	sightings    = 4096
	// copyIdle is how long a copy stays unread.
	copyIdle = 10 * time.Minute
)

// hotCopy is a record in memory. It is true while its key's version word is unchanged.
type hotCopy struct {
	key     Key
	version uint32
	data    []byte
	used    *atomic.Int64 // of its file's slot, if it has one

	// The rest is under memory.mu.
	owner  *holder[list.List] // most recently used first
	place  *list.Element
	unread time.Time // when tidy first found it so; zero after a read
}

func (c *hotCopy) weight() int64 { return int64(cap(c.data)) + copyOverhead }

// memory is one worker's copies.
type memory struct {
	limit int64

	mu      sync.Mutex
	copies  map[Key]*hotCopy
	tenants map[uint64]*holder[list.List]
	ranking ranking[list.List]
	held    int64

	seen     []sighting
	odometer int64 // the bytes that have been read from files
}

type sighting struct {
	hash     uint64
	odometer int64
}

func (m *memory) fits(size int) bool { return int64(size)+copyOverhead <= m.limit/largestShare }

// admits notes a read from a file. A record is worth a copy if one made at its last read would still be here.
func (m *memory) admits(hash uint64, size int) bool {
	if !m.fits(size) {
		return false
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.seen == nil {
		m.seen = make([]sighting, sightings)
	}
	m.odometer += int64(size) + copyOverhead
	// Two places, or two hot records with the same one would keep each other out.
	first, second := &m.seen[hash%sightings], &m.seen[hash%sightings^1]
	if second.hash == hash || (first.hash != hash && second.odometer < first.odometer) {
		first = second
	}
	last := *first
	*first = sighting{hash, m.odometer}
	return last.hash == hash && m.odometer-last.odometer <= m.limit
}

func (m *memory) get(k Key, version uint32) *hotCopy {
	m.mu.Lock()
	defer m.mu.Unlock()
	c := m.copies[k]
	if c == nil {
		return nil
	}
	if c.version != version {
		m.remove(c)
		return nil
	}
	c.owner.holds.MoveToFront(c.place)
	c.unread = time.Time{}
	return c
}

// add makes room at the cost of whoever holds most, and returns how many copies went.
func (m *memory) add(c *hotCopy) (evicted uint64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.copies == nil {
		m.copies, m.tenants = map[Key]*hotCopy{}, map[uint64]*holder[list.List]{}
	}
	if former := m.copies[c.key]; former != nil {
		m.remove(former)
	}
	if c.owner = m.tenants[c.key.Tenant]; c.owner == nil {
		c.owner = new(holder[list.List])
		m.tenants[c.key.Tenant] = c.owner
		heap.Push(&m.ranking, c.owner)
	}
	m.copies[c.key], c.place = c, c.owner.holds.PushFront(c)
	m.weigh(c.owner, c.weight())
	for ; m.held > m.limit; evicted++ {
		m.remove(m.ranking[0].holds.Back().Value.(*hotCopy))
	}
	return evicted
}

func (m *memory) forget(k Key) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if c := m.copies[k]; c != nil {
		m.remove(c)
	}
}

func (m *memory) remove(c *hotCopy) {
	delete(m.copies, c.key)
	c.owner.holds.Remove(c.place)
	m.weigh(c.owner, -c.weight())
	if c.owner.holds.Len() == 0 {
		heap.Remove(&m.ranking, c.owner.rank)
		delete(m.tenants, c.key.Tenant)
	}
}

func (m *memory) weigh(h *holder[list.List], change int64) {
	h.weight += change
	m.held += change
	heap.Fix(&m.ranking, h.rank)
}

// tidy drops the copies that nobody reads.
func (m *memory) tidy(now time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, c := range m.copies {
		if c.unread.IsZero() {
			c.unread = now
		} else if now.Sub(c.unread) > copyIdle {
			m.remove(c)
		}
	}
}

func (m *memory) usage() (bytes, records int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.held, int64(len(m.copies))
}
