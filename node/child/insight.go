package child

import (
	"lintel/node/ipc"
	"lintel/proxy"
	"lintel/proxy/share"
)

// The calls from a master to a worker that are made only when somebody asks.
const (
	// Explain says what would become of a request.
	Explain ipc.Method[proxy.Question, proxy.Explanation] = "explain"
	// Occupancy asks what the worker holds.
	Occupancy ipc.Method[ipc.None, Holding] = "occupancy"
)

// MaxNamed bounds the tenants that a Holding names.
const MaxNamed = 20

// Holding is a worker's load at one moment.
type Holding struct {
	Pressure    share.Level
	Connections int
	// Tenants are the first, by name, of the TenantCount that are loaded.
	Tenants     []string
	TenantCount int
}
