package ring

import (
	"cmp"
	"slices"
)

// Node is what placement needs to know of a node.
type Node struct {
	ID   string
	Zone string
	Ring Ring // where it is now
	Dead bool
	// Spare asks that it stay out of the canary if a living node can take its place.
	Spare bool
	// Drained keeps it out more firmly: with no traffic, it would prove nothing.
	Drained bool
}

// Assign gives every node a ring, and moves as few as it can: a node keeps its
// ring unless that ring is overfull, or the canary needs it as a stand-in.
// Vacancies are filled from the zones that the ring has least of.
func Assign(nodes []Node) map[string]Ring {
	p := placement{room: sizes(len(nodes)), rings: map[string]Ring{}, zones: map[zoneInRing]int{}}
	waiting := slices.Clone(nodes)
	slices.SortFunc(waiting, func(a, b Node) int { return cmp.Compare(a.ID, b.ID) })

	waiting = p.fill(Canary, waiting, func(Node) bool { return true })
	last := Ring(len(p.room))
	for r := Canary + 1; r <= last; r++ {
		waiting = p.fill(r, waiting, func(n Node) bool { return n.Ring == r })
	}
	for r := Canary + 1; r <= last; r++ {
		waiting = p.fill(r, waiting, func(Node) bool { return true })
	}
	return p.rings
}

type zoneInRing struct {
	zone string
	ring Ring
}

type placement struct {
	room  map[Ring]int
	rings map[string]Ring
	zones map[zoneInRing]int
}

// fill puts the best of the eligible nodes into r, and returns those still waiting.
func (p *placement) fill(r Ring, waiting []Node, eligible func(Node) bool) []Node {
	for ; p.room[r] > 0; p.room[r]-- {
		best := -1
		for i, n := range waiting {
			if eligible(n) && (best < 0 || p.compare(r, n, waiting[best]) < 0) {
				best = i
			}
		}
		if best < 0 {
			break
		}
		p.rings[waiting[best].ID] = r
		p.zones[zoneInRing{waiting[best].Zone, r}]++
		waiting = slices.Delete(waiting, best, best+1)
	}
	return waiting
}

// compare orders two candidates for r, the better first.
func (p *placement) compare(r Ring, a, b Node) int {
	return cmp.Or(
		cmp.Compare(unfitness(r, a), unfitness(r, b)),
		cmp.Compare(p.zones[zoneInRing{a.Zone, r}], p.zones[zoneInRing{b.Zone, r}]),
		// Taking a node from another ring leaves a vacancy there; a newcomer leaves none.
		cmp.Compare(min(a.Ring, Canary), min(b.Ring, Canary)),
	)
}

func unfitness(r Ring, n Node) int {
	score := 0
	if r == Canary && n.Dead {
		score += 8
	}
	if r == Canary && n.Drained {
		score += 4
	}
	if r == Canary && n.Spare {
		score += 2
	}
	if n.Ring != r {
		score++
	}
	return score
}
