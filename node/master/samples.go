package master

import (
	"context"

	"lintel/node/child"
	"lintel/node/ipc"
	"lintel/proxy/sample"
)

const callRecent ipc.Method[[]string, sample.Set] = "recent"

// Recent returns this node's samples of the tenants' requests, without those of a worker that is slow to answer.
func (c *Client) Recent(ctx context.Context, tenants []string) (sample.Set, error) {
	return call(ctx, c, callRecent, tenants)
}

// recent asks every worker, since one outside a tenant's shard serves the connections that it was handed.
func (m *master) recent(_ context.Context, tenants []string) (sample.Set, error) {
	return sample.Merge(askAll(m.workers, statusPatience, func(l *link) sample.Set {
		set, _ := child.Recent.Call(context.Background(), l.peer, tenants) // a dead worker has none
		return set
	})...), nil
}
