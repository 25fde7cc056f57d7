package dns

import (
	"hash/maphash"
	"net/netip"
	"sync"
)

// In each second, a source gets fullReplies, and then curtReplies that only say to use TCP. After those it gets
// one of that kind for every slip queries, so that a resolver whose address is being forged still finds its way.
const (
	fullReplies = 500
	curtReplies = 500
	slip        = 4
	// Sources whose hashes meet share a counter.
	limiterSlots = 1 << 14
)

// limiter keeps the server from being used to flood a forged address.
type limiter struct {
	seed maphash.Seed

	mu    sync.Mutex
	slots [limiterSlots]struct{ second, queries uint32 }
}

// admit counts a query in a second of any steady clock.
func (l *limiter) admit(from netip.Addr, second uint32) (how manner, ok bool) {
	length := 56
	if from.Is4() {
		length = 24
	}
	source, _ := from.Prefix(length) // it has that many bits
	slot := &l.slots[maphash.Comparable(l.seed, source)%limiterSlots]
	l.mu.Lock()
	defer l.mu.Unlock()
	if slot.second < second {
		slot.second, slot.queries = second, 0
	}
	if slot.queries++; slot.queries <= fullReplies {
		return overUDP, true
	}
	return curtly, slot.queries <= fullReplies+curtReplies || slot.queries%slip == 0
}
