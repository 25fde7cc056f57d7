package drill

import (
	"context"
	"fmt"
	"sync"
	"time"

	"lintel/node/api"
	"lintel/node/client"
	"lintel/node/fleet"
)

const (
	coldStartLimit = time.Second
	// knock is the pause between requests to a node that is starting, and so the error in its figure.
	knock = 10 * time.Millisecond
)

func coldStart() Drill {
	return Drill{
		Name:      "cold-start",
		After:     "Azure Front Door, 29 October 2025",
		Story:     "Every process of every node is killed, and they start with no quorum.",
		Passes:    "Each serves from its cache within 1 s.",
		anyVictim: true,
		script:    playColdStart,
	}
}

func playColdStart(ctx context.Context, r *Run) error {
	nodes := r.Fleet.Nodes
	r.Broke("Every process of every node is killed.")
	if err := fleet.Kill(nodes...); err != nil {
		return err
	}
	dead := time.Now()
	if err := r.Watch(ctx, 0); err != nil {
		return err
	}
	dark := r.Visits().Since(dead)
	r.CheckFault("Nothing answers", len(dark) > 0 && len(dark.Failed()) == len(dark), "%d of %d requests failed", len(dark.Failed()), len(dark))

	r.Say("Two would make a quorum, so each node starts alone in turn, and visitors go to that one.")
	for _, n := range nodes {
		if err := r.startAlone(ctx, n); err != nil {
			return err
		}
	}

	began := time.Now()
	r.Say("All start together.")
	for _, n := range nodes {
		if err := n.Start(ctx); err != nil {
			return err
		}
	}
	if err := r.Fleet.AwaitSettled(ctx); err != nil {
		return err
	}
	r.Figure("Time to a quorum", "%v", Span(time.Since(began)))
	r.Say("They have a leader again.")
	r.Avoid()
	whole := time.Now()
	if err := r.Watch(ctx, time.Second); err != nil {
		return err
	}
	r.CheckUnharmed("With the quorum back, no request fails", r.Visits().Since(whole))
	return nil
}

// startAlone times one node's start, and kills it again.
func (r *Run) startAlone(ctx context.Context, n *fleet.Node) error {
	r.Avoid(without(r.Fleet.Nodes, []*fleet.Node{n})...)
	began := time.Now()
	if err := n.Start(ctx); err != nil {
		return err
	}
	if err := r.knockOn(ctx, n); err != nil {
		return err
	}
	kind, serving := Said, time.Now()
	if n == r.Fleet.Nodes[0] {
		kind = Recovered
	}
	r.MarkAt(kind, serving, "%v has served every tenant that is visited, %v after it was started.", n, Span(serving.Sub(began)))
	r.CheckWithin(n.Name+" serves", serving.Sub(began), coldStartLimit)

	if err := n.AwaitReady(ctx); err != nil {
		return err
	}
	view, err := client.Get[api.Cluster](ctx, n.API, "/v1/cluster")
	if err != nil {
		return err
	}
	info, err := n.Info(ctx)
	if err == nil {
		err = r.Watch(ctx, 0)
	}
	if err != nil {
		return err
	}
	visits := r.Visits().On(n).Since(serving)
	r.Check(n.Name+" does so from its cache, with no quorum, and without fail",
		view.Leader == "" && info.Cache.Translations == 0 && len(visits) > 0 && len(visits.Failed()) == 0,
		"its leader is %q, it has translated %d of its %d tenants, and %v", view.Leader, info.Cache.Translations, info.Cache.Tenants, visits)

	r.Avoid(r.Fleet.Nodes...)
	if err := r.Watch(ctx, 0); err != nil {
		return err
	}
	return fleet.Kill(n)
}

// knockOn returns when a node has served every tenant. Their visitors do not wait for each other.
func (r *Run) knockOn(ctx context.Context, n *fleet.Node) error {
	ctx, cancel := context.WithTimeout(ctx, fleet.Patience)
	defer cancel()
	tenants := r.Everyone()
	last := make(Visits, len(tenants))
	var all sync.WaitGroup
	for i, t := range tenants {
		all.Go(func() {
			for last[i] = Probe(ctx, n, t, "/"); last[i].Failed && ctx.Err() == nil; last[i] = Probe(ctx, n, t, "/") {
				time.Sleep(knock)
			}
		})
	}
	all.Wait()
	if failed := last.Failed(); len(failed) > 0 {
		return fmt.Errorf("%v did not come back: %v", n, failed[0])
	}
	return nil
}
