package master

import (
	"context"
	"errors"
	"slices"

	"lintel/node/child"
	"lintel/proxy"
	"lintel/proxy/telemetry"
)

// ErrWorkerSilent says that a worker which may have the answer did not give it in time.
var ErrWorkerSilent = errors.New("a worker did not answer in time")

// Describe asks the workers of a tenant's shard about it. It is not ok if none has a description to give.
func (c *Client) Describe(ctx context.Context, tenant string) (proxy.Description, bool, error) {
	found, err := call(ctx, c, callDescribe, tenant)
	if len(found) == 0 {
		return proxy.Description{}, false, err
	}
	return found[0], true, nil
}

// describe takes the workers in their order, so that the same one answers each time if it can.
func (m *master) describe(tenant string) []proxy.Description {
	_, workers := m.shardOf(tenant)
	for _, l := range linksOf(workers) {
		found, _ := ask(l, statusPatience, func(l *link) []proxy.Description {
			found, _ := child.Describe.Call(context.Background(), l.peer, tenant) // a dead worker has none
			return found
		})
		if len(found) > 0 {
			return found
		}
	}
	return nil
}

// FailedRequest finds a recent failure by its request id.
func (c *Client) FailedRequest(ctx context.Context, id string) (telemetry.FailedRequest, bool, error) {
	found, err := call(ctx, c, callFailed, id)
	if len(found) == 0 {
		return telemetry.FailedRequest{}, false, err
	}
	return found[0], true, nil
}

// failed asks every worker, since the one that an id names may have relayed the request.
func (m *master) failed(_ context.Context, id string) ([]telemetry.FailedRequest, error) {
	asked := len(linksOf(m.serving()))
	answers := askAll(m.serving(), statusPatience, func(l *link) []telemetry.FailedRequest {
		found, _ := child.Failed.Call(context.Background(), l.peer, id) // a dead worker remembers none
		return found
	})
	found := slices.Concat(answers...)
	if len(found) == 0 && len(answers) < asked {
		return nil, ErrWorkerSilent
	}
	// Two have it if a relay failed. The one that began first is the one that answered the client.
	slices.SortFunc(found, func(a, b telemetry.FailedRequest) int { return a.Time.Compare(b.Time) })
	return found[:min(len(found), 1)], nil
}
