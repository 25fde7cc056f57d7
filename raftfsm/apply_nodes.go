package raftfsm

import (
	"fmt"

	"lintel/pipeline/ring"
)

func (a *applier) enrol(e Enrolment) Result {
	node := e.Node
	if result := a.refusalOfBuild(node); result.Refused {
		return result
	}
	if reason := a.Former(node.ID); reason != "" {
		return refusal(Removed, reason)
	}
	if known, ok := a.Node(node.ID); ok && known.Fallback() != node.Fallback() {
		return refusal(OtherPool, fmt.Sprintf("the node %s cannot change its pool: remove it, and have it join again with an empty --data-dir", node.Name))
	}
	for _, other := range a.Nodes() {
		if other.ID == node.ID || other.Name != node.Name {
			continue
		}
		if other.ID != e.Replaces {
			return refusal(NameTaken, fmt.Sprintf("the node at %s is already named %q: choose another --name", other.Cluster, node.Name))
		}
		a.retire(other, "was replaced by a new one of that name")
	}
	node.Enrolled, node.Ring = a.index, ring.None
	if known, ok := a.Node(node.ID); ok {
		node.Enrolled, node.Drained, node.Leaving = known.Enrolled, known.Drained, known.Leaving
		if !node.Witness {
			node.Ring = known.Ring
		}
	} else {
		a.tell(Event{Type: "joined", Message: fmt.Sprintf("the node %s joined, from %s", node.Name, node.Cluster)})
	}
	nodes.put(a.txn, []byte(node.ID), node)
	a.tendPool()
	return Result{}
}

func (a *applier) assignRings(rings map[string]ring.Ring) {
	for _, node := range a.Nodes() {
		if assigned, ok := rings[node.ID]; ok && assigned != node.Ring && !node.Witness && node.Fallback() == (assigned == ring.Fallback) {
			node.Ring = assigned
			a.tell(Event{Type: "ring", Message: fmt.Sprintf("the node %s is in %v", node.Name, assigned)})
			nodes.put(a.txn, []byte(node.ID), node)
		}
	}
	// A node that has moved owes its new ring's targets, which differ from its
	// old ring's only for the tenants that are on their way.
	for _, rollout := range a.Running() {
		if under, _ := sweeps.get(a.txn, []byte(rollout.ID)); !rollout.Sweeping || under.Chore == advancing {
			before := rollout
			a.startSweep(&rollout, sweep{Chore: advancing})
			a.save(before, rollout)
		}
	}
}
