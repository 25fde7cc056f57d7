package view

import (
	"slices"
	"strings"

	"lintel/gossip"
	"lintel/node/api"
	"lintel/node/cli/screen"
	"lintel/node/plural"
)

// ClusterStatus is what the cluster's screen is made from.
type ClusterStatus struct {
	Cluster api.Cluster `json:"cluster"`
	Frozen  bool        `json:"frozen"`
	Tenants int         `json:"tenants"`
	// Rollouts are the latest, the newest first.
	Rollouts []*api.Rollout `json:"rollouts"`
	Cases    []api.Case     `json:"cases"`
}

// Cluster is one screen for the cluster.
func (v View) Cluster(s ClusterStatus) []screen.Text {
	var troubles []screen.Text
	alive := 0
	for _, n := range s.Cluster.Nodes {
		switch n.Status {
		case gossip.Alive:
			alive++
		case gossip.Left:
			troubles = append(troubles, screen.Sprintf("%s has %s", n.Name, v.state("left")))
		default:
			troubles = append(troubles, screen.Sprintf("%s is %s", n.Name, v.state(string(n.Status))))
		}
	}
	state := v.state("healthy")
	switch {
	case s.Cluster.Leader == "":
		state = v.Paint(screen.Bad, "without a leader")
		troubles = append(troubles, "changes are refused, and traffic goes on")
	case len(troubles) > 0:
		state = v.state("degraded")
	}
	if s.Frozen {
		troubles = append(troubles, screen.Sprintf("changes are %s", v.state("frozen")))
	}
	for _, warning := range s.Cluster.Warnings {
		troubles = append(troubles, screen.Sprintf("%s %s", v.Paint(screen.Wary, "warning:"), warning))
	}
	lines := []screen.Text{screen.Sprintf("The cluster is %s: %d of %s alive, %s", state, alive, plural.Of(len(s.Cluster.Nodes), "node"), plural.Of(s.Tenants, "tenant"))}
	var cases screen.Table
	for _, c := range s.Cases {
		cases.Row(c.Tenant, c.Node, v.state(c.State), c.Reason)
	}
	return slices.Concat(lines, indent(troubles), v.latest(s.Rollouts), v.section("Quarantine", cases.Lines()), v.section("Nodes", v.Nodes(s.Cluster)))
}

// latest draws the rollouts that run, and lists the last few that have ended.
func (v View) latest(rollouts []*api.Rollout) (lines []screen.Text) {
	var running, ended []*api.Rollout
	for _, r := range rollouts {
		if r.State.Ended() {
			ended = append(ended, r)
		} else {
			running = append(running, r)
		}
	}
	for _, r := range running[:min(len(running), maxNamed)] {
		lines = append(append(lines, ""), v.Rollout(*r)...)
	}
	if more := len(running) - maxNamed; more > 0 {
		lines = append(lines, "", screen.Sprintf("and %d more on their way", more))
	}
	if len(ended) == 0 {
		return lines
	}
	return append(lines, v.section("Recent rollouts", v.Rollouts(ended[:min(len(ended), maxNamed)]))...)
}

// Nodes is the members.
func (v View) Nodes(c api.Cluster) []screen.Text {
	table := v.Table("NAME", "STATUS", "RING", "ROLE", "ZONE", "ADMIN", "VERSION")
	for _, n := range c.Nodes {
		status, role := v.state(string(n.Status)), "member"
		if n.Leaving {
			status += "," + v.state("leaving")
		} else if n.Drained {
			status += "," + v.state("drained")
		}
		switch {
		case n.Name == c.Leader:
			role = "leader"
		case n.Witness:
			role = "witness"
		case n.Voter:
			role = "voter"
		}
		table.Row(n.Name, status, orDash(n.Ring), role, orDash(strings.Trim(n.Region+"/"+n.Zone, "/")), orDash(n.Admin), orDash(n.Version))
	}
	for _, name := range c.Joining {
		table.Row(name, v.state("joining"), "-", "-", "-", "-", "-")
	}
	return table.Lines()
}
