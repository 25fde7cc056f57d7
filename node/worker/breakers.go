package worker

import (
	"context"

	"lintel/node/ipc"
	"lintel/proxy/breaker"
)

func (c *control) breakers(_ context.Context, _ *ipc.Peer, tenant string) ([]breaker.Status, error) {
	return c.server.Breakers(tenant), nil
}
