package admin

import (
	"context"
	"fmt"
	"net/http"
	"os"

	"lintel/node/build"
	"lintel/node/master"
	"lintel/node/upgrade"
	"lintel/pipeline/ring"
	"lintel/raftfsm"
)

// The routes in this file are about this node alone, and never wait for a quorum.

type nodeBody struct {
	Name      string        `json:"name"`
	ID        string        `json:"id"`
	Version   string        `json:"version"`
	Ring      string        `json:"ring"`
	Processes []processBody `json:"processes"`
	Cache     cacheBody     `json:"cache"`

	Upgrade upgrade.Record `json:"upgrade,omitzero"`
}

type processBody struct {
	Role  string `json:"role"`
	Index int    `json:"index"`
	PID   int    `json:"pid"`

	Version string `json:"version"`
	Tenant  string `json:"tenant,omitempty"`
}

type cacheBody struct {
	Tenants      int    `json:"tenants"`
	Loaded       int    `json:"loaded"`
	Translations uint64 `json:"translations"`

	Rebuild *rebuildBody `json:"rebuild,omitempty"`
}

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
	body := nodeBody{
		Name: a.Name, ID: a.Cluster.Self(), Version: build.Version(),
		Processes: []processBody{{Role: "node", PID: os.Getpid(), Version: build.Version()}},
		Upgrade:   a.Upgrade(),
		Cache:     cacheBody{Tenants: status.Tenants, Loaded: status.Loaded, Translations: status.Translations, Rebuild: a.lastRebuild()},
	}
	for _, process := range status.Processes {
		body.Processes = append(body.Processes, processBody{process.Role, process.Index, process.PID, process.Build.Version, process.Tenant})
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

type placementBody struct {
	Revision    uint64 `json:"revision"`
	Loaded      bool   `json:"loaded"`
	Shard       []int  `json:"shard"`
	Quarantined bool   `json:"quarantined"`
	// Serves is false if the node passes the tenant's connections on, to the regions in PassesTo.
	Serves   bool     `json:"serves"`
	PassesTo []string `json:"passes_to,omitempty"`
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
	return answer(w, http.StatusOK, placementBody{placement.Revision, placement.Loaded, placement.Shard, placement.Quarantined, placement.PassesTo == nil, placement.PassesTo})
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

func notReady(why string) *problem {
	return fail(http.StatusServiceUnavailable, "not_ready", "%s", why)
}
