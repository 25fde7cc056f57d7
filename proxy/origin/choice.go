package origin

import (
	"math"
	"math/bits"
	"time"
)

const (
	maxMembers = 256
	nobody     = -1
)

// set holds indexes of a group's members.
type set [maxMembers / 64]uint64

func (s *set) add(i int)      { s[i/64] |= 1 << (i % 64) }
func (s *set) remove(i int)   { s[i/64] &^= 1 << (i % 64) }
func (s *set) has(i int) bool { return s[i/64]&(1<<(i%64)) != 0 }

func (s *set) size() (n int) {
	for _, word := range s {
		n += bits.OnesCount64(word)
	}
	return n
}

// choice is the order in which one request tries a group's origins.
type choice struct {
	group      *Group
	out        set // disabled, or tried
	pinned     int // the member that the affinity cookie names, or nobody
	repeatable bool
	preferred  *member // nil if the request has no Preference
	lastResort bool    // the last that next returned is down, like all that were left
}

// more reports whether there is an origin left to try.
func (c *choice) more() bool { return c.out.size() < len(c.group.members) }

// next returns nil once all have been tried.
func (c *choice) next() *member {
	g := c.group
	if !c.more() {
		return nil
	}
	if g.only != nil {
		c.out = set{math.MaxUint64, math.MaxUint64, math.MaxUint64, math.MaxUint64}
		return g.only
	}
	if m := c.takePreferred(); m != nil {
		return m
	}
	i := c.pick(time.Now())
	c.out.add(i)
	return &g.members[i]
}

func (c *choice) pick(now time.Time) int {
	g := c.group
	var left, fit, onTrial set
	for i := range g.members {
		if c.out.has(i) {
			continue
		}
		left.add(i)
		switch state := g.members[i].state(now); {
		case !state.Down && i == c.pinned && !c.pinGivesWay(now):
			return i
		case !state.Down:
			fit.add(i)
		case state.TrialDue(now, c.repeatable):
			fit.add(i)
			onTrial.add(i)
		}
	}
	for fit != (set{}) {
		i := g.best(fit, now)
		if !onTrial.has(i) || c.winsTrial(&g.members[i], now) {
			return i
		}
		fit.remove(i)
	}
	c.lastResort = true
	if c.pinned != nobody && left.has(c.pinned) {
		return c.pinned
	}
	return g.best(left, now)
}

// pinGivesWay reports whether the cookie's origin is far, while a near one of no worse a priority is up.
func (c *choice) pinGivesWay(now time.Time) bool {
	pinned := &c.group.members[c.pinned]
	for i := 0; pinned.far && i < len(c.group.members); i++ {
		if m := &c.group.members[i]; !m.far && m.priority <= pinned.priority && !c.out.has(i) && !m.state(now).Down {
			return true
		}
	}
	return false
}

func (c *choice) winsTrial(m *member, now time.Time) bool {
	state := m.state(now)
	return !state.Down || state.TrialDue(now, c.repeatable) && m.health.BeginTrial(now, state)
}

// rank orders origins by priority, and within one puts those of other regions last.
func (m *member) rank() uint32 {
	if m.far {
		return 2*m.priority + 1
	}
	return 2 * m.priority
}

// best chooses among candidates, of which there is at least one.
func (g *Group) best(candidates set, now time.Time) int {
	candidates = g.ofFirstRank(candidates)
	if slow := g.beyondBand(candidates); slow != (set{}) {
		for i := range g.members {
			if slow.has(i) {
				candidates.remove(i)
				g.remeasure(&g.members[i], now)
			}
		}
	}
	return g.byWeight(candidates)
}

func (g *Group) ofFirstRank(candidates set) set {
	first := uint32(math.MaxUint32)
	for i := range g.members {
		if candidates.has(i) {
			first = min(first, g.members[i].rank())
		}
	}
	for i := range g.members {
		if g.members[i].rank() != first {
			candidates.remove(i)
		}
	}
	return candidates
}

// beyondBand spares the origins that have not been measured, so that they will be.
func (g *Group) beyondBand(candidates set) (slow set) {
	if g.band < 0 {
		return slow
	}
	fastest, least := nobody, time.Duration(math.MaxInt64)
	for i := range g.members {
		if !candidates.has(i) {
			continue
		}
		if latency := g.members[i].latency(); latency > 0 && latency < least {
			fastest, least = i, latency
		}
	}
	for i := range g.members {
		// The fastest stays even if it has just been measured again.
		if candidates.has(i) && i != fastest && g.members[i].latency()-least > g.band {
			slow.add(i)
		}
	}
	return slow
}

// byWeight is a smooth round robin: each candidate earns its weight, and the richest pays for all.
func (g *Group) byWeight(candidates set) int {
	g.mu.Lock()
	defer g.mu.Unlock()
	richest, total := nobody, int64(0)
	for i := range g.members {
		if m := &g.members[i]; candidates.has(i) {
			m.credit += m.weight
			total += m.weight
			if richest == nobody || m.credit > g.members[richest].credit {
				richest = i
			}
		}
	}
	g.members[richest].credit -= total
	return richest
}
