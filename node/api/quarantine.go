package api

import (
	"time"

	"lintel/raftfsm"
)

// Quarantine is all that the nodes hold apart, and why.
type Quarantine struct {
	Cases      []Case          `json:"cases"`
	Signatures []Signature     `json:"signatures"`
	Orders     []raftfsm.Order `json:"orders"`
	// Crashes are the last 200, the newest first.
	Crashes    []Crash   `json:"crashes"`
	Unanswered []Silence `json:"unanswered"`
}

// Standing says where a tenant is in quarantine.
type Standing struct {
	// Quarantined is true if it has a case on any node, or an order.
	Quarantined bool        `json:"quarantined"`
	Cases       []Case      `json:"cases"`
	Signatures  []Signature `json:"signatures"`
}

// Ruling is the outcome of quarantining or releasing a tenant by hand.
type Ruling struct {
	// Name is the tenant's.
	Name string `json:"name"`
	// Quarantined is false after a release.
	Quarantined bool      `json:"quarantined"`
	Unanswered  []Silence `json:"unanswered"`
}

// Case is a tenant in quarantine on one node.
type Case struct {
	// Tenant is the one that is held.
	Tenant string `json:"tenant"`
	// Node is where.
	Node string `json:"node"`
	// Revision is the one that it had then.
	Revision uint64 `json:"revision"`
	// State is suspected or convicted, or confined if it is only there by hand.
	State string `json:"state"`
	// ByHand says that an operator ordered it.
	ByHand bool `json:"by_hand"`
	// Reason says why it is there.
	Reason string `json:"reason"`
	// Since is when it came.
	Since time.Time `json:"since"`
	// Until is when it is let out on parole.
	Until time.Time `json:"until,omitzero"`
	// Worker is the index of its quarantine worker.
	Worker int `json:"worker"`
	// Evidence is the crashes that point to it.
	Evidence []Crash `json:"evidence"`
}

// Crash is the death of a process.
type Crash struct {
	// Time is when it died.
	Time time.Time `json:"time"`
	// Node is where.
	Node string `json:"node"`
	// Role is the process's, such as worker.
	Role string `json:"role"`
	// Index tells apart the processes of one role.
	Index int `json:"index"`
	// Cause says how it died.
	Cause string `json:"cause"`
	// Running names the tenants that it was working for just then.
	Running []string `json:"running"`
	// Held names the first of the HeldCount that it had loaded.
	Held      []string `json:"held"`
	HeldCount int      `json:"held_count"`
}

// Signature is a kind of request that a node refuses, since its like brought workers down.
type Signature struct {
	// Tenant is the one whose requests are refused.
	Tenant string `json:"tenant"`
	// Node is where.
	Node string `json:"node"`
	// Revision is the one that they failed on.
	Revision uint64 `json:"revision"`
	// Client is where they come from. If it is absent, any matches.
	Client string `json:"client,omitempty"`
	// Method is theirs. If it is absent, any matches.
	Method string `json:"method,omitempty"`
	// Path is theirs. If it is absent, any matches.
	Path string `json:"path,omitempty"`
	// Failures counts those that were put down to them.
	Failures int `json:"failures"`
	// Since is when the refusal began.
	Since time.Time `json:"since"`
	// Until is when it ends.
	Until time.Time `json:"until"`
}

// Silence is a node that was asked, and did not answer.
type Silence struct {
	// Node is its name.
	Node string `json:"node"`
	// Reason says what came in place of an answer.
	Reason string `json:"reason"`
}

// QuarantineRequest puts a tenant in quarantine by hand.
type QuarantineRequest struct {
	// Reason is one line, for whoever looks later.
	Reason string `json:"reason,omitempty"`
}
