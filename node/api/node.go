package api

import (
	"time"

	"lintel/node/upgrade"
	"lintel/proxy/telemetry"
)

// Node is the node that answers.
type Node struct {
	Name      string    `json:"name"`
	ID        string    `json:"id"`
	Version   string    `json:"version"`
	Ring      string    `json:"ring"`
	Processes []Process `json:"processes"`
	Cache     Cache     `json:"cache"`

	Upgrade upgrade.Record `json:"upgrade,omitzero"`
}

// Process is one of a node's processes.
type Process struct {
	Role  string `json:"role"`
	Index int    `json:"index"`
	PID   int    `json:"pid"`

	Version string `json:"version"`
	Tenant  string `json:"tenant,omitempty"`
}

// Cache is a node's store of translated tenants.
type Cache struct {
	Tenants      int    `json:"tenants"`
	Loaded       int    `json:"loaded"`
	Translations uint64 `json:"translations"`

	Rebuild *Rebuild `json:"rebuild,omitempty"`
}

// Rebuild is the making anew of a node's cache.
type Rebuild struct {
	State   string    `json:"state"`
	Started time.Time `json:"started"`
	Ended   time.Time `json:"ended,omitzero"`
	Done    int       `json:"done"`
	Total   int       `json:"total"`
	Reason  string    `json:"reason,omitempty"`
}

// Placement is how one node serves a tenant.
type Placement struct {
	Revision    uint64 `json:"revision"`
	Loaded      bool   `json:"loaded"`
	Shard       []int  `json:"shard"`
	Quarantined bool   `json:"quarantined"`
	// Serves is false if the node passes the tenant's connections on, to the regions in PassesTo.
	Serves   bool     `json:"serves"`
	PassesTo []string `json:"passes_to,omitempty"`
}

// FailedRequest is what a node remembers of a request that failed.
type FailedRequest struct {
	Node string `json:"node"`
	telemetry.FailedRequest
}
