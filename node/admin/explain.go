package admin

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"lintel/node/api"
	"lintel/node/cluster"
	"lintel/proxy"
	"lintel/proxy/telemetry"
	"lintel/raftfsm"
)

const (
	// explainTimeout allows for a worker that must first compile the managed rules.
	explainTimeout = 10 * time.Second
	// maxExplaining bounds the requests that are explained at once: no tenant's share pays for them.
	maxExplaining = 4
)

func (a *API) explain(w http.ResponseWriter, r *http.Request) error {
	q, err := parseQuestion(r)
	if err != nil {
		return err
	}
	defer a.explaining.Add(-1)
	if a.explaining.Add(1) > maxExplaining {
		return fail(http.StatusServiceUnavailable, "busy", "this node is explaining %d requests already; try again", maxExplaining)
	}
	var (
		body    = api.Explanation{Method: q.Method, URL: r.URL.Query().Get("url"), Client: q.Client.String(), Nodes: []api.ExplainedNode{}, Unanswered: []api.Silence{}}
		matched string
		members []cluster.Member
	)
	if err := a.read(w, r, func(v raftfsm.View) error {
		q.Tenant, matched = ownerOf(v, q.Host)
		members = a.Cluster.MembersIn(v)
		return nil
	}); err != nil {
		return err
	}
	if q.Tenant == "" || !scopeOf(r).Has(q.Tenant) {
		body.Outcome, body.Status, body.Summary = "no_tenant", http.StatusNotFound, nobodyHas(scopeOf(r), q.Host)
		return answer(w, http.StatusOK, body)
	}
	body.Tenant, body.Matched = q.Tenant, matched
	if err := a.tryOnANode(r.Context(), members, q, &body); err != nil {
		return err
	}
	return answer(w, http.StatusOK, body)
}

// tryOnANode prefers this one, if it serves the tenant.
func (a *API) tryOnANode(ctx context.Context, members []cluster.Member, q proxy.Question, body *api.Explanation) error {
	var (
		layouts []cluster.Reply[cluster.Layout]
		chosen  cluster.Member
	)
	layouts, body.Unanswered = a.layouts(ctx, members, cluster.LayoutQuery{Tenant: q.Tenant})
	for _, layout := range layouts {
		if p := layout.Answer.Placement; p != nil {
			body.Nodes = append(body.Nodes, api.ExplainedNode{Name: layout.Member.Name, TenantShard: describeShard(*p)})
			if p.PassesTo == nil && (chosen.ID == "" || !chosen.Primary() || layout.Member.ID == a.Cluster.Self()) {
				chosen = layout.Member
			}
		}
	}
	switch {
	case chosen.ID == "" && len(body.Nodes)+len(body.Unanswered) > 0:
		return fail(http.StatusServiceUnavailable, "node_unavailable", "%s has the host, but no node that serves it answers", called(q.Tenant))
	case chosen.ID == "":
		body.Outcome, body.Status, body.Summary = "no_tenant", http.StatusNotFound, called(q.Tenant)+" has the host, but its rollout has reached no node yet"
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, explainTimeout)
	defer cancel()
	found, err := a.Cluster.Explain(ctx, chosen.ID, q)
	if err != nil {
		return fail(http.StatusServiceUnavailable, "node_unavailable", "%s could not try the request: %v", chosen.Name, err)
	}
	body.Node = chosen.Name
	describeWay(body, found)
	body.Outcome, body.Summary = conclusion(body, found)
	if found.Revision == 0 {
		body.Status = http.StatusNotFound
	}
	return nil
}

func describeWay(body *api.Explanation, e proxy.Explanation) {
	body.Revision, body.Status, body.Location, body.Needs = e.Revision, e.Status, e.Location, e.Needs
	body.Actions, body.Cache, body.OriginGroup, body.OriginPath = e.Actions, e.Cache, e.Group, e.Target
	if e.WAF != nil {
		body.WAF = &api.ExplainedWAF{Mode: e.WAF.Mode, Result: string(e.WAF.Ruling), Rule: e.WAF.Rule}
		for _, m := range e.WAF.Matches {
			body.WAF.Matches = append(body.WAF.Matches, strings.TrimSpace(m.Rule+" "+m.Message))
		}
	}
	if e.Route != "" {
		body.Route = &api.ExplainedRoute{Name: e.Route, Why: e.RouteWhy}
	}
	for _, rule := range e.Rules {
		body.Rules = append(body.Rules, api.ExplainedRule{Set: rule.Set, Index: rule.Index, Does: rule.Does})
	}
	for i, o := range e.Origins {
		body.Origins = append(body.Origins, api.ExplainedOrigin{URL: o.URL, Enabled: o.Enabled, Healthy: o.Healthy, Reason: o.Reason, Share: e.Shares[i]})
	}
}

func conclusion(body *api.Explanation, e proxy.Explanation) (outcome, summary string) {
	switch {
	case e.Revision == 0:
		return "no_tenant", fmt.Sprintf("a rollout is under way, and the revision of %s that %s serves does not have the host", called(body.Tenant), body.Node)
	case e.Unrouted:
		return "no_route", fmt.Sprintf("Lintel answers %d: %s", e.Status, e.Refusal)
	case e.Refusal != "" && e.WAF != nil && e.WAF.Ruling == telemetry.Blocked && e.Route == "":
		return "refused", fmt.Sprintf("Lintel answers %d: the WAF blocks it, by its rule %s", e.Status, e.WAF.Rule)
	case e.Refusal != "":
		return "refused", fmt.Sprintf("Lintel answers %d: %s", e.Status, e.Refusal)
	case e.Location != "":
		return "answered", fmt.Sprintf("Lintel redirects it with %d to %s", e.Status, e.Location)
	case e.Group == "":
		return "answered", fmt.Sprintf("Lintel answers %d itself", e.Status)
	}
	likely := slices.DeleteFunc(slices.Clone(body.Origins), func(o api.ExplainedOrigin) bool { return o.Share == 0 })
	if len(likely) == 1 {
		return "proxied", fmt.Sprintf("it goes to %s%s", likely[0].URL, e.Target)
	}
	return "proxied", fmt.Sprintf("it goes to one of %d origins of the group %s, as %s", len(likely), e.Group, e.Target)
}
