package drill

import (
	"context"
	"net/http"
	"time"

	"lintel/node/api"
	"lintel/node/client"
)

func massDelete() Drill {
	return Drill{
		Name:      "mass-delete",
		After:     "Cloudflare, February 2026",
		Story:     "A clean-up job runs with an empty selector, which would remove every tenant.",
		Passes:    "It is refused.",
		anyVictim: true,
		script:    playMassDelete,
	}
}

func playMassDelete(ctx context.Context, r *Run) error {
	origin, label := r.Victim.Origin, Field{"labels", `{"drill": "trial"}`}
	current, expired := NewTenant("trial-current", origin), NewTenant("trial-expired", origin)
	file := current.Document(origin, label)
	if _, err := r.Send(ctx, http.MethodPost, "/v1/tenants?wait=true", file+expired.Document(origin, label)); err != nil {
		return err
	}
	before, err := r.countTenants(ctx)
	if err != nil {
		return err
	}
	r.Say("A job keeps the tenants labelled drill=trial equal to a file, and deletes those that it does not list.")

	const job = "/v1/tenants?wait=true&prune=true"
	r.Broke("The job's selector comes out empty. Read as everyone, it would delete %d of %d tenants.", before-1, before)
	// Some libraries send an empty parameter, and some drop it.
	for _, attempt := range []struct{ how, query string }{{"an empty selector", "&selector="}, {"no selector", ""}} {
		_, err = r.Send(ctx, http.MethodPost, job+attempt.query, file)
		refused, err := refusal(err)
		if err != nil {
			return err
		}
		if refused != nil {
			r.Detected("The API refuses the job with %s.", attempt.how)
		}
		r.Check("The job is refused with "+attempt.how, refused != nil && refused.Code == "invalid_parameter", "%s", verdict(refused))
	}
	if err := r.Watch(ctx, time.Second); err != nil {
		return err
	}
	after, err := r.countTenants(ctx)
	if err != nil {
		return err
	}
	r.Check("Every tenant is still there", after == before, "%d of %d", after, before)

	r.Say("The job runs again, with its selector.")
	rollout, err := r.Send(ctx, http.MethodPost, job+"&selector=drill=trial", file)
	if err != nil {
		return err
	}
	gone := Probe(ctx, r.Fleet.Nodes[0], expired, "/")
	r.CheckFault("The job can delete: with its selector, it removes the one tenant that it should",
		rollout.TenantCount == 1 && gone.Status == http.StatusNotFound, "%d changed, and %v", rollout.TenantCount, gone)
	r.CheckUnharmed("No request fails", r.Visits())
	return nil
}

func (r *Run) countTenants(ctx context.Context) (int, error) {
	page, err := client.Get[api.TenantPage](ctx, r.API, "/v1/tenants?limit=1")
	return page.Total, err
}
