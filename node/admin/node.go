package admin

import (
	"context"
	"fmt"
	"net/http"
	"os"

	"lintel/node/api"
	"lintel/node/build"
	"lintel/node/master"
	"lintel/pipeline/ring"
	"lintel/raftfsm"
)

// The routes in this file are about this node alone, and never wait for a quorum.

func (a *API) masterStatus(ctx context.Context) (master.Status, error) {
	ctx, cancel := context.WithTimeout(ctx, masterTimeout)
	defer cancel()
	return a.Master.Status(ctx)
}

func (a *API) getNode(w http.ResponseWriter, r *http.Request) error {
	status, err := a.masterStatus(r.Context())
	if err != nil {
		return err
	}
	body := api.Node{
		Name: a.Name, ID: a.Cluster.Self(), Version: build.Version(),
		Processes: []api.Process{{Role: "node", PID: os.Getpid(), Version: build.Version()}},
		Upgrade:   a.Upgrade(),
		Cache:     api.Cache{Tenants: status.Tenants, Loaded: status.Loaded, Translations: status.Translations, Rebuild: a.lastRebuild()},
	}
	for _, process := range status.Processes {
		body.Processes = append(body.Processes, api.Process{Role: process.Role, Index: process.Index, PID: process.PID, Version: process.Build.Version, Tenant: process.Tenant})
	}
	if err := a.Cluster.State.Read(func(v raftfsm.View) {
		if self, _ := v.Node(body.ID); self.Ring != ring.None {
			body.Ring = self.Ring.String()
		}
	}); err != nil {
		return err
	}
	return answer(w, http.StatusOK, body)
}

func (a *API) getNodeTenant(w http.ResponseWriter, r *http.Request) error {
	ctx, cancel := context.WithTimeout(r.Context(), masterTimeout)
	defer cancel()
	placement, found, err := a.Master.Tenant(ctx, r.PathValue("name"))
	if err != nil {
		return err
	}
	if !found {
		return fail(http.StatusNotFound, string(raftfsm.NotFound), "this node does not serve a tenant %q", r.PathValue("name"))
	}
	return answer(w, http.StatusOK, api.Placement{Revision: placement.Revision, Loaded: placement.Loaded, Shard: append([]int{}, placement.Shard...), Quarantined: placement.Quarantined, Serves: placement.PassesTo == nil, PassesTo: placement.PassesTo})
}

func (a *API) healthz(w http.ResponseWriter, _ *http.Request) error {
	fmt.Fprintln(w, "ok")
	return nil
}

func (a *API) readyz(w http.ResponseWriter, r *http.Request) error {
	switch status, err := a.masterStatus(r.Context()); {
	case err != nil:
		return notReady("the master does not answer: " + err.Error())
	case a.Cluster.TurnedAway() != "":
		return notReady("the cluster has turned this node away, so it gets no changes: " + a.Cluster.TurnedAway())
	case a.Cluster.Drained():
		return notReady("this node is drained; DELETE /v1/cluster/nodes/" + a.Name + "/drain undoes that")
	case a.Cluster.Stopping():
		return notReady("this node is stopping, and serves on only until its visitors have gone elsewhere")
	case !status.Serving && !a.Cluster.IsWitness():
		return notReady("the ingress or the workers are not running")
	case !a.Agent.HasCaughtUp():
		return notReady("this node has not yet caught up with its cluster")
	case a.Cluster.IsWitness():
		fmt.Fprintln(w, "ok: this witness has caught up with the cluster")
		return nil
	}
	fmt.Fprint(w, "ok: the ingress and workers are running\nok: the cache has caught up with the cluster\n")
	return nil
}

func notReady(why string) *api.Problem {
	return fail(http.StatusServiceUnavailable, "not_ready", "%s", why)
}
