package drill

import (
	"context"
	"net/http"
	"runtime"
	"slices"
	"time"

	"lintel/node/api"
	"lintel/node/client"
	"lintel/node/fleet"
)

func cpuBurn() Drill {
	d := Drill{
		Name:      "cpu-burn",
		After:     "Cloudflare, July 2019",
		Story:     "A change burns CPU and returns no errors.",
		Passes:    "It stops at the canary, and the rollback works while workers are saturated.",
		nodes:     make([]fleet.Spec, 2),
		anyVictim: true,
		script:    playCPUBurn,
	}
	if runtime.GOOS == "darwin" {
		d.impossible = "on macOS the watchdog finds only hangs, so nothing would stop the spin"
	}
	return d
}

func playCPUBurn(ctx context.Context, r *Run) error {
	canary, err := r.Fleet.Canary(ctx)
	if err != nil {
		return err
	}
	green, err := r.Origin("green")
	if err != nil {
		return err
	}
	// A spin takes seconds to prove, so this drill has the bake that a cluster has by default.
	if err := r.SetPolicy(ctx, `{"canary_bake": "10s"}`); err != nil {
		return err
	}
	if err := burnUnattended(ctx, r, canary, green); err != nil {
		return err
	}
	if err := burnAndAbort(ctx, r, canary, green); err != nil {
		return err
	}
	changed := r.Visits().From(green)
	beyond := len(changed) - len(changed.On(canary))
	r.Check("No node but the canary ever served it", beyond == 0, "%d answers on %v, and %d elsewhere", len(changed)-beyond, canary, beyond)
	return nil
}

// burnUnattended leaves the change to Lintel.
func burnUnattended(ctx context.Context, r *Run, canary *fleet.Node, green *Origin) error {
	workers, err := canary.PIDs(ctx, "worker")
	if err != nil {
		return err
	}
	r.Broke("%v gets a change that answers as it should, and spins on every thread of the workers that load it.", r.Victim)
	rollout, err := r.Put(ctx, r.Victim, green, Fault("cpu", "load", faultDelay))
	if err != nil {
		return err
	}
	burning, err := awaitSaturation(ctx, canary)
	if err != nil {
		return err
	}
	r.Say("The workers of the canary, %v, use %v.", canary, burning)

	death, err := r.awaitDeath(ctx, "spun")
	if err != nil {
		return err
	}
	r.MarkAt(Detected, death.Time, "A worker on %s is %s.", death.Node, death.Cause)
	// A connection that breaks is the watchdog's doing, and no answer of the change's.
	answers := r.Visits().Of(r.Victim).On(canary).Since(burning.from).Before(death.Time).where(func(v Visit) bool { return v.Err == nil })
	r.CheckFault("The change burned CPU, and returned no errors", len(answers.From(green)) > 0 && len(answers.Failed()) == 0,
		"%v; until the kill, %s", burning, answers.origins())
	if rollout, err = r.AwaitEnd(ctx, rollout.ID); err != nil {
		return err
	}
	r.Say("The rollout is %s", ending(rollout))
	r.Check("It stops at the canary by itself", rollout.State == "rolled_back" && rollout.Stage == "canary", "%s in %s", spell(rollout.State), rollout.Stage)
	if err := awaitCooling(ctx, r, canary, workers); err != nil {
		return err
	}
	r.Recovered("New workers on %v serve %v from %s again.", canary, r.Victim, r.Victim.Origin.Name)
	_, err = r.awaitQuarantine(ctx, "the innocent are out of quarantine", func(q api.Quarantine) bool { return len(q.Cases) == 0 })
	return err
}

// burnAndAbort has an operator act before the watchdog has ended any worker.
func burnAndAbort(ctx context.Context, r *Run, canary *fleet.Node, green *Origin) error {
	r.Say("The change is sent again. This time an operator aborts it, through the canary, while its workers spin.")
	rollout, err := r.Put(ctx, r.Victim, green, Fault("cpu", "load", faultDelay))
	if err != nil {
		return err
	}
	before, err := awaitSaturation(ctx, canary)
	if err != nil {
		return err
	}
	changed, asked := Probe(ctx, canary, r.Victim, "/"), time.Now()
	if rollout, err = client.Send[api.Rollout](ctx, canary.API, http.MethodPost, "/v1/rollouts/"+rollout.ID+"/abort", nil); err != nil {
		return err
	}
	if err := r.AwaitServed(ctx, r.Victim, r.Victim.Origin, canary); err != nil {
		return err
	}
	took := Span(time.Since(asked))
	after, err := awaitSaturation(ctx, canary)
	if err != nil {
		return err
	}
	r.Say("%v later, %v serves the revision before, and its workers still use %v.", took, canary, after)
	r.Check("The rollback works while workers are saturated",
		changed.Origin == green.Name && rollout.State == "rolled_back" && slices.Equal(after.workers, before.workers),
		"from %s to %s in %v; processes %s used %v before, and %s used %v after", changed.Origin, r.Victim.Origin.Name, took, list(before.workers), before, list(after.workers), after)
	if err := awaitCooling(ctx, r, canary, before.workers); err != nil {
		return err
	}
	r.Say("The watchdog has replaced them.")
	return nil
}

func awaitCooling(ctx context.Context, r *Run, canary *fleet.Node, spinning []int) error {
	if _, err := awaitReplacements(ctx, canary, spinning); err != nil {
		return err
	}
	return r.AwaitServed(ctx, r.Victim, r.Victim.Origin)
}
