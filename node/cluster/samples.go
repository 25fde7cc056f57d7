package cluster

import (
	"context"

	"lintel/proxy/sample"
)

const recentCall call[[]string, sample.Set] = "/v1/recent-requests"

// Recent asks the node with this id for its samples of the tenants' requests. It needs no quorum.
func (c *Cluster) Recent(ctx context.Context, node string, tenants []string) (sample.Set, error) {
	return recentCall.send(ctx, c, node, tenants)
}
