package posture

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"lintel/node/plural"
	"lintel/pipeline"
)

// usableShare is the part of their cores that survivors may be asked for. The rest is for the kernel's
// work on packets, for clients who all connect anew, and for caches that are cold.
const usableShare = 0.7

func coresOf(nodes []Node) (cores int) {
	for _, n := range nodes {
		cores += n.Cores
	}
	return cores
}

// capacity judges whether the rest could carry the present load after the worst loss.
func (f Facts) capacity() Part {
	if p, lacking := f.unmeasured("load", func(n Node) string {
		if n.Witness {
			return ""
		}
		return cmp.Or(n.Silence, n.LoadError)
	}); lacking {
		return p
	}
	carriers := f.nodes(Node.carries)
	if len(carriers) == 0 {
		return f.moreCapacity(Part{Status: NotMet, Found: "No node of the primary pool takes traffic."}, 1, "")
	}
	var load float64
	for _, n := range f.Nodes {
		load += n.Load
	}
	lost := worstLoss(carriers, f.Goal, coresOf)
	left := coresOf(carriers) - coresOf(lost.nodes)
	found := fmt.Sprintf("Traffic takes %.2f of %s on %s. Losing %s leaves", load, plural.Of(coresOf(carriers), "core"), plural.Of(len(carriers), "node"), lost.name)
	if left == 0 {
		found += " none."
	} else {
		found += fmt.Sprintf(" %s, %.0f%% busy; the limit is %.0f%%.", plural.Of(left, "core"), 100*load/float64(left), 100*usableShare)
	}
	short := load/usableShare - float64(left)
	if left > 0 && short <= 0 {
		return f.ifLabelled(carriers, found)
	}
	size := slices.MinFunc(carriers, func(a, b Node) int { return a.Cores - b.Cores }).Cores
	where := " of " + plural.Of(size, "core")
	if f.Goal != pipeline.SurviveNode {
		where += " outside " + lost.name
	}
	return f.moreCapacity(Part{Status: NotMet, Found: found}, max(1, int(math.Ceil(short/float64(size)))), where)
}

// moreCapacity turns to the nodes that the cluster has before it asks for new ones.
func (f Facts) moreCapacity(p Part, nodes int, where string) Part {
	if down := f.nodes(func(n Node) bool { return n.primary() && n.gone() }); len(down) > 0 {
		return f.revive(p, down)
	}
	if drained := f.nodes(func(n Node) bool { return n.primary() && n.Drained }); len(drained) > 0 {
		p.Fix, p.Cost = fmt.Sprintf("End the drain of %s.", list(drained)), "None."
		for _, n := range first(drained) {
			p.Commands = append(p.Commands, f.drain("DELETE", n))
		}
		return blaming(drained, p)
	}
	if unready := f.nodes(func(n Node) bool { return n.primary() && !n.Serving }); len(unready) > 0 {
		p.Fix, p.Cost, p.Commands = fmt.Sprintf("Wait for %s to be ready; /readyz says what is missing.", list(unready)), "A wait.", f.askAgain()
		return blaming(unready, p)
	}
	p.Fix, p.Cost = fmt.Sprintf("Add %s%s.", plural.Of(nodes, "node"), where), plural.Of(nodes, "machine")+"."
	p.Commands = slices.Repeat([]string{f.join()}, min(nodes, maxNamed))
	return p
}

// placements judges whether every tenant that is held to some regions would still have a node there.
func (f Facts) placements() Part {
	var (
		placed  int
		exposed Tally
		region  string // of the first that is exposed
		needed  []Node
	)
	for _, p := range f.Tenants.Placements {
		placed += p.Count
		homes := f.nodes(func(n Node) bool { return n.carries() && slices.Contains(p.Regions, n.Region) })
		if len(domainsOf(homes, f.Goal)) < 2 {
			exposed.Count, exposed.First, region = exposed.Count+p.Count, first(append(exposed.First, p.First...)), cmp.Or(region, p.Regions[0])
		}
		needed = append(needed, those(homes, func(n Node) bool {
			return !slices.ContainsFunc(needed, func(known Node) bool { return known.ID == n.ID })
		})...)
	}
	if p, lacking := f.unmeasured("readiness", func(n Node) string { return n.Silence }); lacking && exposed.Count > 0 {
		return p
	}
	switch {
	case exposed.Count > 0:
		p := exposed.blame(fmt.Sprintf("Tenants that one %s's loss would leave with no node: %d of %d with a placement (%s).%s",
			f.Goal, exposed.Count, placed, exposed.list(nameOf), f.Tenants.shortfall()))
		p.Fix, p.Cost = fmt.Sprintf("Serve each from a second %s within its regions.", f.Goal), "1 machine for each such placement."
		p.Commands = []string{f.join("--region", quote(region))}
		if f.Goal == pipeline.SurviveRegion {
			p.Fix, p.Cost, p.Commands = "Add to each placement a region that has a ready node.", "A rollout each. Their keys and traffic then go to that region too.", nil
			for _, t := range exposed.First {
				p.Commands = append(p.Commands, f.edit(t.Name, `.placement.regions += ["<OTHER_REGION>"]`))
			}
		}
		return p
	case f.Tenants.Cut:
		return f.unread()
	case f.Tenants.TooManyPlacements:
		return Part{Status: NotEvaluated, Found: fmt.Sprintf("Tenants are placed in over %d different sets of regions, and only that many are judged.", maxPlacements)}
	case placed == 0:
		return Part{Status: Met, Found: "No tenant has a placement."}
	}
	return f.ifLabelled(needed, fmt.Sprintf("Tenants with a placement: %d. Each keeps a node after the loss of any %s.", placed, f.Goal))
}
