package drill

import (
	"context"
	"fmt"
	"slices"
	"time"

	"lintel/cache/fault"
	"lintel/node/api"
	"lintel/node/fleet"
)

const poisonPace = 200 * time.Millisecond

func poisonRequest() Drill {
	return Drill{
		Name:   "poison-request",
		After:  "Fastly, June 2021",
		Story:  "A valid tenant crashes a worker when a certain request comes.",
		Passes: "It is named and quarantined, and other tenants' changes keep flowing.",
		nodes:  make([]fleet.Spec, 2),
		flaw:   []Field{Fault("crash", "request", 0)},
		script: playPoisonRequest,
	}
}

func playPoisonRequest(ctx context.Context, r *Run) error {
	r.Say("%v has only ever had one revision, so there is nothing to roll back to.", r.Victim)
	r.Broke("A client begins to ask every node for %s%s, which crashes the worker that serves it.", r.Victim.Host, fault.Path)
	for _, n := range r.Fleet.Nodes {
		defer repeat(ctx, func(ctx context.Context) time.Duration {
			Probe(ctx, n, r.Victim, fault.Path)
			return poisonPace
		})()
	}
	death, err := r.awaitDeath(ctx, faultSign)
	if err != nil {
		return err
	}
	r.CheckFault("The request crashed a worker", slices.Contains(death.Running, r.Victim.Name), "on %s, while it ran %s: %s", death.Node, list(death.Running), death.Cause)
	seen, err := r.awaitQuarantine(ctx, "a tenant is suspected", func(q api.Quarantine) bool { return len(q.Cases) > 0 })
	if err != nil {
		return err
	}
	r.Detected("%s suspects %s, and moves it to a worker of its own.", seen.Cases[0].Node, seen.Cases[0].Tenant)
	seen, err = r.awaitQuarantine(ctx, "every node has convicted a tenant", func(q api.Quarantine) bool {
		return len(convictions(q)) >= len(r.Fleet.Nodes)
	})
	if err != nil {
		return err
	}
	convicted := r.Recovered("Every node has seen it fail alone, and has convicted it.")
	if err := checkNamed(ctx, r, convictions(seen)); err != nil {
		return err
	}

	r.Say("The requests keep coming. Meanwhile two other tenants move to a new origin.")
	if err := checkChangesFlow(ctx, r); err != nil {
		return err
	}
	if err := r.Watch(ctx, 0); err != nil {
		return err
	}
	others := r.Visits().Of(r.Bystanders...)
	r.Figure("Crashes until the conviction", "%d", len(seen.Crashes))
	r.Figure("Other tenants, until the conviction", "%v", others.Before(convicted))
	r.CheckUnharmed("From the conviction on, no other tenant's request fails", others.Since(convicted))
	return nil
}

func convictions(q api.Quarantine) []api.Case {
	return slices.DeleteFunc(slices.Clone(q.Cases), func(c api.Case) bool { return c.State != "convicted" })
}

func checkNamed(ctx context.Context, r *Run, cases []api.Case) error {
	var named []string
	for _, c := range cases {
		named = append(named, c.Tenant+" on "+c.Node)
	}
	innocent := slices.ContainsFunc(cases, func(c api.Case) bool { return c.Tenant != r.Victim.Name })
	r.Check("It is named, and no other tenant is", !innocent, "convicted: %s", list(named))

	var apart []*fleet.Node
	for _, n := range r.Fleet.Nodes {
		placement, err := placementOn(ctx, n, r.Victim)
		if err != nil {
			return err
		}
		if placement.Quarantined {
			apart = append(apart, n)
		}
	}
	r.Check("It is quarantined on every node", len(apart) == len(r.Fleet.Nodes), "on %s", list(apart))
	return nil
}

func checkChangesFlow(ctx context.Context, r *Run) error {
	green, err := r.Origin("green")
	if err != nil {
		return err
	}
	for _, t := range r.Bystanders[:2] {
		sent := time.Now()
		rollout, err := r.Try(ctx, t, green)
		if err != nil {
			return err
		}
		took, visits := Span(time.Since(sent)), probeAll(ctx, t, r.Fleet.Nodes...)
		r.Check(fmt.Sprintf("A change to %v reaches every node", t), rollout.State == "complete" && visits.allFrom(green),
			"%s after %v; %s", spell(rollout.State), took, visits.origins())
	}
	return nil
}
