package admin

import (
	"math"
	"net/http"

	"lintel/node/api"
	"lintel/pipeline"
	"lintel/pipeline/ring"
	"lintel/raftfsm"
)

func describeRollout(r pipeline.Rollout, nodes []raftfsm.Node) *api.Rollout {
	body := &api.Rollout{
		ID: r.ID, Changed: true, State: r.State, Reason: r.Reason, Author: r.Author, Warnings: r.Warnings, Soaking: r.Soaking, Created: r.Created, Ended: r.Ended,
		Tenants: append([]string{}, r.Tenants...), TenantCount: r.Size,
		Stages: describeStages(r, nodes), Failed: []api.Failure{}, FailedCount: r.Failed, Superseded: r.Superseded, Good: r.Good,
	}
	if r.ID != "" {
		body.Stage = r.Reached.String()
	}
	for _, failure := range r.Failures {
		body.Failed = append(body.Failed, api.Failure{Name: failure.Tenant, Reason: failure.Reason})
	}
	return body
}

// describeStages gives the rings that passed as they were, and the rest as they are now.
func describeStages(r pipeline.Rollout, nodes []raftfsm.Node) []api.Stage {
	stages := []api.Stage{}
	for i, passed := range r.Passed {
		name := (ring.Canary + ring.Ring(i)).String()
		stages = append(stages, api.Stage{Ring: name, State: "passed", Nodes: append([]string{}, passed.Nodes...), Note: passed.Note})
	}
	if r.State.Ended() && r.Reached > ring.None && len(r.Passed) == int(r.Reached) {
		return stages
	}
	names := map[ring.Ring][]string{}
	for _, node := range nodes {
		names[node.Ring] = append(names[node.Ring], node.Name)
	}
	for next := ring.Canary + ring.Ring(len(r.Passed)); names[next] != nil; next++ {
		stages = append(stages, api.Stage{Ring: next.String(), State: stageState(r, next), Nodes: names[next]})
	}
	return stages
}

func stageState(r pipeline.Rollout, stage ring.Ring) string {
	switch reached := stage <= r.Reached; {
	case r.Live > 0 && reached:
		return string(r.State)
	case r.Live > 0:
		return "pending"
	case !reached:
		return "skipped"
	case r.Failed > 0:
		return "failed"
	default:
		return "superseded"
	}
}

func noRollout(id string) *api.Problem {
	return fail(http.StatusNotFound, string(raftfsm.NotFound), "there is no rollout %q on record", id)
}

func (a *API) getRollout(w http.ResponseWriter, r *http.Request) error {
	until, err := parsePatience(r)
	if err != nil {
		return err
	}
	if err := a.read(w, r, func(v raftfsm.View) error {
		if rollout, _ := v.Rollout(r.PathValue("id")); !seesRollout(scopeOf(r), rollout) {
			return noRollout(r.PathValue("id"))
		}
		return nil
	}); err != nil {
		return err
	}
	body, err := a.awaitRollout(r.Context(), r.PathValue("id"), until)
	if err != nil {
		return err
	}
	a.addLiveGates(r.Context(), body)
	return until.answer(w, body)
}

// listRollouts gives the newest first.
func (a *API) listRollouts(w http.ResponseWriter, r *http.Request) error {
	limit, err := pageLimit(r)
	if err != nil {
		return err
	}
	page := api.RolloutPage{Rollouts: []*api.Rollout{}}
	if err := a.read(w, r, func(v raftfsm.View) error {
		before, nodes := uint64(math.MaxUint64), v.Nodes()
		if after := r.URL.Query().Get("after"); after != "" {
			last, ok := v.Rollout(after)
			if !ok || !seesRollout(scopeOf(r), last) {
				return noRollout(after)
			}
			before = last.Begun
		}
		for rollout := range v.Rollouts(before) {
			if !seesRollout(scopeOf(r), rollout) {
				continue
			}
			if len(page.Rollouts) == limit {
				page.Next = page.Rollouts[limit-1].ID
				break
			}
			page.Rollouts = append(page.Rollouts, showRollout(v, scopeOf(r), rollout, nodes))
		}
		return nil
	}); err != nil {
		return err
	}
	a.addLiveGates(r.Context(), page.Rollouts...)
	return answer(w, http.StatusOK, page)
}
