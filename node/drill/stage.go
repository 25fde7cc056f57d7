package drill

import (
	"context"
	"slices"
	"time"

	"lintel/node/fleet"
)

const (
	usualNodes = 3
	// The tenants arrive in haste. Then a change takes seconds, and soaks for longer than any drill.
	hastyPolicy = `{"canary_bake": "200ms", "wave_bake": "200ms", "soak": "200ms"}`
	drillPolicy = `{"canary_bake": "2s", "wave_bake": "1s", "soak": "10m"}`
	briefBakes  = `{"canary_bake": "500ms", "wave_bake": "500ms"}`
	canaryBake  = 2 * time.Second // as in drillPolicy
	// calm is how long all is well before the script begins.
	calm = time.Second
)

// setStage starts the cluster, its tenants and their visitors.
func (r *Run) setStage(ctx context.Context, from *Backup) error {
	if err := r.startCluster(ctx); err != nil {
		return err
	}
	blue, err := r.Origin("blue")
	if err != nil {
		return err
	}
	if err := r.cast(ctx, from, blue); err != nil {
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
	r.Say("The victim is %v. It and %d other tenants are last known good, and have visitors on every node.", r.Victim, len(r.Bystanders))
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
