package api

import (
	"time"

	"lintel/node/upgrade"
	"lintel/proxy/telemetry"
)

// Node is the node that answers.
type Node struct {
	// Name is its --name.
	Name string `json:"name"`
	// ID is that of its data directory.
	ID string `json:"id"`
	// Version is that of its build.
	Version string `json:"version"`
	// Ring is where it comes in a rollout, or empty.
	Ring      string    `json:"ring"`
	Processes []Process `json:"processes"`
	Cache     Cache     `json:"cache"`

	Upgrade upgrade.Record `json:"upgrade,omitzero"`
}

// Process is one of a node's processes.
type Process struct {
	// Role is such as node, master, ingress or worker.
	Role string `json:"role"`
	// Index tells apart the processes of one role.
	Index int `json:"index"`
	// PID is the operating system's.
	PID int `json:"pid"`

	// Version is that of its build.
	Version string `json:"version"`
	// Tenant is the one that a quarantine worker serves.
	Tenant string `json:"tenant,omitempty"`
}

// Cache is a node's store of translated tenants.
type Cache struct {
	// Tenants counts those that it holds.
	Tenants int `json:"tenants"`
	// Loaded counts those that workers have loaded.
	Loaded int `json:"loaded"`
	// Translations counts the documents that have been translated.
	Translations uint64 `json:"translations"`

	Rebuild *Rebuild `json:"rebuild,omitempty"`
}

// Rebuild is the making anew of a node's cache.
type Rebuild struct {
	// State is running, complete or failed.
	State string `json:"state"`
	// Started is when it began.
	Started time.Time `json:"started"`
	// Ended is when it did.
	Ended time.Time `json:"ended,omitzero"`
	// Done counts the tenants that have been translated, of Total.
	Done  int `json:"done"`
	Total int `json:"total"`
	// Reason says why it failed, or what holds it up.
	Reason string `json:"reason,omitempty"`
}

// Placement is how one node serves a tenant.
type Placement struct {
	// Revision is the one that the node serves.
	Revision uint64 `json:"revision"`
	// Loaded says whether a worker has it loaded.
	Loaded bool `json:"loaded"`
	// Shard is the indexes of its workers.
	Shard []int `json:"shard"`
	// Quarantined says that a quarantine worker serves it in their place.
	Quarantined bool `json:"quarantined"`
	// Serves is false if the node passes the tenant's connections on, to the regions in PassesTo.
	Serves   bool     `json:"serves"`
	PassesTo []string `json:"passes_to,omitempty"`
}

// FailedRequest is what a node remembers of a request that failed.
type FailedRequest struct {
	// Node is the name of the one that had the request.
	Node string `json:"node"`
	telemetry.FailedRequest
}
