package drill

import (
	"context"
	"slices"
	"time"

	"lintel/node/fleet"
)

// faultDelay lets a bad revision serve some visitors before it does its harm.
const faultDelay = 300 * time.Millisecond

func hang() Drill {
	return Drill{
		Name:      "hang",
		After:     "Fly.io, September 2024",
		Story:     "A change hangs workers without ending them.",
		Passes:    "They are replaced, on the revision before.",
		nodes:     make([]fleet.Spec, 1),
		anyVictim: true,
		script:    playHang,
	}
}

func playHang(ctx context.Context, r *Run) error {
	n := r.Fleet.Nodes[0]
	green, err := r.Origin("green")
	if err != nil {
		return err
	}
	before, err := placementOn(ctx, n, r.Victim)
	if err != nil {
		return err
	}
	workers, err := n.PIDs(ctx, "worker")
	if err != nil {
		return err
	}

	r.Broke("%v gets a change that freezes each worker %v after it is loaded. No process ends.", r.Victim, Span(faultDelay))
	rollout, err := r.Put(ctx, r.Victim, green, Fault("hang", "load", faultDelay))
	if err != nil {
		return err
	}
	death, err := r.awaitDeath(ctx, "hung")
	if err != nil {
		return err
	}
	r.MarkAt(Detected, death.Time, "A worker is %s.", death.Cause)
	if rollout, err = r.AwaitEnd(ctx, rollout.ID); err != nil {
		return err
	}
	r.Say("The rollout is %s", ending(rollout))

	replacements, err := awaitReplacements(ctx, n, workers)
	if err != nil {
		return err
	}
	if err := r.AwaitServed(ctx, r.Victim, r.Victim.Origin); err != nil {
		return err
	}
	recovered := r.Recovered("New workers serve %v from %s again.", r.Victim, r.Victim.Origin.Name)
	if err := r.Watch(ctx, aftermath); err != nil {
		return err
	}
	after, err := placementOn(ctx, n, r.Victim)
	if err != nil {
		return err
	}
	lasting, err := n.PIDs(ctx, "worker")
	if err != nil {
		return err
	}

	changed, visits := r.Visits().From(green), r.Visits().Since(recovered)
	r.CheckFault("The change was served, and then hung workers", len(changed) > 0, "%d answers from it, and then a worker was %s", len(changed), death.Cause)
	r.Check("The workers are replaced, and the new ones last", slices.Equal(lasting, replacements), "processes %s gave way to %s", list(workers), list(lasting))
	r.Check("They are on the revision before", after.Revision == before.Revision && visits.Of(r.Victim).allFrom(r.Victim.Origin),
		"revision %d, which was %d; %s", after.Revision, before.Revision, visits.Of(r.Victim).origins())
	r.CheckUnharmed("They serve every tenant", visits)
	return nil
}
