package drill

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"lintel/node/api"
	"lintel/node/client"
	"lintel/node/fleet"
)

// Send makes a call that is answered with a rollout.
func (r *Run) Send(ctx context.Context, method, path, body string) (api.Rollout, error) {
	rollout, err := client.Send[api.Rollout](ctx, r.API, method, path, strings.NewReader(body))
	if err != nil {
		err = fmt.Errorf("%s %s: %w", method, path, err)
	}
	return rollout, err
}

// Put starts the rollout of a change to a tenant.
func (r *Run) Put(ctx context.Context, t *Tenant, origin *Origin, more ...Field) (api.Rollout, error) {
	return r.Send(ctx, http.MethodPut, t.Path(), t.Document(origin, more...))
}

// Deploy is Put, and waits. It is an error if the rollout does not complete.
func (r *Run) Deploy(ctx context.Context, t *Tenant, origin *Origin, more ...Field) (api.Rollout, error) {
	return r.Send(ctx, http.MethodPut, t.Path()+"?wait=true", t.Document(origin, more...))
}

// Try is Put, and waits for whatever end the rollout comes to.
func (r *Run) Try(ctx context.Context, t *Tenant, origin *Origin, more ...Field) (api.Rollout, error) {
	rollout, err := r.Put(ctx, t, origin, more...)
	if err != nil {
		return rollout, err
	}
	return r.AwaitEnd(ctx, rollout.ID)
}

// SetPolicy patches the cluster's.
func (r *Run) SetPolicy(ctx context.Context, patch string) error {
	_, err := client.Send[api.Policy](ctx, r.API, http.MethodPatch, "/v1/policy", strings.NewReader(patch))
	return err
}

// Status asks for a tenant's.
func (r *Run) Status(ctx context.Context, t *Tenant) (api.TenantStatus, error) {
	return client.Get[api.TenantStatus](ctx, r.API, t.Path()+"/status")
}

// AwaitRollout waits until a rollout is as wanted.
func (r *Run) AwaitRollout(ctx context.Context, id, what string, wanted func(api.Rollout) bool) (rollout api.Rollout, err error) {
	err = fleet.Await(ctx, "the rollout "+what, func() error {
		if rollout, err = client.Get[api.Rollout](ctx, r.API, "/v1/rollouts/"+id); err == nil && !wanted(rollout) {
			return fmt.Errorf("it is %s in %s", rollout.State, rollout.Stage)
		}
		return err
	})
	return rollout, err
}

// AwaitEnd waits until a rollout is complete, rolled back or superseded.
func (r *Run) AwaitEnd(ctx context.Context, id string) (api.Rollout, error) {
	return r.AwaitRollout(ctx, id, "has ended", func(ro api.Rollout) bool { return ro.State != "running" && ro.State != "paused" })
}

// refusal tells the API's no, which is nil if it said yes, from a failure to ask it.
func refusal(err error) (*client.Problem, error) {
	if problem, is := errors.AsType[*client.Problem](err); is && problem.Status < http.StatusInternalServerError {
		return problem, nil
	}
	return nil, err
}

// startBaking changes the victim's origin, and returns once the canary serves the change.
func startBaking(ctx context.Context, r *Run, origin *Origin) (rollout api.Rollout, err error) {
	canary, err := r.Fleet.Canary(ctx)
	if err != nil {
		return rollout, err
	}
	if rollout, err = r.Put(ctx, r.Victim, origin); err != nil {
		return rollout, err
	}
	return rollout, r.AwaitServed(ctx, r.Victim, origin, canary)
}
