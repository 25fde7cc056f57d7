package pipeline

import (
	"fmt"
	"slices"
	"time"

	"lintel/pipeline/ring"
)

// silence is how long a node may go without a report before it counts as late.
const silence = 3 * time.Second

// Node is a member of the cluster, as the leader sees it.
type Node struct {
	ID   string
	Name string
	Ring ring.Ring
	Dead bool
	// Region and Drained matter only to a rollout with placements.
	Region  string
	Drained bool
	// Report is its latest, which came at Heard. Both are zero if none has.
	Report Report
	Heard  time.Time
}

// Silent reports whether the leader has not heard from the node of late.
func (n Node) Silent(now time.Time) bool {
	return now.Sub(n.Heard) > silence
}

// nodesIn returns the living nodes of a ring.
func nodesIn(nodes []Node, r ring.Ring) []Node {
	var in []Node
	for _, n := range nodes {
		if n.Ring == r && !n.Dead {
			in = append(in, n)
		}
	}
	return in
}

// lateNodes returns the living nodes, of this ring and all before it, that
// have yet to do what the rollout last asked.
func lateNodes(c Cluster, r Rollout) []Node {
	var late []Node
	for each := ring.Canary; each <= max(r.Reached, ring.Canary); each++ {
		for _, n := range nodesIn(c.Nodes, each) {
			if n.Report.Handled < r.Step || slices.Contains(n.Report.Behind, r.ID) || n.Report.Ring != n.Ring || n.Silent(c.Now) {
				late = append(late, n)
			}
		}
	}
	return late
}

// nextIsUnready reports whether a node of the next ring is still compiling what the rollout brings. If
// it were sent on, that node's other changes would wait. A node that fails at it stops saying so.
func nextIsUnready(c Cluster, r Rollout) bool {
	return slices.ContainsFunc(c.Nodes, func(n Node) bool {
		return n.Ring == r.Reached+1 && !n.Dead && !n.Silent(c.Now) && slices.Contains(n.Report.Unready, r.ID)
	})
}

func describeDelay(late []Node) string {
	waited := Duration(patience)
	switch {
	case len(late) == 0:
		return fmt.Sprintf("no canary was alive for %s", waited)
	case late[0].Report.Trouble != "":
		return fmt.Sprintf("%s could not take it within %s: %s", late[0].Name, waited, late[0].Report.Trouble)
	default:
		return fmt.Sprintf("%s is alive, but did not confirm it within %s", late[0].Name, waited)
	}
}

func names(nodes []Node) []string {
	names := make([]string, len(nodes))
	for i, n := range nodes {
		names[i] = n.Name
	}
	return names
}
