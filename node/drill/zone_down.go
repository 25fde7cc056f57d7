package drill

import (
	"context"
	"slices"
	"time"

	"lintel/node/api"
	"lintel/node/client"
	"lintel/node/fleet"
)

func zoneDown() Drill {
	in := func(zone string) []string { return []string{"--zone", zone} }
	return Drill{
		Name:      "zone-down",
		After:     "Azure's zone drills",
		Story:     "A zone's nodes die, the leader among them, then return.",
		Passes:    "DNS drops and restores them, a rollout in progress ends, and the downtime is reported.",
		nodes:     nameServers(in("a"), in("b"), in("c"), in("a")),
		policy:    "{" + dnsPolicy() + "}",
		anyVictim: true,
		script:    playZoneDown,
	}
}

func playZoneDown(ctx context.Context, r *Run) error {
	all := r.Fleet.Nodes
	if err := r.awaitNamed(ctx, all, all); err != nil {
		return err
	}
	defer r.followDNS(ctx)()
	r.Say("Visitors go where %s sends them, and keep an answer for %v.", edgeName, Span(edgeTTL))
	view, err := r.Fleet.AwaitView(ctx, "the voters are spread over the zones", func(c api.Cluster) bool { return c.SurvivesZoneLoss })
	if err != nil {
		return err
	}
	zone, lost := leadersZone(r.Fleet, view)
	left := without(all, lost)
	r.API = left[0].API
	green, err := r.Origin("green")
	if err != nil {
		return err
	}
	rollout, err := startBaking(ctx, r, green)
	if err != nil {
		return err
	}

	died := r.Broke("With a change to %v on the canary, zone %s loses power: %s. The leader was %s.", r.Victim, zone, list(lost), view.Leader)
	if err := fleet.Kill(lost...); err != nil {
		return err
	}
	if rollout, err = client.Get[api.Rollout](ctx, r.API, "/v1/rollouts/"+rollout.ID); err != nil {
		return err
	}
	if err := r.checkRerouted(ctx, died, lost, left); err != nil {
		return err
	}
	heir, err := r.Fleet.Leader(ctx)
	if err != nil {
		return err
	}
	r.Check("The leader died with a rollout in progress", rollout.State == "running", "%s left it %s in %s", view.Leader, rollout.State, rollout.Stage)
	if rollout, err = r.AwaitEnd(ctx, rollout.ID); err != nil {
		return err
	}
	r.Say("%v leads, and the rollout is %s", heir, ending(rollout))
	visits := probeAll(ctx, r.Victim, left...)
	r.Check("The rollout ends without the zone", rollout.State == "complete" && visits.allFrom(green), "%s; %s", spell(rollout.State), visits.origins())
	return restoreZone(ctx, r, lost, green)
}

func leadersZone(f *fleet.Fleet, view api.Cluster) (zone string, nodes []*fleet.Node) {
	zone = view.Nodes[slices.IndexFunc(view.Nodes, func(m api.Member) bool { return m.Name == view.Leader })].Zone
	for _, m := range view.Nodes {
		if m.Zone == zone {
			nodes = append(nodes, f.Named(m.Name))
		}
	}
	return zone, nodes
}

func restoreZone(ctx context.Context, r *Run, lost []*fleet.Node, green *Origin) error {
	r.Say("The power comes back.")
	returned := time.Now()
	for _, n := range lost {
		if err := n.Start(ctx); err != nil {
			return err
		}
	}
	// A node serves from its cache before it has heard what it missed, and DNS may name it meanwhile.
	if err := r.AwaitServed(ctx, r.Victim, green, lost...); err != nil {
		return err
	}
	caughtUp := time.Now()
	if err := r.awaitNamed(ctx, r.Fleet.Nodes, r.Fleet.Nodes); err != nil {
		return err
	}
	took := Span(time.Since(returned))
	r.Say("DNS names all %d nodes again.", len(r.Fleet.Nodes))
	if err := r.awaitFollowed(ctx, r.Fleet.Nodes); err != nil {
		return err
	}
	if err := r.Watch(ctx, aftermath); err != nil {
		return err
	}
	r.CheckUnharmed("No request fails as the zone returns", r.Visits().Since(returned))
	r.Figure("Time for the zone to catch up", "%v, in which its visitors got %d answers from the revision before",
		Span(caughtUp.Sub(returned)), len(r.Visits().Since(returned).Of(r.Victim).From(r.Victim.Origin)))
	visits := r.Visits().Since(caughtUp).Of(r.Victim)
	idle := slices.ContainsFunc(lost, func(n *fleet.Node) bool { return len(visits.On(n)) == 0 })
	r.Check("DNS restores the zone, which serves the change that it missed", !idle && visits.allFrom(green), "after %v; on %s, %s", took, list(lost), visits.On(lost...).origins())
	return nil
}
