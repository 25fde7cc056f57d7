package pipeline

import (
	"lintel/pipeline/gate"
	"lintel/pipeline/ring"
)

// Report is what a node tells the leader. Each is whole in itself, so a lost
// or repeated one does no harm, and a new leader needs no earlier ones.
type Report struct {
	Node string `json:"node"`
	// Applied is how far the node's copy of the log has come.
	Applied uint64 `json:"applied"`
	// Handled is the log index up to which the node has acted, as a member of Ring.
	Handled uint64    `json:"handled"`
	Ring    ring.Ring `json:"ring"`
	// Behind names the rollouts that it has put aside on the way, for their size, and not yet finished.
	Behind []string `json:"behind,omitempty"`
	// Batches counts its steps, so that a node at work can be told from one that is stuck.
	Batches uint64 `json:"batches"`
	// Trouble says why the node cannot take changes, if it cannot.
	Trouble  string     `json:"trouble,omitempty"`
	Evidence []Evidence `json:"evidence,omitempty"`
}

// Evidence is all that one node has seen of one member since its rollout began.
type Evidence struct {
	Rollout string       `json:"rollout"`
	Tenant  string       `json:"tenant"`
	Traffic gate.Traffic `json:"traffic,omitzero"`
	// Refusal says why the node's taster or workers would not take the revision.
	Refusal string `json:"refusal,omitempty"`
	// Deaths counts the processes that died holding it; Death describes the last.
	Deaths int    `json:"deaths,omitempty"`
	Death  string `json:"death,omitempty"`
}
