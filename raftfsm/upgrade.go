package raftfsm

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"lintel/pipeline/ring"
)

const upgrades table[Upgrade] = "upgrades" // upgradeKey → the latest

const upgradeKey = "latest"

// UpgradeRunning refuses a second upgrade.
const UpgradeRunning Code = "upgrade_running"

// UpgradeState is how far an Upgrade, or one node in it, has come.
type UpgradeState string

// The states of an upgrade.
const (
	Upgrading       UpgradeState = "running"
	UpgradeComplete UpgradeState = "complete"
	UpgradeUndoing  UpgradeState = "rolling_back"
	UpgradeUndone   UpgradeState = "rolled_back"
)

// The states of a node in an upgrade.
const (
	NodeWaiting   UpgradeState = "waiting"
	NodeMoving    UpgradeState = "upgrading"
	NodeUpgraded  UpgradeState = "upgraded"
	NodeReturning UpgradeState = "returning"
	NodeReturned  UpgradeState = "returned"
)

// Upgrade is the move of a cluster to the build with one SHA-256. It names no file: each node knows its own.
type Upgrade struct {
	ID      string       `json:"id"`
	SHA256  string       `json:"sha256"`
	State   UpgradeState `json:"state"`
	Reason  string       `json:"reason,omitempty"`
	Started time.Time    `json:"started"`
	// Changed is the time of its last step.
	Changed time.Time `json:"changed"`
	// Nodes are in the order of their turns.
	Nodes []UpgradeNode `json:"nodes"`
}

// UpgradeNode is one node's part in an Upgrade.
type UpgradeNode struct {
	ID    string       `json:"id"`
	Name  string       `json:"name"`
	Ring  ring.Ring    `json:"ring"`
	State UpgradeState `json:"state"`
}

// Active reports whether the upgrade has yet to end.
func (u Upgrade) Active() bool { return u.State == Upgrading || u.State == UpgradeUndoing }

// StateOf returns a node's state, which is empty if it has no part.
func (u Upgrade) StateOf(node string) UpgradeState {
	if i := u.place(node); i >= 0 {
		return u.Nodes[i].State
	}
	return ""
}

func (u Upgrade) place(node string) int {
	return slices.IndexFunc(u.Nodes, func(n UpgradeNode) bool { return n.ID == node })
}

// UpgradeStep begins an upgrade if it has a SHA256. Otherwise it moves a node, or with none the whole
// upgrade, to a state. A step that no longer fits does nothing.
type UpgradeStep struct {
	ID     string `json:"id"`
	SHA256 string `json:"sha256,omitempty"`
	// Last is the node that goes last in its ring: the leader.
	Last   string       `json:"last,omitempty"`
	Node   string       `json:"node,omitempty"`
	To     UpgradeState `json:"to,omitempty"`
	Reason string       `json:"reason,omitempty"`
}

// Upgrade returns the latest, or the zero Upgrade.
func (v View) Upgrade() Upgrade {
	u, _ := upgrades.get(v.txn, []byte(upgradeKey))
	return u
}

func (a *applier) stepUpgrade(step UpgradeStep) Result {
	u := a.Upgrade()
	var message string
	switch i := u.place(step.Node); {
	case step.SHA256 != "" && step.ID != u.ID:
		if u.Active() {
			return refusal(UpgradeRunning, fmt.Sprintf("the upgrade %s has not ended: wait for it, or abort it", u.ID))
		}
		if a.Policy().Frozen {
			return refusal(Frozen, "the policy is frozen, so no upgrade begins")
		}
		u, message = a.newUpgrade(step), "began, to the build with SHA-256 "+step.SHA256
	case step.ID != u.ID:
		return Result{}
	case step.Node == "" && u.mayBecome(step.To):
		u.State, u.Reason, message = step.To, cmp.Or(u.Reason, step.Reason), "is "+string(step.To)
		if step.Reason != "" {
			message += ": " + step.Reason
		}
	case i >= 0 && u.mayMove(u.Nodes[i].State, step.To):
		u.Nodes[i].State, message = step.To, fmt.Sprintf("has the node %s %s", u.Nodes[i].Name, step.To)
	default:
		return Result{}
	}
	u.Changed = a.now
	upgrades.put(a.txn, []byte(upgradeKey), u)
	a.tell(Event{Type: "upgrade", Message: fmt.Sprintf("the upgrade %s %s", u.ID, message)})
	return Result{}
}

func (a *applier) newUpgrade(step UpgradeStep) Upgrade {
	u := Upgrade{ID: step.ID, SHA256: step.SHA256, State: Upgrading, Started: a.now}
	nodes := a.Nodes()
	last := ring.Canary
	for _, node := range nodes {
		if !node.Fallback() {
			last = max(last, node.Ring)
		}
	}
	for _, node := range nodes {
		if node.Fallback() { // even one that is still joining
			node.Ring = ring.Fallback
		}
		u.Nodes = append(u.Nodes, UpgradeNode{ID: node.ID, Name: node.Name, Ring: cmp.Or(node.Ring, last), State: NodeWaiting})
	}
	if i := u.place(step.Last); i >= 0 {
		leader := u.Nodes[i]
		u.Nodes = append(slices.Delete(u.Nodes, i, i+1), leader)
	}
	slices.SortStableFunc(u.Nodes, func(a, b UpgradeNode) int { return cmp.Compare(a.Ring, b.Ring) })
	return u
}

func (u Upgrade) mayBecome(to UpgradeState) bool {
	return u.State == Upgrading && (to == UpgradeComplete || to == UpgradeUndoing) || u.State == UpgradeUndoing && to == UpgradeUndone
}

func (u Upgrade) mayMove(from, to UpgradeState) bool {
	switch to {
	case NodeMoving:
		return u.State == Upgrading && from == NodeWaiting
	case NodeUpgraded:
		return u.State == Upgrading && from == NodeMoving
	case NodeReturning:
		return u.State == UpgradeUndoing && (from == NodeMoving || from == NodeUpgraded)
	default:
		return to == NodeReturned && from == NodeReturning
	}
}
