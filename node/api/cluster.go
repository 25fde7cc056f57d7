package api

import (
	"net/netip"
	"time"

	"lintel/gossip"
	"lintel/pipeline"
	"lintel/raftfsm"
)

// Cluster is the nodes, and what loss they would survive.
type Cluster struct {
	// Leader is a name, or empty while there is none.
	Leader string   `json:"leader"`
	Nodes  []Member `json:"nodes"`
	// Joining names the nodes that are still copying the log, and have no ring yet.
	Joining []string `json:"joining,omitempty"`
	// FailureTolerance is how many more voters may fail.
	FailureTolerance int `json:"failure_tolerance"`
	// These say whether any one zone, or region, may fail as a whole.
	SurvivesZoneLoss   bool `json:"survives_zone_loss"`
	SurvivesRegionLoss bool `json:"survives_region_loss"`
	// Warnings say what needs an operator.
	Warnings []string `json:"warnings,omitempty"`
}

// Member is a node as its cluster knows it.
type Member struct {
	Name    string        `json:"name"`
	ID      string        `json:"id"`
	Ring    string        `json:"ring"`
	Pool    raftfsm.Pool  `json:"pool,omitempty"`
	Voter   bool          `json:"voter"`
	Status  gossip.Status `json:"status"`
	Region  string        `json:"region"`
	Zone    string        `json:"zone"`
	Version string        `json:"version"`
	HTTP    string        `json:"http"`
	HTTPS   string        `json:"https"`
	Admin   string        `json:"admin"`
	Cluster string        `json:"cluster"`
	Witness bool          `json:"witness"`
	Drained bool          `json:"drained"`
	Leaving bool          `json:"leaving,omitempty"`

	PublicIPs []netip.Addr `json:"public_ips"`
	DNS       string       `json:"dns,omitempty"`
}

// Removal is the outcome of removing a node.
type Removal struct {
	Name    string `json:"name"`
	ID      string `json:"id"`
	Removed bool   `json:"removed"`
}

// Rotation is how the move to a new cluster secret stands.
type Rotation struct {
	State      string `json:"state"`
	WaitingFor string `json:"waiting_for,omitempty"`
}

// Upgrade is the cluster's move to a new build.
type Upgrade struct {
	ID      string               `json:"id"`
	SHA256  string               `json:"sha256"`
	State   raftfsm.UpgradeState `json:"state"`
	Reason  string               `json:"reason,omitempty"`
	Started time.Time            `json:"started"`
	Nodes   []UpgradeNode        `json:"nodes"`
}

// UpgradeNode is one node's part in an upgrade.
type UpgradeNode struct {
	Name  string               `json:"name"`
	Ring  string               `json:"ring"`
	State raftfsm.UpgradeState `json:"state"`
}

// Backups is how the stored backups stand.
type Backups struct {
	raftfsm.Backups
	Next time.Time `json:"next,omitzero"`
}

// Drill is a rehearsal on record.
type Drill struct {
	Name   string    `json:"name"`
	Passed bool      `json:"passed"`
	Time   time.Time `json:"time"`
	Author string    `json:"author"`
}

// DrillRequest records a rehearsal.
type DrillRequest struct {
	Name   string `json:"name"`
	Passed *bool  `json:"passed"`
}

// RotationRequest begins a rotation, or asks how it stands.
type RotationRequest struct {
	Secret string `json:"secret"`
}

// UpgradeRequest begins an upgrade.
type UpgradeRequest struct {
	SHA256 string `json:"sha256"`
}

// Policy is the settings of the whole cluster.
type Policy = pipeline.Policy
