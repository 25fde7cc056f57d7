package admin

import (
	"context"
	"net/http"

	"lintel/cache/tenant"
	"lintel/node/api"
	"lintel/node/cluster"
	"lintel/node/master"
)

func (a *API) getShards(w http.ResponseWriter, r *http.Request) error {
	name := r.URL.Query().Get("tenant")
	if err := tenant.CheckName(name); err != nil && r.URL.Query().Has("tenant") {
		return badQuery("tenant: " + err.Error())
	}
	members, err := a.membersFor(w, r, name)
	if err != nil {
		return err
	}
	layouts, unanswered := a.layouts(r.Context(), members, cluster.LayoutQuery{Workers: true, Tenant: name})
	body := api.Shards{Nodes: []api.NodeShards{}, Unanswered: unanswered}
	for _, layout := range layouts {
		node := api.NodeShards{Name: layout.Member.Name, Workers: []api.Worker{}}
		for _, worker := range layout.Answer.Workers {
			node.Workers = append(node.Workers, describeWorker(worker))
		}
		if p := layout.Answer.Placement; p != nil {
			node.TenantShard = new(describeShard(*p))
		}
		body.Nodes = append(body.Nodes, node)
	}
	return answer(w, http.StatusOK, body)
}

func (a *API) layouts(ctx context.Context, members []cluster.Member, q cluster.LayoutQuery) ([]cluster.Reply[cluster.Layout], []api.Silence) {
	return canvass(ctx, members, func(ctx context.Context, m cluster.Member) (cluster.Layout, error) {
		return a.Cluster.Layout(ctx, m.ID, q)
	})
}

func describeWorker(w master.Worker) api.Worker {
	body := api.Worker{
		Role: w.Role, Index: w.Index, PID: w.PID, Healthy: w.Answered,
		Connections: w.Connections, Tenants: append([]string{}, w.Tenants...), TenantCount: w.TenantCount,
	}
	if w.Answered {
		body.Load = w.Pressure.String()
	}
	return body
}

func describeShard(p master.Placement) api.TenantShard {
	return api.TenantShard{Revision: p.Revision, Shard: append([]int{}, p.Shard...), Quarantined: p.Quarantined, PassesTo: p.PassesTo}
}
