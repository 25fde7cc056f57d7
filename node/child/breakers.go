package child

import (
	"lintel/node/ipc"
	"lintel/proxy/breaker"
)

// Breakers asks a worker which of a tenant's breakers are open.
const Breakers ipc.Method[string, []breaker.Status] = "breakers"
