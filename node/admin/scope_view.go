package admin

import (
	"slices"

	"lintel/node/api"
	"lintel/pipeline"
	"lintel/raftfsm"
)

const (
	// withheld stands for words that may name, or count, other tenants.
	withheld = "the details are withheld, as they may concern tenants outside the token's scope"
	// someoneElse stands for a tenant's name.
	someoneElse = "(outside the token's scope)"
)

func seesRollout(scope *raftfsm.Scope, r pipeline.Rollout) bool {
	return scope.Owns(r) || len(scope.Among(r.Tenants)) > 0
}

// showRollout is describeRollout for a caller. Of one that has others' tenants too, it says only
// how far it has come, and which of the caller's own it lists.
func showRollout(v raftfsm.View, scope *raftfsm.Scope, r pipeline.Rollout, nodes []raftfsm.Node) *api.Rollout {
	whole := describeRollout(r, nodes)
	if scope.Owns(r) {
		addLastGates(v, r, whole.Stages)
		return whole
	}
	own := scope.Among(r.Tenants)
	body := &api.Rollout{
		ID: r.ID, Changed: true, State: r.State, Stage: whole.Stage, Reason: withheld, Soaking: r.Soaking, Created: r.Created, Ended: r.Ended,
		Tenants: own, TenantCount: len(own), Stages: whole.Stages, Failed: []api.Failure{}, Superseded: scope.Among(r.Superseded), Good: min(r.Good, 1),
	}
	for i := range body.Stages {
		body.Stages[i].Note = ""
	}
	for _, failure := range r.Failures {
		if scope.Has(failure.Tenant) {
			body.Failed = append(body.Failed, api.Failure{Name: failure.Tenant, Reason: withheld})
		}
	}
	body.FailedCount = len(body.Failed)
	return body
}

// showEvent returns what a caller may see of an event, if anything.
func showEvent(v raftfsm.View, scope *raftfsm.Scope, e raftfsm.Event) (raftfsm.Event, bool) {
	if scope == nil {
		return e, true
	}
	own := scope.Among(e.Tenants)
	if len(own) == 0 && len(e.Tenants) > 0 && !pipeline.IsBlock(e.Tenants[0]) {
		return e, false
	}
	whole := len(own) > 0 && len(own) == len(e.Tenants)
	if e.Rollout != "" {
		rollout, _ := v.Rollout(e.Rollout)
		whole = scope.Owns(rollout)
	}
	if !whole {
		e.Tenants, e.Author, e.Message = own, "", withheld
	}
	return e, whole || len(own) > 0
}

func keepQuarantine(scope *raftfsm.Scope, b *api.Quarantine) {
	if scope == nil {
		return
	}
	b.Cases = keepCases(scope, b.Cases)
	b.Signatures = slices.DeleteFunc(b.Signatures, func(s api.Signature) bool { return !scope.Has(s.Tenant) })
	b.Orders = slices.DeleteFunc(b.Orders, func(o raftfsm.Order) bool { return !scope.Has(o.Tenant) })
	b.Crashes = slices.DeleteFunc(keepCrashes(scope, b.Crashes), func(c api.Crash) bool { return len(c.Running)+len(c.Held) == 0 })
}

func keepCases(scope *raftfsm.Scope, cases []api.Case) []api.Case {
	if scope == nil {
		return cases
	}
	cases = slices.DeleteFunc(cases, func(c api.Case) bool { return !scope.Has(c.Tenant) })
	for i := range cases {
		cases[i].Evidence = keepCrashes(scope, cases[i].Evidence)
	}
	return cases
}

func keepCrashes(scope *raftfsm.Scope, crashes []api.Crash) []api.Crash {
	for i := range crashes {
		c := &crashes[i]
		running, held := scope.Among(c.Running), scope.Among(c.Held)
		if len(running) < len(c.Running) || len(held) < c.HeldCount { // a panic's text may quote any of them
			c.Cause = withheld
		}
		c.Running, c.Held, c.HeldCount = running, held, len(held)
	}
	return crashes
}
