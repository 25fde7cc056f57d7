package cluster

import (
	"context"

	"lintel/proxy/telemetry"
)

// An answer holds the request, or is empty.
const failedRequestCall call[string, []telemetry.FailedRequest] = "/v1/failed-request"

// FailedRequest asks the node with this id why a request of its own failed. It needs no quorum.
func (c *Cluster) FailedRequest(ctx context.Context, node, id string) (telemetry.FailedRequest, bool, error) {
	found, err := failedRequestCall.send(ctx, c, node, id)
	if len(found) == 0 {
		return telemetry.FailedRequest{}, false, err
	}
	return found[0], true, nil
}

func (c *Cluster) findFailedRequest(ctx context.Context, id string) ([]telemetry.FailedRequest, error) {
	request, found, err := c.config.FailedRequest(ctx, id)
	if !found {
		return nil, err
	}
	return []telemetry.FailedRequest{request}, nil
}
