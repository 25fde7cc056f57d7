package child

import "lintel/node/ipc"

// Warm has a worker load tenants ahead of their requests. It answers whether there is room for more.
const Warm ipc.Method[[]string, bool] = "warm"
