package drill

import (
	"context"
	"slices"
	"time"

	"lintel/node/api"
	"lintel/node/client"
	"lintel/node/fleet"
)

const (
	floodLength = 8 * time.Second
	// A flood counts as one if it sent leastExcess times what was served, and that in turn was
	// more than all the other tenants had.
	leastExcess = 2
	shardsPace  = 100 * time.Millisecond
)

func noisyNeighbour() Drill {
	return Drill{
		Name:   "noisy-neighbour",
		After:  "Azure Front Door's game days",
		Story:  "One tenant is flooded.",
		Passes: "The others see no errors.",
		nodes:  make([]fleet.Spec, 1),
		script: playNoisyNeighbour,
	}
}

func playNoisyNeighbour(ctx context.Context, r *Run) error {
	n := r.Fleet.Nodes[0]
	r.Say("The node has two workers, so every tenant shares both with %v.", r.Victim)
	began := r.Broke("%v is flooded for %v, on %d connections that each send %d requests for every answer.", r.Victim, Span(floodLength), floodConnections, floodFactor)
	stopLooking := repeat(ctx, func(ctx context.Context) time.Duration {
		if load := strain(ctx, n); load != "" {
			r.Detected("A worker reports that it is %s. It gives each tenant the same allowance of time.", load)
			return timeLimit
		}
		return shardsPace
	})
	f := pour(ctx, n, r.Victim, floodLength)
	stopLooking()
	ended := time.Now()
	r.Say("The flood stops by itself.")
	if err := r.AwaitServed(ctx, r.Victim, r.Victim.Origin); err != nil {
		return err
	}
	r.Recovered("%v answers as usual.", r.Victim)
	if err := r.Watch(ctx, 0); err != nil {
		return err
	}

	others := r.Visits().Of(r.Bystanders...)
	meanwhile := others.Since(began).where(func(v Visit) bool { return v.Began.Before(ended) })
	sent, served := f.sent.Load(), f.served.Load()
	r.CheckFault("The flood was far more than the node served", sent >= leastExcess*served && served > int64(len(meanwhile)),
		"%d requests sent, %d answered, %d of them with 200", sent, f.answered.Load(), served)
	r.CheckUnharmed("The other tenants saw no errors", others.where(func(v Visit) bool { return v.Ended.After(began) }))
	return nil
}

// strain returns the load of a worker that is not calm, if the node tells of one.
func strain(ctx context.Context, n *fleet.Node) string {
	shards, _ := client.Get[api.Shards](ctx, n.API, "/v1/shards") // it is asked again
	for _, node := range shards.Nodes {
		if i := slices.IndexFunc(node.Workers, func(w api.Worker) bool { return w.Healthy && w.Load != "calm" }); i >= 0 {
			return node.Workers[i].Load
		}
	}
	return ""
}
