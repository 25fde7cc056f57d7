package raftfsm

import (
	"fmt"
	"slices"
	"time"
)

// Move is a step on a node's way out of the cluster, or back from one.
type Move struct {
	Node string   `json:"node"` // its id
	Kind MoveKind `json:"kind"`
}

// MoveKind is what a Move does.
type MoveKind string

// The kinds. An operator asks for Leave; the leader follows it with Remove once the node has no vote.
const (
	Drain   MoveKind = "drain"
	Undrain MoveKind = "undrain"
	Leave   MoveKind = "leave"
	Remove  MoveKind = "remove"
)

// The codes with which a Move or an Enrolment is refused.
const (
	LastNode Code = "last_node"
	Leaving  Code = "leaving"
	Removed  Code = "removed"
)

// former maps the id of each node that has ceased to be a member to a sentence that says why.
const former blobs = "former"

// Former says why the node with this id is no longer a member. It is empty for any other.
func (v View) Former(id string) string { return string(former.get(v.txn, []byte(id))) }

func (a *applier) moveNode(m Move) Result {
	node, ok := a.Node(m.Node)
	switch {
	case !ok && (m.Kind == Leave || m.Kind == Remove):
		return Result{}
	case !ok:
		return refusal(NotFound, "that node is no longer a member")
	}
	before := node
	switch m.Kind {
	case Drain:
		node.Drained = true
	case Undrain:
		if node.Leaving {
			return refusal(Leaving, fmt.Sprintf("the node %s is being removed, which cannot be undone", node.Name))
		}
		node.Drained = false
	case Leave:
		if err := NeedsHeir(node, a.Nodes()); err != nil {
			return refusal(LastNode, err.Error())
		}
		node.Drained, node.Leaving = true, true
	case Remove:
		a.retire(node, "was removed from its cluster")
		a.tendPool()
		return Result{}
	}
	if node.Drained != before.Drained || node.Leaving != before.Leaving {
		nodes.put(a.txn, []byte(node.ID), node)
		a.tell(Event{Type: string(m.Kind), Message: fmt.Sprintf("the node %s was asked to %s", node.Name, m.Kind)})
	}
	return Result{}
}

// NeedsHeir says why a node may not leave, if none of the members would be left to serve.
func NeedsHeir(node Node, members []Node) error {
	isHeir := func(n Node) bool { return node.Witness || n.Primary() || node.Fallback() && n.Fallback() }
	if slices.ContainsFunc(members, func(n Node) bool { return n.ID != node.ID && !n.Leaving && isHeir(n) }) {
		return nil
	}
	return fmt.Errorf("%s is the last node, witnesses and the fallback pool aside: add another first, or end the cluster with `lintel stop`", node.Name)
}

// retire ends a membership, and bars its id for good.
func (a *applier) retire(node Node, fate string) {
	message := fmt.Sprintf("the node %s %s", node.Name, fate)
	nodes.remove(a.txn, []byte(node.ID))
	former.put(a.txn, []byte(node.ID), []byte(message+" at "+a.now.Format(time.RFC3339)))
	a.tell(Event{Type: "removed", Message: message})
}
