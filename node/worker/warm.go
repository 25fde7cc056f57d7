package worker

import (
	"context"

	"lintel/node/ipc"
)

func (c *control) warm(_ context.Context, _ *ipc.Peer, tenants []string) (room bool, _ error) {
	for _, tenant := range tenants {
		c.loads.Add(1)
		if !c.server.Warm(tenant) {
			return false, nil
		}
	}
	return true, nil
}
