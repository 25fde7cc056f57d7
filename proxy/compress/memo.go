package compress

import (
	"container/list"
	"sync"
	"time"
)

const (
	memoSize = 32 << 20
	// maxRemembered bounds one compressed body.
	maxRemembered = 4 << 20
	entryOverhead = 256
	memoIdle      = 5 * time.Minute
	// rivals is how many tenants are looked at, to find one that has much.
	rivals = 32
)

type key struct {
	tenant string
	stored uint64
	length int64
	coding Coding
}

func keyOf(job Job, length int64) key { return key{job.Tenant, job.StoredID, length, job.Wish.Coding} }

// memo keeps the compressed forms of stored bodies. Room is made at the cost of the tenant that has most.
type memo struct {
	mu       sync.Mutex
	entries  map[key]*list.Element
	holdings map[string]*holding
	size     int
}

// holding is one tenant's entries, the least recently used first.
type holding struct {
	entries list.List
	size    int
}

type entry struct {
	key  key
	body []byte // never changes, so it may be read after it has been dropped
	used time.Time
}

func (h *holding) oldest() *entry { return h.entries.Front().Value.(*entry) }

func (m *memo) get(k key, now time.Time) ([]byte, bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	found := m.entries[k]
	if found == nil {
		return nil, false
	}
	m.holdings[k.tenant].entries.MoveToBack(found)
	e := found.Value.(*entry)
	e.used = now
	return e.body, true
}

func (m *memo) put(k key, body []byte, now time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.entries == nil {
		m.entries, m.holdings = map[key]*list.Element{}, map[string]*holding{}
	}
	if m.entries[k] != nil {
		return
	}
	own := m.holdings[k.tenant]
	if own == nil {
		own = new(holding)
		m.holdings[k.tenant] = own
	}
	m.entries[k] = own.entries.PushBack(&entry{k, body, now})
	own.size += len(body) + entryOverhead
	for m.size += len(body) + entryOverhead; m.size > memoSize; {
		m.dropOldest(m.largest(own))
	}
}

// largest takes its rivals from a map, whose order is random.
func (m *memo) largest(own *holding) *holding {
	largest, looks := own, rivals
	for _, h := range m.holdings {
		if h.size > largest.size {
			largest = h
		}
		if looks--; looks == 0 {
			break
		}
	}
	return largest
}

func (m *memo) dropOldest(h *holding) {
	e := h.oldest()
	h.entries.Remove(h.entries.Front())
	delete(m.entries, e.key)
	m.size -= len(e.body) + entryOverhead
	if h.size -= len(e.body) + entryOverhead; h.size == 0 {
		delete(m.holdings, e.key.tenant)
	}
}

func (m *memo) tidy(now time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, h := range m.holdings {
		for h.size > 0 && now.Sub(h.oldest().used) > memoIdle {
			m.dropOldest(h)
		}
	}
}
