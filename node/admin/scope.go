package admin

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	"lintel/cache/tenant"
	"lintel/node/api"
	"lintel/pipeline"
	"lintel/raftfsm"
)

// This file holds what a scoped token may write; scope_view.go, what it may see.

func outOfScope(format string, args ...any) *api.Problem {
	return fail(http.StatusForbidden, "out_of_scope", format, args...)
}

// notYours is the same whether or not the thing exists.
func notYours(name string) string {
	return fmt.Sprintf("the %s is not in the token's scope", called(name))
}

// overreach is a fault of a document that only its sender's scope makes one.
type overreach struct {
	tenant.FieldError
	hostTaken bool
}

func trespass(path, message string) *overreach {
	return &overreach{FieldError: tenant.FieldError{Path: path, Line: 1, Message: message}}
}

func (o *overreach) problem() *api.Problem {
	p := outOfScope("%s", o.Message)
	if o.hostTaken {
		p = fail(http.StatusConflict, string(raftfsm.HostTaken), "%s", o.Message)
	}
	p.Errors = tenant.Errors{o.FieldError}
	return p
}

// holdToScope fences the verdicts on a scoped caller's documents, and refuses those that overreach.
func (a *API) holdToScope(scope *raftfsm.Scope, verdicts []verdict) error {
	return a.Cluster.State.Read(func(v raftfsm.View) {
		for i := range verdicts {
			each := &verdicts[i]
			if each.fence, each.overreach = scope.Origins, each.beyond(v, scope); each.overreach != nil {
				each.Errors = tenant.Errors{each.overreach.FieldError}
			}
		}
	})
}

func (v verdict) beyond(view raftfsm.View, scope *raftfsm.Scope) *overreach {
	if len(v.Errors) == 0 {
		return contentBeyond(view, scope, v.Name, raftfsm.Content{Hosts: v.Hosts, Uses: v.Uses})
	}
	// The faults would tell of what the taster was shown beside the document.
	if o := namesBeyond(scope, v.shown); o != nil {
		return o
	}
	if slices.ContainsFunc(v.Errors, func(e tenant.FieldError) bool { return e.Path == "fault" }) {
		return trespass("fault", "a scoped token may not use fault")
	}
	return nil
}

func namesBeyond(scope *raftfsm.Scope, names []string) *overreach {
	for _, name := range names {
		switch folder := tenant.Folder(name); {
		case folder == "" && !scope.Has(name):
			return trespass("name", notYours(name))
		case folder == tenant.Profiles && !scope.MayUse(name):
			return trespass("profile", notYours(name))
		case folder == tenant.Datasets && !scope.MayUse(name):
			return trespass("", notYours(name))
		case folder == tenant.Certificates && !scope.MayUse(name):
			return trespass("tls.certificate_ref", notYours(name))
		}
	}
	return nil
}

func contentBeyond(v raftfsm.View, scope *raftfsm.Scope, name string, content raftfsm.Content) *overreach {
	if tenant.Folder(name) == tenant.Blocks {
		return namesBeyond(scope, content.Uses) // its tenant is held to the scope as it is committed
	}
	if !scope.Has(name) {
		return trespass("name", notYours(name))
	}
	for _, host := range content.Hosts {
		if !scope.MayServe(host) {
			return trespass("hosts", fmt.Sprintf("the host %s is not in the token's scope", host))
		}
		// An exact host wins over a wildcard, so it would take traffic from the wildcard's tenant.
		_, parent, _ := strings.Cut(host, ".")
		if owner := v.HostOwner("*." + parent); owner != "" && !scope.Has(owner) && v.HostOwner(host) == "" && !slices.Contains(scope.Hosts, host) {
			o := trespass("hosts", fmt.Sprintf("the host %s belongs to another tenant", host))
			o.hostTaken = true
			return o
		}
	}
	return namesBeyond(scope, content.Uses)
}

// fenceAgain makes a stored revision the scoped caller's own, if it could have written it.
func fenceAgain(v raftfsm.View, scope *raftfsm.Scope, p *raftfsm.Proposal) error {
	if scope == nil || p.Deleted {
		return nil
	}
	if o := contentBeyond(v, scope, p.Tenant, p.Content); o != nil {
		return o.problem()
	}
	p.Fence = scope.Origins
	return nil
}

// maySteer lets a scoped caller steer only a rollout that is all its own.
func (a *API) maySteer(scope *raftfsm.Scope, id string) error {
	var rollout pipeline.Rollout
	switch err := a.Cluster.State.Read(func(v raftfsm.View) { rollout, _ = v.Rollout(id) }); {
	case err != nil || scope.Owns(rollout):
		return err
	case seesRollout(scope, rollout):
		return outOfScope("rollout %s has tenants that are not in the token's scope", id)
	}
	return noRollout(id)
}
