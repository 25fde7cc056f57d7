package worker

import (
	"context"

	"lintel/node/ipc"
	"lintel/proxy/sample"
)

func (c *control) recent(_ context.Context, _ *ipc.Peer, tenants []string) (sample.Set, error) {
	return c.server.Recent(tenants), nil
}
