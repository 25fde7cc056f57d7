package drill

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"time"

	"lintel/node/fleet"
)

const (
	usualNodes = 3
	// The tenants arrive in haste. Then a change takes seconds, and soaks for longer than any drill.
	hastyPolicy = `{"canary_bake": "200ms", "wave_bake": "200ms", "soak": "200ms"}`
	drillPolicy = `{"canary_bake": "2s", "wave_bake": "1s", "soak": "10m"}`
	// calm is how long all is well before the script begins.
	calm = time.Second
)

// setStage starts the cluster, its tenants and their visitors.
func (r *Run) setStage(ctx context.Context) error {
	if err := r.startCluster(ctx); err != nil {
		return err
	}
	blue, err := r.Origin("blue")
	if err != nil {
		return err
	}
	if err := r.castOwn(ctx, blue); err != nil {
		return err
	}
	if err := r.SetPolicy(ctx, drillPolicy); err != nil {
		return err
	}
	for _, n := range r.Fleet.Nodes {
		r.traffic.start(ctx, n, r.Victim, victimPace)
		for _, t := range r.Bystanders {
			r.traffic.start(ctx, n, t, bystandersPace*time.Duration(len(r.Bystanders)))
		}
	}
	r.Say("%v and %d other tenants are last known good, and have visitors on every node.", r.Victim, len(r.Bystanders))
	return r.Watch(ctx, calm)
}

func (r *Run) startCluster(ctx context.Context) error {
	specs := slices.Clone(r.outcome.nodes)
	if specs == nil {
		specs = make([]fleet.Spec, usualNodes)
	}
	for i := range specs {
		specs[i].Flags = append([]string{"--allow-faults"}, specs[i].Flags...)
	}
	r.Say("Starting a throw-away cluster of %d in %s.", len(specs), r.Fleet.Dir)
	if err := r.Fleet.Add(ctx, specs...); err != nil {
		return err
	}
	r.API = r.Fleet.Nodes[0].API
	err := r.SetPolicy(ctx, hastyPolicy)
	if err == nil && r.outcome.policy != "" {
		err = r.SetPolicy(ctx, r.outcome.policy)
	}
	return err
}

// castOwn gives the cluster the drill's own tenants.
func (r *Run) castOwn(ctx context.Context, origin *Origin) error {
	r.Victim = NewTenant("shop", origin)
	r.Bystanders = []*Tenant{NewTenant("blog", origin), NewTenant("docs", origin), NewTenant("mail", origin)}
	var lines strings.Builder
	for _, t := range r.Everyone() {
		lines.WriteString(t.Document(origin))
	}
	if _, err := r.Send(ctx, http.MethodPost, "/v1/tenants?wait=good", lines.String()); err != nil {
		return err
	}
	for _, t := range r.Everyone() {
		if err := r.AwaitServed(ctx, t, origin); err != nil {
			return err
		}
	}
	return nil
}
