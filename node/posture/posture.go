// Package posture tells an operator how much a cluster can lose, and what would let it lose more.
//
// A Surveyor gathers Facts from this node's state and from each node's Gauge, and Judge, which is pure,
// makes a Report of them. Nothing here changes anything, parses a document, needs a quorum or runs unasked.
// What cannot be learned in time is a fact too, and its part is not evaluated. All is safe for concurrent use.
package posture

import (
	"time"

	"lintel/gossip"
	"lintel/node/cluster"
	"lintel/pipeline"
	"lintel/raftfsm"
)

// Status is how a part, or the whole, stands to the goal.
type Status string

// The statuses.
const (
	Met          Status = "met"
	NotMet       Status = "not_met"
	NotEvaluated Status = "not_evaluated"
)

// Report is a cluster's posture.
type Report struct {
	Goal pipeline.Goal `json:"goal"`
	// Status is the worst of the required parts'.
	Status Status `json:"status"`
	// Stale is set if the node that answered could not catch up with a leader.
	Stale bool   `json:"stale"`
	Parts []Part `json:"parts"`
}

// Part is one thing that is judged.
type Part struct {
	// Name says which.
	Name string `json:"name"`
	// Required is false for advice, which never fails the goal.
	Required bool   `json:"required"`
	Status   Status `json:"status"`
	// Found is what was seen, in a sentence.
	Found string `json:"found"`
	// Count is how many nodes, tenants or certificates are at fault, and Names has the first of them.
	Count int      `json:"count,omitempty"`
	Names []string `json:"names,omitempty"`
	// Fix says what to do about it.
	Fix string `json:"fix,omitempty"`
	// Cost says what that takes.
	Cost string `json:"cost,omitempty"`
	// Commands are lines for a POSIX shell, with placeholders such as <DATA_DIR>.
	Commands []string `json:"commands,omitempty"`
}

// Facts is all that is judged.
type Facts struct {
	Now   time.Time
	Goal  pipeline.Goal
	Stale bool
	Access
	Nodes   []Node
	Tenants Census

	BackupPolicy *pipeline.BackupPolicy
	Backups      raftfsm.Backups
	Drill        *raftfsm.Drill
	Upgrading    bool
	// Named is set if the policy has a name in DNS.
	Named bool
}

// Node is a member, and what it said of itself.
type Node struct {
	raftfsm.Node
	Status gossip.Status
	Votes  bool
	cluster.Vitals
	// Silence says why there are no Vitals from a node that is not known to be gone.
	Silence string
}

// Judge holds the facts against their goal.
func Judge(f Facts) Report {
	report := Report{Goal: f.Goal, Status: Met, Stale: f.Stale}
	for _, check := range []struct {
		name     string
		required bool
		judge    func() Part
	}{
		{"voters", true, f.voters},
		{"capacity", true, f.capacity},
		{"placements", true, f.placements},
		{"disk", true, f.disk},
		{"canaries", false, f.canaries},
		{"fallback", false, f.fallback},
		{"dns", false, f.dns},
		{"origins", false, f.origins},
		{"probes", false, f.probes},
		{"certificates", false, f.certificates},
		{"backup", false, f.backup},
		{"drill", false, f.drill},
		{"versions", false, f.versions},
	} {
		part := check.judge()
		part.Name, part.Required = check.name, check.required
		if part.Required && part.Status != Met && report.Status != NotMet {
			report.Status = part.Status
		}
		report.Parts = append(report.Parts, part)
	}
	return report
}
