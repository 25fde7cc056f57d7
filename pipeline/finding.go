package pipeline

import (
	"fmt"
	"maps"
	"slices"

	"lintel/pipeline/gate"
)

// finding is the whole cluster's evidence about one member.
type finding struct {
	traffic gate.Traffic
	refusal string
	deaths  int
	death   string
}

// findings holds one rollout's, by tenant.
type findings map[string]finding

// gather sums the nodes' evidence, by rollout. A dead node's last word counts.
func gather(nodes []Node) map[string]findings {
	all := map[string]findings{}
	for _, n := range nodes {
		for _, e := range n.Report.Evidence {
			if all[e.Rollout] == nil {
				all[e.Rollout] = findings{}
			}
			f := all[e.Rollout][e.Tenant]
			f.traffic = f.traffic.Plus(e.Traffic)
			if e.Refusal != "" {
				f.refusal = fmt.Sprintf("%s refused it: %s", n.Name, e.Refusal)
			}
			if e.Deaths > 0 {
				f.deaths += e.Deaths
				f.death = fmt.Sprintf("%s on %s", e.Death, n.Name)
			}
			all[e.Rollout][e.Tenant] = f
		}
	}
	return all
}

// tenants lists them in order, so that decisions do not depend on a map's.
func (f findings) tenants() []string {
	return slices.Sorted(maps.Keys(f))
}
