package posture

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"lintel/gossip"
	"lintel/node/plural"
	"lintel/pipeline"
)

func (n Node) alive() bool { return n.Status == gossip.Alive }
func (n Node) gone() bool  { return n.Status.Gone() }

// primary reports whether it is meant to take traffic as long as all is well.
func (n Node) primary() bool { return !n.Witness && !n.Fallback() && !n.Leaving }

// carries reports whether it is known to take that traffic now.
func (n Node) carries() bool { return n.primary() && n.alive() && !n.Drained && n.Serving }

// public reports whether DNS has an address for it.
func (n Node) public() bool { return len(n.PublicIPs) > 0 }

// labelled reports whether it is known which nodes it would be lost with.
func (n Node) labelled(level pipeline.Goal) bool {
	return level == pipeline.SurviveNode || level == pipeline.SurviveZone && n.Zone != "" || level == pipeline.SurviveRegion && n.Region != ""
}

// domain names what it would be lost with. Without a label it is taken to be alone, which is the best
// case: what fails then fails in any case, and what passes is not evaluated.
func (n Node) domain(level pipeline.Goal) string {
	switch {
	case level == pipeline.SurviveNode || !n.labelled(level):
		return "the node " + n.Name
	case level == pipeline.SurviveRegion:
		return "the region " + n.Region
	}
	return "the zone " + strings.TrimPrefix(n.Region+"/"+n.Zone, "/")
}

func those(nodes []Node, keep func(Node) bool) []Node {
	return slices.DeleteFunc(slices.Clone(nodes), func(n Node) bool { return !keep(n) })
}

func (f Facts) nodes(keep func(Node) bool) []Node { return those(f.Nodes, keep) }

func namesOf(nodes []Node) []string {
	names := make([]string, len(nodes))
	for i, n := range nodes {
		names[i] = n.Name
	}
	return names
}

func list(nodes []Node) string { return some(namesOf(nodes), len(nodes)) }

// domain is nodes that are lost together.
type domain struct {
	name  string
	nodes []Node
}

// domainsOf gives them in the order of their names.
func domainsOf(nodes []Node, level pipeline.Goal) (domains []domain) {
	byName := map[string][]Node{}
	for _, n := range nodes {
		byName[n.domain(level)] = append(byName[n.domain(level)], n)
	}
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		domains = append(domains, domain{name, byName[name]})
	}
	return domains
}

// worstLoss returns the domain that weighs most. There must be nodes.
func worstLoss(nodes []Node, level pipeline.Goal, weigh func([]Node) int) domain {
	return slices.MaxFunc(domainsOf(nodes, level), func(a, b domain) int { return weigh(a.nodes) - weigh(b.nodes) })
}

// spread says where nodes are: "n1, n2 in the zone a; n3 in the zone b".
func spread(nodes []Node, level pipeline.Goal) string {
	if level == pipeline.SurviveNode {
		return list(nodes)
	}
	var places []string
	for _, d := range domainsOf(those(nodes, func(n Node) bool { return n.labelled(level) }), level) {
		places = append(places, list(d.nodes)+" in "+d.name)
	}
	if bare := those(nodes, func(n Node) bool { return !n.labelled(level) }); len(bare) > 0 {
		places = append(places, fmt.Sprintf("%s with no %s", list(bare), level))
	}
	return strings.Join(places, "; ")
}

func blaming(nodes []Node, p Part) Part {
	p.Count, p.Names = len(nodes), namesOf(first(nodes))
	return p
}

// ifLabelled lets a part that is met stand only if it is known where the nodes are that it rests on.
func (f Facts) ifLabelled(nodes []Node, found string) Part {
	bare := those(nodes, func(n Node) bool { return !n.labelled(f.Goal) })
	if len(bare) == 0 {
		return Part{Status: Met, Found: found}
	}
	p := Part{
		Status: NotEvaluated, Found: fmt.Sprintf("No --%s was given to %s, so it is not known which nodes would be lost together.", f.Goal, list(bare)),
		Fix: fmt.Sprintf("Restart each with its %s, one at a time.", f.Goal), Cost: plural.Of(len(bare), "restart") + ".",
	}
	for _, n := range first(bare) {
		p.Commands = append(p.Commands, restart(n, "--"+string(f.Goal), "<"+strings.ToUpper(string(f.Goal))+">"))
	}
	return blaming(bare, p)
}

// unmeasured is the part that lacks a figure from the nodes for which why gives a reason, if there are any.
func (f Facts) unmeasured(figure string, why func(Node) string) (Part, bool) {
	lacking := f.nodes(func(n Node) bool { return !n.gone() && why(n) != "" })
	if len(lacking) == 0 {
		return Part{}, false
	}
	return blaming(lacking, Part{
		Status: NotEvaluated, Found: fmt.Sprintf("The %s of %s could not be measured (%s: %s).", figure, list(lacking), lacking[0].Name, why(lacking[0])),
		Fix: "See what its log says, and ask again.", Cost: "None.", Commands: f.askAgain(),
	}), true
}

// revive is the fix for members that are down.
func (f Facts) revive(p Part, down []Node) Part {
	p.Fix, p.Cost = fmt.Sprintf("Start %s again. In place of one that is lost for good, add a node, and then remove it with `lintel leave`.", list(down)), "None."
	for _, n := range first(down) {
		p.Commands = append(p.Commands, start(n))
	}
	return blaming(down, p)
}
