package admin

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	"lintel/gossip"
	"lintel/node/api"
	"lintel/node/cluster"
	"lintel/raftfsm"
)

// removalTimeout bounds the wait for the leader to move a node's vote, and perhaps its own office.
const removalTimeout = 20 * time.Second

func (a *API) memberRoutes() []route {
	return []route{
		{method: "POST", path: "/v1/cluster/nodes/{node}/drain", handle: a.setDrained(raftfsm.Drain)},
		{method: "DELETE", path: "/v1/cluster/nodes/{node}/drain", handle: a.setDrained(raftfsm.Undrain)},
		{method: "DELETE", path: "/v1/cluster/nodes/{node}", parameters: []string{"dry_run"}, handle: a.removeMember},
	}
}

// namedMember returns the member that the path names, and the others.
func (a *API) namedMember(r *http.Request) (named cluster.Member, others []cluster.Member, err error) {
	if err := a.Cluster.Sync(r.Context()); err != nil {
		return named, nil, err
	}
	members, err := a.Cluster.Members()
	if err != nil {
		return named, nil, err
	}
	i := slices.IndexFunc(members, func(m cluster.Member) bool { return m.Name == r.PathValue("node") })
	if i < 0 {
		return named, nil, fail(http.StatusNotFound, string(raftfsm.NotFound), "the cluster has no node %.100q; /v1/cluster lists them", r.PathValue("node"))
	}
	named = members[i]
	return named, slices.Delete(members, i, i+1), nil
}

func (a *API) move(r *http.Request, m cluster.Member, kind raftfsm.MoveKind) error {
	result, err := a.propose(r, raftfsm.Command{Move: &raftfsm.Move{Node: m.ID, Kind: kind}})
	switch {
	case err != nil:
		return err
	case result.Refused:
		return refused(result.Rejections)
	}
	return a.refreshDNS(r)
}

func (a *API) setDrained(kind raftfsm.MoveKind) handle {
	return func(w http.ResponseWriter, r *http.Request) error {
		m, _, err := a.namedMember(r)
		if err != nil {
			return err
		}
		if err := a.move(r, m, kind); err != nil {
			return err
		}
		m.Drained = kind == raftfsm.Drain
		return answer(w, http.StatusOK, describeMember(m))
	}
}

func (a *API) removeMember(w http.ResponseWriter, r *http.Request) error {
	dryRun, err := flag(r, "dry_run")
	if err != nil {
		return err
	}
	m, others, err := a.namedMember(r)
	if err != nil {
		return err
	}
	if err := mayRemove(m, others); err != nil {
		return err
	}
	if !dryRun {
		if err := a.move(r, m, raftfsm.Leave); err != nil {
			return err
		}
		if err := a.awaitRemoval(r.Context(), m); err != nil {
			return err
		}
	}
	return answer(w, http.StatusOK, api.Removal{Name: m.Name, ID: m.ID, Removed: !dryRun})
}

// mayRemove gives the reason at once. What holds however requests race is the state's own check for
// the last node, and the leader's before it takes each vote.
func mayRemove(m cluster.Member, others []cluster.Member) error {
	if err := raftfsm.NeedsHeir(m.Node, cluster.Records(others)); err != nil {
		return fail(http.StatusConflict, string(raftfsm.LastNode), "%v", err)
	}
	switch {
	case !m.Votes || cluster.Tolerance(others).Voters >= 0:
		return nil
	case slices.ContainsFunc(others, func(o cluster.Member) bool { return !o.Votes && !o.Leaving && o.Status == gossip.Alive }):
		return nil // that one gets a vote first
	}
	return fail(http.StatusConflict, "quorum_at_risk",
		"without %s, too few of the voters would be alive for a quorum: first bring back or remove those that are not, or add a node", m.Name)
}

func (a *API) awaitRemoval(ctx context.Context, m cluster.Member) error {
	ctx, cancel := context.WithTimeout(ctx, removalTimeout)
	defer cancel()
	err := a.Cluster.State.Await(ctx, func(v raftfsm.View) bool { return v.Former(m.ID) != "" })
	switch {
	case m.ID == a.Cluster.Self() && a.Cluster.Dismissed():
		return nil
	case errors.Is(err, context.DeadlineExceeded):
		return fail(http.StatusServiceUnavailable, string(raftfsm.Leaving), "%s is drained, and will be removed as soon as the quorum can spare it", m.Name)
	}
	return err
}
