package posture

import (
	"fmt"
	"slices"

	"lintel/node/plural"
)

// dns judges whether the cluster's name would still be answered after the worst loss, and could name every node.
func (f Facts) dns() Part {
	if !f.Named {
		return Part{Status: Met, Found: "The policy has no dns, so visitors find the nodes in some other way."}
	}
	servers := f.nodes(func(n Node) bool { return n.DNS != "" && !n.Leaving })
	living := those(servers, Node.alive)
	found := "No living node answers DNS."
	if len(living) > 0 {
		found = fmt.Sprintf("DNS is answered by %s.", spread(living, f.Goal))
	}
	if domains := domainsOf(living, f.Goal); len(domains) < 2 {
		if len(domains) == 1 {
			found += fmt.Sprintf(" Losing %s leaves none.", domains[0].name)
		}
		return f.moreServers(Part{Status: NotMet, Found: found}, servers)
	}
	hidden := f.nodes(func(n Node) bool { return !n.Witness && !n.Leaving && !n.public() })
	if len(hidden) == 0 || len(f.nodes(func(n Node) bool { return !n.Witness && n.public() })) == 0 { // then --http stands in
		return f.ifLabelled(living, found)
	}
	p := Part{
		Status: NotMet, Found: fmt.Sprintf("%s No answer can name %s, for want of a --public-ip.", found, list(hidden)),
		Fix: "Restart each with its address, one at a time.", Cost: plural.Of(len(hidden), "restart") + ".",
	}
	for _, n := range first(hidden) {
		p.Commands = append(p.Commands, restart(n, "--public-ip <PUBLIC_IP>"))
	}
	return blaming(hidden, p)
}

// moreServers turns to the nodes that the cluster has before it asks for a new one.
func (f Facts) moreServers(p Part, servers []Node) Part {
	const flag = "--dns <DNS_ADDRESS>"
	if down := those(servers, Node.gone); len(down) > 0 {
		return f.revive(p, down)
	}
	p.Fix = fmt.Sprintf("Answer DNS from one more %s, and add it to the name's delegation.", f.Goal)
	p.Cost, p.Commands = "1 machine. It may be small, with --witness.", []string{f.join(flag)}
	if apart := f.nodes(func(n Node) bool {
		return n.alive() && !n.Leaving && !slices.ContainsFunc(servers, func(server Node) bool { return server.domain(f.Goal) == n.domain(f.Goal) })
	}); len(apart) > 0 {
		p.Cost, p.Commands = "1 restart.", []string{restart(apart[0], flag)}
	}
	return p
}
