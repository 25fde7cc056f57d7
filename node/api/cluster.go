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
	Leader string `json:"leader"`
	// Nodes are the members.
	Nodes []Member `json:"nodes"`
	// Joining names the nodes that are still copying the log, and have no ring yet.
	Joining []string `json:"joining,omitempty"`
	// FailureTolerance is how many more voters may fail.
	FailureTolerance int `json:"failure_tolerance"`
	// SurvivesZoneLoss says whether any one zone may fail as a whole.
	SurvivesZoneLoss bool `json:"survives_zone_loss"`
	// SurvivesRegionLoss says whether any one region may.
	SurvivesRegionLoss bool `json:"survives_region_loss"`
	// Warnings say what needs an operator.
	Warnings []string `json:"warnings,omitempty"`
}

// Member is a node as its cluster knows it.
type Member struct {
	// Name is its --name.
	Name string `json:"name"`
	// ID is that of its data directory.
	ID string `json:"id"`
	// Ring is where it comes in a rollout, such as canary or wave-1. A witness has none.
	Ring string       `json:"ring"`
	Pool raftfsm.Pool `json:"pool,omitempty"`
	// Voter says whether it counts for the quorum.
	Voter  bool          `json:"voter"`
	Status gossip.Status `json:"status"`
	// Region is its --region.
	Region string `json:"region"`
	// Zone is its --zone.
	Zone string `json:"zone"`
	// Version is that of its build.
	Version string `json:"version"`
	// HTTP is its address for plain traffic.
	HTTP string `json:"http"`
	// HTTPS is its address for traffic over TLS.
	HTTPS string `json:"https"`
	// Admin is the address of its admin API.
	Admin string `json:"admin"`
	// Cluster is where the other nodes reach it.
	Cluster string `json:"cluster"`
	// Witness says that it only votes, and serves no tenants.
	Witness bool `json:"witness"`
	// Drained says that it has been taken out of traffic.
	Drained bool `json:"drained"`
	// Leaving says that it is being removed.
	Leaving bool `json:"leaving,omitempty"`

	// PublicIPs are what DNS answers for it.
	PublicIPs []netip.Addr `json:"public_ips"`
	// DNS is the address at which it answers DNS.
	DNS string `json:"dns,omitempty"`
}

// Removal is the outcome of removing a node.
type Removal struct {
	// Name is the node's.
	Name string `json:"name"`
	// ID is that of its data directory.
	ID string `json:"id"`
	// Removed is false after a dry run.
	Removed bool `json:"removed"`
}

// Rotation is how the move to a new cluster secret stands.
type Rotation struct {
	// State is running or complete.
	State string `json:"state"`
	// WaitingFor says what holds it up.
	WaitingFor string `json:"waiting_for,omitempty"`
}

// Upgrade is the cluster's move to a new build.
type Upgrade struct {
	// ID tells it from the cluster's other upgrades.
	ID string `json:"id"`
	// SHA256 is the digest of the new build.
	SHA256 string               `json:"sha256"`
	State  raftfsm.UpgradeState `json:"state"`
	// Reason says why it is being rolled back, or was.
	Reason string `json:"reason,omitempty"`
	// Started is when it began.
	Started time.Time     `json:"started"`
	Nodes   []UpgradeNode `json:"nodes"`
}

// UpgradeNode is one node's part in an upgrade.
type UpgradeNode struct {
	// Name is the node's.
	Name string `json:"name"`
	// Ring is when its turn comes, such as canary or wave-1.
	Ring  string               `json:"ring"`
	State raftfsm.UpgradeState `json:"state"`
}

// Backups is how the stored backups stand.
type Backups struct {
	raftfsm.Backups
	// Next is when the schedule stores another.
	Next time.Time `json:"next,omitzero"`
}

// Drill is a rehearsal on record.
type Drill struct {
	// Name says what was rehearsed.
	Name string `json:"name"`
	// Passed says whether it went as it should.
	Passed bool `json:"passed"`
	// Time is when it was recorded.
	Time time.Time `json:"time"`
	// Author is who recorded it.
	Author string `json:"author"`
}

// DrillRequest records a rehearsal.
type DrillRequest struct {
	// Name says what was rehearsed, in one line.
	Name string `json:"name"`
	// Passed says whether it went as it should.
	Passed *bool `json:"passed"`
}

// RotationRequest begins a rotation, or asks how it stands.
type RotationRequest struct {
	// Secret is the new one.
	Secret string `json:"secret"`
}

// UpgradeRequest begins an upgrade.
type UpgradeRequest struct {
	// SHA256 is the digest of the new build, in lower-case hex. Every node must have that build at its own path.
	SHA256 string `json:"sha256"`
}

// Policy is the settings of the whole cluster.
type Policy = pipeline.Policy
