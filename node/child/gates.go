package child

import (
	"lintel/node/ipc"
	"lintel/proxy"
)

// The calls from a master to a worker that gather evidence for the gates.
const (
	// Divide names all the revisions that share their requests with their predecessors, for the next two seconds.
	Divide ipc.Method[[]proxy.Division, ipc.None] = "divide"
	// Reach connects to the origins of revisions, and answers with what came of each.
	Reach ipc.Method[[]proxy.Succession, []proxy.Reach] = "reach"
)
