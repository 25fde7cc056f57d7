package child

import (
	"lintel/node/ipc"
	"lintel/proxy/sample"
)

// Recent asks a worker for its samples of some tenants' requests.
const Recent ipc.Method[[]string, sample.Set] = "recent"
