package cluster

import (
	"lintel/gossip"
	"lintel/raftfsm"
)

// Tolerance says what the voters among members can lose, beyond those that are not known to be alive.
func Tolerance(members []Member) raftfsm.Tolerance {
	var voters []raftfsm.Candidate
	for _, m := range members {
		if m.Votes {
			voters = append(voters, raftfsm.Candidate{Region: m.Region, Zone: m.Zone, Gone: m.Status != gossip.Alive})
		}
	}
	return raftfsm.ToleranceOf(voters)
}

// Records returns what the state holds of each member.
func Records(members []Member) []raftfsm.Node {
	nodes := make([]raftfsm.Node, len(members))
	for i, m := range members {
		nodes[i] = m.Node
	}
	return nodes
}
