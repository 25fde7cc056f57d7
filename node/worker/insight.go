package worker

import (
	"context"

	"lintel/node/child"
	"lintel/node/ipc"
	"lintel/proxy"
)

func (c *control) explain(_ context.Context, _ *ipc.Peer, q proxy.Question) (proxy.Explanation, error) {
	return c.server.Explain(q)
}

func (c *control) occupancy(context.Context, *ipc.Peer, ipc.None) (child.Holding, error) {
	names := c.server.Loaded()
	return child.Holding{
		Pressure: c.server.Pressure(), Connections: c.server.Connections(),
		Tenants: names[:min(len(names), child.MaxNamed)], TenantCount: len(names),
	}, nil
}
