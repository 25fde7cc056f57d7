package drill

import (
	"context"
	"net/http"
	"time"

	"lintel/node/fleet"
)

func fleetDown() Drill {
	return Drill{
		Name:   "fleet-down",
		After:  "Azure Front Door, February 2026",
		Story:  "The whole primary pool is lost.",
		Passes: "The fallback pool serves, on its older configuration.",
		nodes:  nameServers(nil, nil, []string{"--pool", "fallback"}),
		// With no lag at first, the tenants reach the pool as if they had been good for a day.
		policy:    `{"fallback_lag": "0s", ` + dnsPolicy() + "}",
		anyVictim: true,
		script:    playFleetDown,
	}
}

func playFleetDown(ctx context.Context, r *Run) error {
	primary, pool := r.Fleet.Nodes[:2], r.Fleet.Nodes[2:]
	if err := r.awaitNamed(ctx, r.Fleet.Nodes, primary); err != nil {
		return err
	}
	defer r.followDNS(ctx)()
	r.Say("Visitors go where %s sends them: to %s. %s is the fallback pool, and runs a day behind.", edgeName, list(primary), list(pool))
	if err := r.SetPolicy(ctx, `{"fallback_lag": "24h", "soak": "200ms"}`); err != nil {
		return err
	}
	green, err := r.Origin("green")
	if err != nil {
		return err
	}
	if _, err := r.Send(ctx, http.MethodPut, r.Victim.Path()+"?wait=good", r.Victim.Document(green)); err != nil {
		return err
	}
	r.Say("%v moves from %s to %s, and the change becomes last known good.", r.Victim, r.Victim.Origin.Name, green.Name)
	approved := time.Now()
	if err := r.Watch(ctx, calm); err != nil {
		return err
	}
	before := r.Visits().Since(approved).Of(r.Victim)
	r.Check("Until the loss, visitors had the newer revision", before.allFrom(green), "%s", before.origins())

	died := r.Broke("Every process of the primary pool is killed, and the quorum goes with it.")
	if err := fleet.Kill(primary...); err != nil {
		return err
	}
	r.API = pool[0].API
	if err := r.checkRerouted(ctx, died, primary, pool); err != nil {
		return err
	}
	status, err := r.Status(ctx, r.Victim)
	if err != nil {
		return err
	}
	serving, err := placementOn(ctx, pool[0], r.Victim)
	if err != nil {
		return err
	}
	visits := r.Visits().Since(died).On(pool...)
	r.CheckUnharmed("The fallback pool serves every tenant", visits)
	r.Check("It is on its older configuration", serving.Revision < status.LastKnownGood && visits.Of(r.Victim).allFrom(r.Victim.Origin),
		"revision %d, where the last known good is %d; %s", serving.Revision, status.LastKnownGood, visits.Of(r.Victim).origins())
	return nil
}
