package pipeline

import (
	"slices"
	"strings"
	"time"

	"lintel/pipeline/ring"
)

// maxPlacements bounds those that a Rollout lists.
const maxPlacements = 32

// Placement is the only regions that serve some of a rollout's members.
type Placement struct {
	Regions []string `json:"regions"`
	// Moves is set if one of those members is served in other regions so far.
	Moves bool `json:"moves,omitempty"`
}

// Place notes a member's placement.
func (r *Rollout) Place(p Placement) {
	switch i := slices.IndexFunc(r.Placements, func(known Placement) bool { return slices.Equal(known.Regions, p.Regions) }); {
	case i >= 0:
		r.Placements[i].Moves = r.Placements[i].Moves || p.Moves
	case len(r.Placements) < maxPlacements:
		r.Placements = append(r.Placements, p)
	default:
		r.Scattered = true
	}
}

// firstRing returns the first with a node that takes the placement's traffic, or None.
func (p Placement) firstRing(nodes []Node) (first ring.Ring) {
	for _, n := range nodes {
		if !n.Dead && !n.Drained && n.Ring != ring.None && slices.Contains(p.Regions, n.Region) && (first == ring.None || n.Ring < first) {
			first = n.Ring
		}
	}
	return first
}

// bakeOf returns the bake of the ring that a rollout has reached. A wave that is the first to serve a member is its canary.
func bakeOf(c Cluster, r Rollout) time.Duration {
	policy := c.Policy.Paced(r)
	debuts := func(p Placement) bool { return p.firstRing(c.Nodes) == r.Reached }
	if r.Reached > ring.Canary && (r.Scattered || slices.ContainsFunc(r.Placements, debuts)) {
		return max(policy.bake(ring.Canary), policy.bake(r.Reached))
	}
	return policy.bake(r.Reached)
}

// strands says why a rollout must not finish, if it would move a tenant to where nobody can serve it.
// A restore goes on, for the sake of its other members.
func strands(c Cluster, r Rollout) (reason string) {
	for _, p := range r.Placements {
		if p.Moves && p.firstRing(c.Nodes) == ring.None && (!r.Undoes || r.Size == 1) {
			return "it moves a tenant to " + strings.Join(p.Regions, " and ") + ", where no node is alive and in traffic"
		}
	}
	return ""
}
