// Package steering joins a node's ingress to its cluster, so that connections can go to other nodes.
//
// It has two halves, which talk over a socket in the run directory. In `lintel node`, a Liaison briefs the
// ingress on the other nodes, tells gossip how the ingress stands, and passes on the sockets of the hops
// that reach the cluster port. In the ingress, Serve takes both. No client's byte passes through `lintel node`.
//
// Either process may end. The ingress keeps its last briefing, also on disk, and steers out by it, but
// nothing is steered in until both run. A Liaison is safe for concurrent use.
package steering

import (
	"lintel/node/ipc"
	"lintel/proxy/ingress"
	"lintel/proxy/spill"
)

const (
	brief  ipc.Method[briefing, ingress.Report] = "brief"
	arrive ipc.Method[arrival, ipc.None]        = "arrive"
)

// briefingFormat is that of the file in which a briefing is kept.
const briefingFormat = 1

// briefing is all that the ingress knows of its cluster.
type briefing struct {
	Format  int
	Cluster string
	Key     spill.Key
	Nodes   []spill.Node
}

// arrival carries one socket, which has been greeted at the cluster port.
type arrival struct{ ipc.Descriptors }
