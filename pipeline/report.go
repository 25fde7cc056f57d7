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
	// Unready names the rollouts that bring a dataset which it has yet to compile.
	Unready []string `json:"unready,omitempty"`
	// Doubtful is set while one of its processes may be failing, and it is too early to say.
	Doubtful bool `json:"doubtful,omitempty"`
	// Trouble says why the node cannot take changes, if it cannot.
	Trouble  string     `json:"trouble,omitempty"`
	Evidence []Evidence `json:"evidence,omitempty"`
	// Bystanders is all the traffic so far of the tenants that were not on their
	// way. Its Errors are only those that Lintel itself was to blame for.
	Bystanders gate.Counts `json:"bystanders,omitzero"`
}

// Evidence is all that one node has seen of one revision since its rollout began.
type Evidence struct {
	Rollout  string `json:"rollout"`
	Tenant   string `json:"tenant"`
	Revision uint64 `json:"revision"`
	// Comparable is set if there is an old revision to compare with, and the
	// rollout has not said that the tenant's answers are meant to get worse.
	Comparable bool         `json:"comparable,omitempty"`
	Traffic    gate.Traffic `json:"traffic,omitzero"`
	// Paired is the part of Traffic that the node gave to both revisions in turn.
	Paired gate.Traffic `json:"paired,omitzero"`
	// Refusal says why the node will not serve it: its taster or workers would
	// not take it, or its shield has Vetoed it.
	Refusal string `json:"refusal,omitempty"`
	Vetoed  bool   `json:"vetoed,omitempty"`
	// Unsure is set while the node is still trying its origins, or suspects it of a crash.
	Unsure bool `json:"unsure,omitempty"`
	// Unreachable says which origins could not be reached, and WasReachable that
	// the old revision's could.
	Unreachable  string `json:"unreachable,omitempty"`
	WasReachable bool   `json:"was_reachable,omitempty"`
	// Deaths counts how often processes were killed from outside, as by the
	// kernel for want of memory, while they held it. Death describes the last.
	Deaths int    `json:"deaths,omitempty"`
	Death  string `json:"death,omitempty"`
}

// Division asks the nodes that serve a revision to give some of its requests to the one before.
type Division struct {
	Tenant   string `json:"tenant"`
	Revision uint64 `json:"revision"`
	// Withhold gives the old one all the requests, rather than every other.
	Withhold bool `json:"withhold,omitempty"`
}
