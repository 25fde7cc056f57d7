package admin

import (
	"context"
	"net/http"
	"regexp"
	"slices"

	"lintel/node/api"
	"lintel/node/cluster"
	"lintel/proxy"
	"lintel/proxy/telemetry"
	"lintel/raftfsm"
)

// requestID matches NODE-WORKER-RANDOM, and captures the node's tag.
const requestID = `^([0-9a-f]{8})-[0-9]{1,4}-[0-9a-f]{16}$`

// getRequest asks the node that an id names, and needs no quorum.
func (a *API) getRequest(w http.ResponseWriter, r *http.Request) error {
	id := r.PathValue("id")
	match := regexp.MustCompile(requestID).FindStringSubmatch(id)
	if match == nil {
		return unknownRequest("%.100q is not a request id, which looks like 1a2b3c4d-0-0123456789abcdef and comes in a reply's X-Request-Id", id)
	}
	node, err := a.nodeTagged(match[1])
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(r.Context(), masterTimeout)
	defer cancel()
	body := api.FailedRequest{Node: node.Name}
	var found bool
	if node.ID == a.Cluster.Self() {
		body.FailedRequest, found, err = a.Master.FailedRequest(ctx, id)
	} else {
		body.FailedRequest, found, err = a.Cluster.FailedRequest(ctx, node.ID, id)
	}
	switch {
	case err != nil:
		return fail(http.StatusServiceUnavailable, "node_unavailable", "the request went to node %s, which cannot say now what became of it: %v", node.Name, err)
	case !found || !scopeOf(r).Has(body.Tenant):
		return unknownRequest("node %s remembers no failure of request %s", node.Name, id)
	}
	return answer(w, http.StatusOK, body)
}

func (a *API) nodeTagged(tag string) (raftfsm.Node, error) {
	if self := a.Cluster.Self(); proxy.NodeTag(self) == tag { // it may not have joined yet
		return raftfsm.Node{ID: self, Name: a.Name}, nil
	}
	members, err := a.Cluster.Members()
	if err != nil {
		return raftfsm.Node{}, err
	}
	i := slices.IndexFunc(members, func(m cluster.Member) bool { return proxy.NodeTag(m.ID) == tag })
	if i < 0 {
		return raftfsm.Node{}, unknownRequest("no node of this cluster makes request ids that begin with %s", tag)
	}
	return members[i].Node, nil
}

func unknownRequest(format string, args ...any) *api.Problem {
	return fail(http.StatusNotFound, string(raftfsm.NotFound),
		format+". Only failed requests are kept, until their worker ends: in each worker the last %d of clients' errors, "+
			"and as many of origins' failures, of origins' 5xx replies and of Lintel's own failures",
		append(args, telemetry.KeptFailures)...)
}
