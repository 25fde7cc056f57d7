package pipeline

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"lintel/pipeline/gate"
	"lintel/pipeline/ring"
)

const (
	// harmSpell is how long other tenants' traffic is watched for each answer.
	// The first harmSettle of it goes unheeded, while the nodes hear what to do.
	harmSpell  = 700 * time.Millisecond
	harmSettle = 300 * time.Millisecond
	// harmRest follows harm that no change turned out to cause.
	harmRest = time.Minute
)

// harm watches the tenants that are not being changed. Their errors name no
// culprit, so all the changes in use are withheld, and then let back in by
// halves. Only one that brings the errors back, alone, is condemned.
type harm struct {
	start   map[string]gate.Counts // each node's totals when the spell began
	began   time.Time
	settled bool
	healthy gate.Counts // the last spell without harm
	resting time.Time

	suspects []Evidence // withheld, unless they are being tried; none while all is well
	trying   int        // how many of the first suspects are let back in
}

// step returns a member to condemn, if it has found one.
func (h *harm) step(c Cluster, inUse []Evidence) (culprit Evidence, reason string) {
	if len(h.suspects) > 0 && !slices.ContainsFunc(h.suspects, func(e Evidence) bool { return c.IsLive(e.Tenant, e.Revision) }) {
		h.suspects, h.trying = nil, 0
	}
	if age := c.Now.Sub(h.began); age < harmSpell {
		if !h.settled && age >= harmSettle {
			h.start, h.settled = bystanders(c.Nodes), true
		}
		return culprit, ""
	}
	traffic, harmed := h.spell(c.Nodes)
	h.start, h.began = bystanders(c.Nodes), c.Now
	defer func() { h.settled = len(h.suspects) == 0 }()

	switch {
	case len(h.suspects) == 0 && harmed && len(inUse) > 0 && c.Now.After(h.resting):
		h.suspects = inUse
	case len(h.suspects) == 0:
		if traffic.Requests >= gate.Enough {
			h.healthy = traffic
		}
	case h.trying == 0 && harmed: // it goes on without any of them
		h.suspects, h.resting = nil, c.Now.Add(harmRest)
	case harmed && h.trying == 1:
		culprit, h.suspects, h.trying = h.suspects[0], nil, 0
		return culprit, fmt.Sprintf("other tenants failed %d of %d requests while it was served, and recovered while it was withheld",
			traffic.Errors, traffic.Requests)
	case harmed:
		h.suspects, h.trying = h.suspects[:h.trying], (h.trying+1)/2
	default:
		h.suspects = h.suspects[h.trying:]
		h.trying = (len(h.suspects) + 1) / 2
	}
	return culprit, ""
}

// spell returns the traffic of the first ring that was harmed, or else of them
// all. In the whole of a large cluster's, harm to the canary would be lost.
func (h *harm) spell(nodes []Node) (traffic gate.Counts, harmed bool) {
	rings := map[ring.Ring]gate.Counts{}
	for _, n := range nodes {
		if start, ok := h.start[n.ID]; ok && h.settled {
			rings[n.Ring] = rings[n.Ring].Plus(n.Report.Bystanders.Since(start))
		}
	}
	for _, r := range slices.Sorted(maps.Keys(rings)) {
		if gate.Errors.Presumes(gate.Traffic{New: rings[r], Earlier: h.healthy}) {
			return rings[r], true
		}
		traffic = traffic.Plus(rings[r])
	}
	return traffic, gate.Errors.Presumes(gate.Traffic{New: traffic, Earlier: h.healthy})
}

func (h *harm) withholdsAnyOf(rollout string) bool {
	return slices.ContainsFunc(h.suspects[h.trying:], func(e Evidence) bool { return e.Rollout == rollout })
}

func (h *harm) withheld() (divisions []Division) {
	for _, e := range h.suspects[h.trying:] {
		divisions = append(divisions, Division{Tenant: e.Tenant, Revision: e.Revision, Withhold: true})
	}
	return divisions
}

func (h *harm) suspectsAnyOf(rollout string) bool {
	return slices.ContainsFunc(h.suspects, func(e Evidence) bool { return e.Rollout == rollout })
}

func bystanders(nodes []Node) map[string]gate.Counts {
	totals := make(map[string]gate.Counts, len(nodes))
	for _, n := range nodes {
		totals[n.ID] = n.Report.Bystanders
	}
	return totals
}
