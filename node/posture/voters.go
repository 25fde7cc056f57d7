package posture

import (
	"fmt"
	"slices"

	"lintel/node/plural"
	"lintel/pipeline"
)

// quorumDomains is the fewest over which a majority outlasts any one.
const quorumDomains = 3

// voters judges whether changes could still be made after the worst loss.
func (f Facts) voters() Part {
	voters := f.nodes(func(n Node) bool { return n.Votes })
	living, quorum := those(voters, Node.alive), len(voters)/2+1
	if len(living) == 0 {
		return Part{Status: NotEvaluated, Found: "This node knows of no living voter.", Fix: "Ask another node.", Cost: "None.", Commands: elsewhere(f)}
	}
	lost := worstLoss(living, f.Goal, func(nodes []Node) int { return len(nodes) })
	left := len(living) - len(lost.nodes)
	found := fmt.Sprintf("Living voters: %d of %d (%s). Losing %s leaves %d, and a quorum is %d.", len(living), len(voters), spread(living, f.Goal), lost.name, left, quorum)
	switch {
	case len(living) < quorum:
		p := f.revive(Part{Status: NotMet, Found: fmt.Sprintf("Living voters: %d of %d (%s). The quorum of %d is lost already.", len(living), len(voters), list(living), quorum)},
			those(voters, func(n Node) bool { return !n.alive() }))
		p.Fix = fmt.Sprintf("Start %s again. Only if they are lost for good, use `lintel recover`, which may lose changes.", some(p.Names, p.Count))
		return p
	case left < quorum:
		return f.moreVoters(Part{Status: NotMet, Found: found})
	case f.Stale:
		return Part{
			Status: NotEvaluated, Found: "This node cannot reach a leader, so the voters that it knows of may not be today's.",
			Fix: "Ask again once there is a leader.", Cost: "None.", Commands: f.askAgain(),
		}
	}
	return f.ifLabelled(living, found)
}

func elsewhere(f Facts) []string {
	f.URL = "<ADMIN_ADDRESS>"
	return f.askAgain()
}

// moreVoters relies on the leader, which spreads the votes by itself once it has nodes in enough places.
func (f Facts) moreVoters(p Part) Part {
	members := f.nodes(func(n Node) bool { return !n.Leaving && !n.Fallback() }) // which is the last to get a vote
	lacking, down := quorumDomains-len(domainsOf(members, f.Goal)), those(members, Node.gone)
	switch {
	case lacking > 0:
		p.Fix = fmt.Sprintf("Add %s, so that there are nodes in three %ss. Votes move there by themselves.", plural.Of(lacking, "node"), f.Goal)
		if f.Goal == pipeline.SurviveNode {
			p.Fix = fmt.Sprintf("Add %s. Votes move there by themselves.", plural.Of(lacking, "node"))
		}
		p.Cost, p.Commands = plural.Of(lacking, "machine")+". One may be small, with --witness.", slices.Repeat([]string{f.join()}, lacking)
	case len(down) > 0:
		return f.revive(p, down)
	default:
		p.Fix, p.Cost, p.Commands = "There are nodes in enough places. Votes move to them once they have caught up.", "A wait.", f.askAgain()
	}
	return p
}
