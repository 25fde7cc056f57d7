package shard

import (
	"cmp"
	"math"
	"slices"
)

const (
	// A tenant wants a worker for each coresPerWorker that it uses. On a machine with no CPU to spare
	// that understates its need, so it also wants one for each requestsPerWorker a second.
	coresPerWorker    = 0.5
	requestsPerWorker = 500

	// A shard widens after growRounds in a row of wanting more, and narrows after shrinkRounds in a
	// row of wanting half or less.
	growRounds   = 3
	shrinkRounds = 5
	// yieldRounds is how long a worker stays reserved for a tenant after its last request.
	yieldRounds = 10
)

// Load is one tenant's traffic on a node during one round, which is about a second.
type Load struct {
	Key      uint64
	Requests float64 // a second
	Cores    float64
	Barred   bool // it must not be widened
}

func (l Load) wants() int {
	return int(math.Ceil(max(l.Cores/coresPerWorker, l.Requests/requestsPerWorker)))
}

// Widener decides the widths of busy tenants. It does no I/O and reads no clock, and is for one
// goroutine. The zero value is ready.
type Widener struct {
	round int
	busy  map[uint64]*course
}

// course is the recent past of a tenant that is widened, or wants to be.
type course struct {
	width       int
	over, under int // rounds in a row
	peak        int // the most that it wanted while under
	ceilings    [yieldRounds]int
}

// Step takes the loads of all the tenants that had traffic in a round, and returns the widths that are
// above the default. A tenant that it meets widened already in m, as by an earlier Widener, starts there.
func (w *Widener) Step(m Map, loads []Load) map[uint64]int {
	w.round++
	wants := w.follow(m, loads)
	widths := map[uint64]int{}
	for key, c := range w.busy {
		c.ceilings[w.round%yieldRounds] = m.ceiling(key, loads)
		c.adjust(wants[key])
		if c.width = min(c.width, slices.Min(c.ceilings[:])); c.width > DefaultSize {
			widths[key] = c.width
		} else if wants[key] <= DefaultSize {
			delete(w.busy, key)
		}
	}
	return widths
}

// follow brings up to date whose courses are kept, the heaviest first, and returns what they want.
func (w *Widener) follow(m Map, loads []Load) (wants map[uint64]int) {
	if w.busy == nil {
		w.busy = map[uint64]*course{}
	}
	var candidates []Load
	for _, l := range loads {
		if l.Barred {
			delete(w.busy, l.Key)
		} else if l.wants() > DefaultSize || m.widths.of(l.Key) > 0 || w.busy[l.Key] != nil {
			candidates = append(candidates, l)
		}
	}
	excluded := func(key uint64) bool { return len(m.salts) <= DefaultSize || m.Quarantines(key) || m.Fixed(key) }
	for key := range w.busy {
		if excluded(key) {
			delete(w.busy, key)
		}
	}
	slices.SortStableFunc(candidates, func(a, b Load) int { return cmp.Compare(b.wants(), a.wants()) })
	wants = map[uint64]int{}
	for _, l := range candidates {
		wants[l.Key] = min(l.wants(), len(m.salts))
		if w.busy[l.Key] == nil && len(w.busy) < MaxWidened && !excluded(l.Key) {
			c := &course{width: m.Width(l.Key)}
			for i := range c.ceilings {
				c.ceilings[i] = len(m.salts)
			}
			w.busy[l.Key] = c
		}
	}
	return wants
}

func (c *course) adjust(wanted int) {
	switch {
	case wanted > c.width:
		c.over, c.under, c.peak = c.over+1, 0, 0
	case 2*wanted <= c.width:
		c.over, c.under, c.peak = 0, c.under+1, max(c.peak, wanted)
	default:
		c.over, c.under, c.peak = 0, 0, 0
	}
	if c.over >= growRounds {
		c.width, c.over = wanted, 0
	}
	if c.under >= shrinkRounds {
		c.width, c.under, c.peak = max(DefaultSize, c.peak), 0, 0
	}
}

// ceiling is the greatest width at which a tenant leaves each of the others a worker of its own,
// unwidened, shard. One whose whole shard lies in the tenant's first two cannot be helped.
func (m Map) ceiling(key uint64, loads []Load) int {
	ranks := make([]int, len(m.salts))
	for rank, worker := range m.AppendRanking(nil, key, len(m.salts)) {
		ranks[worker] = rank
	}
	ceiling, unwidened := len(m.salts), m.Widened(nil)
	var shard []int
	for _, other := range loads {
		if ceiling == DefaultSize {
			break
		}
		if other.Key == key || m.Quarantines(other.Key) {
			continue
		}
		last := 0
		shard = m.AppendRanking(shard[:0], other.Key, unwidened.Width(other.Key))
		for _, worker := range shard {
			last = max(last, ranks[worker])
		}
		if last >= DefaultSize {
			ceiling = min(ceiling, last)
		}
	}
	return ceiling
}
