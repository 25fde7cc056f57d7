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
	Crashes    []Crash         `json:"crashes"`
	Unanswered []Silence       `json:"unanswered"`
}

// Standing says where a tenant is in quarantine.
type Standing struct {
	Quarantined bool        `json:"quarantined"`
	Cases       []Case      `json:"cases"`
	Signatures  []Signature `json:"signatures"`
}

// Ruling is the outcome of quarantining or releasing a tenant by hand.
type Ruling struct {
	Name        string    `json:"name"`
	Quarantined bool      `json:"quarantined"`
	Unanswered  []Silence `json:"unanswered"`
}

// Case is a tenant in quarantine on one node.
type Case struct {
	Tenant   string    `json:"tenant"`
	Node     string    `json:"node"`
	Revision uint64    `json:"revision"`
	State    string    `json:"state"`
	ByHand   bool      `json:"by_hand"`
	Reason   string    `json:"reason"`
	Since    time.Time `json:"since"`
	Until    time.Time `json:"until,omitzero"`
	Worker   int       `json:"worker"`
	Evidence []Crash   `json:"evidence"`
}

// Crash is the death of a process.
type Crash struct {
	Time      time.Time `json:"time"`
	Node      string    `json:"node"`
	Role      string    `json:"role"`
	Index     int       `json:"index"`
	Cause     string    `json:"cause"`
	Running   []string  `json:"running"`
	Held      []string  `json:"held"`
	HeldCount int       `json:"held_count"`
}

// Signature is a kind of request that a node refuses, since its like brought workers down.
type Signature struct {
	Tenant   string    `json:"tenant"`
	Node     string    `json:"node"`
	Revision uint64    `json:"revision"`
	Client   string    `json:"client,omitempty"`
	Method   string    `json:"method,omitempty"`
	Path     string    `json:"path,omitempty"`
	Failures int       `json:"failures"`
	Since    time.Time `json:"since"`
	Until    time.Time `json:"until"`
}

// Silence is a node that was asked, and did not answer.
type Silence struct {
	Node   string `json:"node"`
	Reason string `json:"reason"`
}

// QuarantineRequest puts a tenant in quarantine by hand.
type QuarantineRequest struct {
	Reason string `json:"reason,omitempty"`
}
