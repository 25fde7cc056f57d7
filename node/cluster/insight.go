package cluster

import (
	"context"
	"net/http"

	"lintel/node/master"
	"lintel/node/traffic"
	"lintel/pipeline"
	"lintel/proxy"
	"lintel/raftfsm"
)

// The calls in this file are made only when somebody asks, and need no quorum.
const (
	readingsCall call[nothing, Readings]                 = "/v1/readings"
	trafficCall  call[string, traffic.Series]            = "/v1/traffic"
	layoutCall   call[LayoutQuery, Layout]               = "/v1/layout"
	explainCall  call[proxy.Question, proxy.Explanation] = "/v1/explain"
)

// Readings is how the gates of the running rollouts stand, by their ids.
type Readings map[string]pipeline.Reading

// LayoutQuery asks for a node's workers, for where it has a tenant, or for both.
type LayoutQuery struct {
	Workers bool
	Tenant  string
}

// Layout answers a LayoutQuery.
type Layout struct {
	Workers   []master.Worker
	Placement *master.Placement // nil if the node does not have the tenant
}

func (c *Cluster) routeInsight(mux *http.ServeMux) {
	readingsCall.handle(mux, c.readingsHere)
	trafficCall.handle(mux, func(_ context.Context, tenant string) (traffic.Series, error) {
		return c.config.Traffic.Of(tenant), nil
	})
	layoutCall.handle(mux, c.layoutHere)
	explainCall.handle(mux, c.config.Master.Explain)
}

// SetReadings sets where this node, as leader, gets its Readings. It is nil while it does not lead.
func (c *Cluster) SetReadings(read func() (Readings, error)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.readings = read
}

// Readings asks the leader, and waits for no election.
func (c *Cluster) Readings(ctx context.Context) (Readings, error) {
	return atLeader(ctx, c, readingsCall.send, nothing{}, 0)
}

func (c *Cluster) readingsHere(context.Context, nothing) (Readings, error) {
	c.mu.Lock()
	read := c.readings
	c.mu.Unlock()
	if read == nil {
		return nil, raftfsm.ErrNotLeader
	}
	return read()
}

// Traffic asks the node with this id for a tenant's recent past.
func (c *Cluster) Traffic(ctx context.Context, node, tenant string) (traffic.Series, error) {
	return trafficCall.send(ctx, c, node, tenant)
}

// Layout asks the node with this id.
func (c *Cluster) Layout(ctx context.Context, node string, q LayoutQuery) (Layout, error) {
	return layoutCall.send(ctx, c, node, q)
}

func (c *Cluster) layoutHere(ctx context.Context, q LayoutQuery) (layout Layout, err error) {
	if q.Workers {
		if layout.Workers, err = c.config.Master.Occupancy(ctx); err != nil {
			return layout, err
		}
	}
	if q.Tenant == "" {
		return layout, nil
	}
	placement, found, err := c.config.Master.Tenant(ctx, q.Tenant)
	if found {
		layout.Placement = &placement
	}
	return layout, err
}

// Explain asks the node with this id what would become of a request.
func (c *Cluster) Explain(ctx context.Context, node string, q proxy.Question) (proxy.Explanation, error) {
	return explainCall.send(ctx, c, node, q)
}
