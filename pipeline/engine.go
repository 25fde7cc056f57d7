package pipeline

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"lintel/pipeline/ring"
)

// Cluster is everything that the Engine decides from, at one moment.
type Cluster struct {
	Now      time.Time
	Policy   Policy
	Nodes    []Node
	Rollouts []Rollout // those that are running or paused
	// IsLive reports whether a revision is on its way, or is the tenant's complete one.
	IsLive func(tenant string, revision uint64) bool
	// Progress says how far a need, or a later revision, has come: the ring that it has reached,
	// which is past them all once it is complete. It is not ok if it has gone back.
	Progress func(Need) (reached ring.Ring, ok bool)
}

// Orders are what the Engine wants done. Only Decisions go into Raft.
type Orders struct {
	Decisions []Decision
	// Divisions go straight to the nodes, and stand until the next Orders.
	Divisions []Division
	// Unsure names the complete rollouts whose soak must not end yet.
	Unsure []string
}

// Engine steers rollouts. The zero value is ready; it is not safe for concurrent use.
type Engine struct {
	watches map[string]*watch
	harm    harm
}

// Step takes the cluster as it now is, and returns what should be done. It
// repeats a decision until the cluster shows it, so one may safely be lost.
func (e *Engine) Step(c Cluster) Orders {
	var orders Orders
	found, watches := gather(c), map[string]*watch{}
	watchOf := func(rollout string) *watch {
		watches[rollout] = cmp.Or(watches[rollout], e.watches[rollout], &watch{})
		return watches[rollout]
	}
	if culprit, reason := e.harm.step(c, inUse(c.Rollouts, found)); reason != "" {
		watchOf(culprit.Rollout).judge.member(culprit.Tenant).condemn(OtherTenants, reason)
	}

	for _, r := range c.Rollouts {
		w := watchOf(r.ID)
		w.follow(r, found[r.ID], c.Now)
		ruling := w.judge.rule(found[r.ID], false, c.Now)
		ruling.unsure = ruling.unsure || e.harm.suspectsAnyOf(r.ID)
		ruling.withheld = e.harm.withholdsAnyOf(r.ID)
		if d, ok := w.step(c, r, ruling); ok {
			d.Rollout, d.Step = r.ID, r.Step
			d.Reading = e.lastReading(c, r, w, found[r.ID], d.Action)
			orders.Decisions = append(orders.Decisions, d)
		}
		orders.Divisions = append(orders.Divisions, ruling.divisions...)
		delete(found, r.ID)
	}
	// The evidence that is left is about revisions that are complete.
	for _, id := range slices.Sorted(maps.Keys(found)) {
		ruling := watchOf(id).judge.rule(found[id], true, c.Now)
		if len(ruling.failures) > 0 {
			orders.Decisions = append(orders.Decisions, Decision{Rollout: id, Action: Revert, Failures: ruling.failures})
		}
		if ruling.unsure || len(ruling.failures) > 0 {
			orders.Unsure = append(orders.Unsure, id)
		}
		orders.Divisions = append(orders.Divisions, ruling.divisions...)
	}
	// Where a revision is named twice, the later division stands.
	orders.Divisions = append(orders.Divisions, e.harm.withheld()...)
	e.watches = watches
	return orders
}

// inUse returns the members of running rollouts that have served requests.
func inUse(rollouts []Rollout, found map[string]findings) (members []Evidence) {
	for _, r := range rollouts {
		for _, e := range found[r.ID].inOrder() {
			if e.Traffic.New.Requests > 0 {
				members = append(members, e)
			}
		}
	}
	return members
}
