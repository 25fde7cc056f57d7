package api

// Shards is each living node's workers, and the tenants that they hold.
type Shards struct {
	Nodes      []NodeShards `json:"nodes"`
	Unanswered []Silence    `json:"unanswered"`
}

// NodeShards is one node's part of Shards.
type NodeShards struct {
	// Name is the node's.
	Name string `json:"name"`
	// Workers are all the ordinary ones, and then those of quarantine that are running.
	Workers []Worker `json:"workers"`
	// TenantShard is there if a tenant was asked about, and the node has it.
	*TenantShard
}

// Worker is a process that serves tenants.
type Worker struct {
	// Role is worker or quarantine.
	Role string `json:"role"`
	// Index tells apart the workers of one role.
	Index int `json:"index"`
	// PID is 0 while it is being replaced.
	PID int `json:"pid"`
	// Healthy is false if it did not answer in time. The fields below are then empty.
	Healthy bool `json:"healthy"`
	// Load is calm, strained or overloaded.
	Load string `json:"load,omitempty"`
	// Connections counts those that it has open.
	Connections int `json:"connections"`
	// Tenants names the first of the TenantCount that it has loaded.
	Tenants     []string `json:"tenants"`
	TenantCount int      `json:"tenant_count"`
}

// TenantShard is how one node serves one tenant.
type TenantShard struct {
	// Revision is the one that the node serves.
	Revision uint64 `json:"revision"`
	// Shard is the indexes of the tenant's ordinary workers.
	Shard []int `json:"shard"`
	// Quarantined is set if a quarantine worker serves it in their place.
	Quarantined bool `json:"quarantined"`
	// PassesTo is the regions that serve it, if this node does not.
	PassesTo []string `json:"passes_to,omitempty"`
}
