package pipeline

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
)

// findings is the whole cluster's evidence about one rollout's members, by tenant.
type findings map[string]Evidence

// gather sums the nodes' evidence about revisions that are still served, by
// rollout. A dead node's last word counts, but nothing waits for its next.
func gather(c Cluster) map[string]findings {
	all := map[string]findings{}
	for _, n := range c.Nodes {
		for _, e := range n.Report.Evidence {
			if all[e.Rollout] == nil {
				all[e.Rollout] = findings{}
			}
			e.Unsure = e.Unsure && !n.Dead && !n.Silent(c.Now)
			all[e.Rollout][e.Tenant] = merge(all[e.Rollout][e.Tenant], e, n.Name)
		}
	}
	for rollout, found := range all {
		maps.DeleteFunc(found, func(_ string, e Evidence) bool { return !c.IsLive(e.Tenant, e.Revision) })
		if len(found) == 0 {
			delete(all, rollout)
		}
	}
	return all
}

func merge(sum, e Evidence, node string) Evidence {
	on := func(text string) string {
		if text == "" {
			return ""
		}
		return fmt.Sprintf("on %s, %s", node, text)
	}
	sum.Rollout, sum.Tenant, sum.Revision = e.Rollout, e.Tenant, e.Revision
	sum.Comparable, sum.Unsure = sum.Comparable || e.Comparable, sum.Unsure || e.Unsure
	sum.Traffic, sum.Paired = sum.Traffic.Plus(e.Traffic), sum.Paired.Plus(e.Paired)
	if sum.Refusal == "" {
		sum.Vetoed = e.Vetoed
	}
	sum.Refusal, sum.Death = cmp.Or(sum.Refusal, on(e.Refusal)), cmp.Or(on(e.Death), sum.Death)
	sum.Deaths += e.Deaths
	if e.Unreachable != "" && !sum.WasReachable {
		sum.Unreachable, sum.WasReachable = on(e.Unreachable), e.WasReachable
	}
	return sum
}

// inOrder lists them by tenant, so that decisions do not depend on a map's order.
func (f findings) inOrder() []Evidence {
	return slices.SortedFunc(maps.Values(f), func(a, b Evidence) int { return cmp.Compare(a.Tenant, b.Tenant) })
}
