package admin

import (
	"math"
	"net/http"
	"time"

	"lintel/cache/tenant"
	"lintel/pipeline"
	"lintel/pipeline/ring"
	"lintel/raftfsm"
)

type rolloutBody struct {
	ID       string         `json:"id,omitempty"`
	Changed  bool           `json:"changed"`
	State    pipeline.State `json:"state"`
	Stage    string         `json:"stage,omitempty"`
	Reason   string         `json:"reason"`
	Author   string         `json:"author,omitempty"`
	Warnings []string       `json:"warnings,omitempty"`
	Soaking  bool           `json:"soaking"`
	Created  time.Time      `json:"created,omitzero"`
	Ended    time.Time      `json:"ended,omitzero"`
	// Tenants and Failed name the first of TenantCount and FailedCount.
	Tenants     []string      `json:"tenants"`
	TenantCount int           `json:"tenant_count"`
	Stages      []stageBody   `json:"stages"`
	Failed      []failureBody `json:"failed"`
	FailedCount int           `json:"failed_count"`
	// Superseded names the first members that later changes took over.
	Superseded []string `json:"superseded,omitempty"`
	// Good counts the members that became last known good.
	Good int `json:"good_count"`
	// Skipped counts the lines that a partial import left out; Errors says why.
	Skipped int           `json:"skipped,omitempty"`
	Errors  tenant.Errors `json:"errors,omitempty"`
}

type stageBody struct {
	Ring  string   `json:"ring"`
	State string   `json:"state"`
	Nodes []string `json:"nodes"`
	Note  string   `json:"note,omitempty"`
}

type failureBody struct {
	Name   string `json:"name"`
	Reason string `json:"reason"`
}

func describeRollout(r pipeline.Rollout, nodes []raftfsm.Node) *rolloutBody {
	body := &rolloutBody{
		ID: r.ID, Changed: true, State: r.State, Reason: r.Reason, Author: r.Author, Warnings: r.Warnings, Soaking: r.Soaking, Created: r.Created, Ended: r.Ended,
		Tenants: append([]string{}, r.Tenants...), TenantCount: r.Size,
		Stages: describeStages(r, nodes), Failed: []failureBody{}, FailedCount: r.Failed, Superseded: r.Superseded, Good: r.Good,
	}
	if r.ID != "" {
		body.Stage = r.Reached.String()
	}
	for _, failure := range r.Failures {
		body.Failed = append(body.Failed, failureBody{Name: failure.Tenant, Reason: failure.Reason})
	}
	return body
}

// describeStages gives the rings that passed as they were, and the rest as they are now.
func describeStages(r pipeline.Rollout, nodes []raftfsm.Node) []stageBody {
	stages := []stageBody{}
	for i, passed := range r.Passed {
		name := (ring.Canary + ring.Ring(i)).String()
		stages = append(stages, stageBody{Ring: name, State: "passed", Nodes: append([]string{}, passed.Nodes...), Note: passed.Note})
	}
	if r.State.Ended() && r.Reached > ring.None && len(r.Passed) == int(r.Reached) {
		return stages
	}
	names := map[ring.Ring][]string{}
	for _, node := range nodes {
		names[node.Ring] = append(names[node.Ring], node.Name)
	}
	for next := ring.Canary + ring.Ring(len(r.Passed)); names[next] != nil; next++ {
		stages = append(stages, stageBody{Ring: next.String(), State: stageState(r, next), Nodes: names[next]})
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

func noRollout(id string) *problem {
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
	return until.answer(w, body)
}

type rolloutPage struct {
	Rollouts []*rolloutBody `json:"rollouts"`
	Next     string         `json:"next"`
}

// listRollouts gives the newest first.
func (a *API) listRollouts(w http.ResponseWriter, r *http.Request) error {
	limit, err := pageLimit(r)
	if err != nil {
		return err
	}
	page := rolloutPage{Rollouts: []*rolloutBody{}}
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
			page.Rollouts = append(page.Rollouts, showRollout(scopeOf(r), rollout, nodes))
		}
		return nil
	}); err != nil {
		return err
	}
	return answer(w, http.StatusOK, page)
}
