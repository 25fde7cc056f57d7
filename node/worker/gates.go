package worker

import (
	"context"

	"lintel/node/ipc"
	"lintel/proxy"
)

func (c *control) divide(_ context.Context, _ *ipc.Peer, divisions []proxy.Division) (ipc.None, error) {
	c.server.Divide(divisions)
	return ipc.None{}, nil
}

func (c *control) reach(ctx context.Context, _ *ipc.Peer, revisions []proxy.Succession) ([]proxy.Reach, error) {
	return c.server.Reach(ctx, revisions), nil
}
