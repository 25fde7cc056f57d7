package drill

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"lintel/node/api"
	"lintel/node/client"
	"lintel/node/fleet"
)

// fuse outlasts a rollout with briefBakes. Each trial in quarantine takes as long again.
const fuse = 4 * time.Second

func lateCrash() Drill {
	return Drill{
		Name:      "late-crash",
		After:     "Azure Front Door, 29 October 2025",
		Story:     "A change passes every gate, and then crashes workers everywhere.",
		Passes:    "That tenant alone goes back, the revision is not last known good, and the cache is kept.",
		anyVictim: true,
		script:    playLateCrash,
	}
}

func playLateCrash(ctx context.Context, r *Run) error {
	green, err := r.Origin("green")
	if err == nil {
		err = r.SetPolicy(ctx, briefBakes)
	}
	if err != nil {
		return err
	}
	innocent := r.Bystanders[0]
	r.Say("%v ships a harmless change, which will still be soaking when the trouble starts.", innocent)
	if _, err := r.Deploy(ctx, innocent, green); err != nil {
		return err
	}
	r.Say("%v ships one that crashes a worker %v after it is loaded, from the background.", r.Victim, Span(fuse))
	rollout, err := r.Deploy(ctx, r.Victim, green, Fault("crash", "load", fuse))
	if err != nil {
		return err
	}
	r.Say("It has passed every gate, and every node serves it.")
	shipped, err := r.Status(ctx, r.Victim)
	if err != nil {
		return err
	}
	caches, err := r.caches(ctx)
	if err != nil {
		return err
	}

	if err := r.followCrashes(ctx); err != nil {
		return err
	}
	if rollout, err = r.AwaitRollout(ctx, rollout.ID, "is rolled back", func(ro api.Rollout) bool { return ro.State == "rolled_back" }); err != nil {
		return err
	}
	r.Say("The rollout is %s", ending(rollout))
	if err := r.AwaitServed(ctx, r.Victim, r.Victim.Origin); err != nil {
		return err
	}
	recovered := r.Recovered("Every node serves %v's revision before.", r.Victim)
	if err := r.Watch(ctx, fuse+time.Second); err != nil {
		return err
	}

	since := r.Visits().Since(recovered)
	victims, innocents := since.Of(r.Victim), since.Of(innocent)
	back, kept := victims.From(r.Victim.Origin), innocents.From(green)
	strays := len(victims.From(green)) + len(innocents.From(innocent.Origin))
	r.Check("That tenant goes back, and the innocent change stays", len(back) > 0 && len(kept) > 0 && strays == 0,
		"since, %v's old revision has answered %d of %d requests, and %v's new one %d of %d",
		r.Victim, len(back), len(victims), innocent, len(kept), len(innocents))
	r.CheckUnharmed("Once the last fuse has burnt down, no request fails", since.Since(recovered.Add(fuse)))
	status, err := r.Status(ctx, r.Victim)
	if err != nil {
		return err
	}
	r.Check("The revision is not last known good", status.LastKnownGood > 0 && status.LastKnownGood < shipped.Revision,
		"it was revision %d, and the last known good is %d", shipped.Revision, status.LastKnownGood)
	return r.checkCachesKept(ctx, caches)
}

// followCrashes marks the first crash and the first suspicion, by the nodes' own times, and checks that every node has had a crash.
func (r *Run) followCrashes(ctx context.Context) error {
	var broke, suspected bool
	crashes := map[string]int{}
	err := fleet.Await(ctx, "workers have crashed on every node, and the tenant is suspected", func() error {
		q, err := client.Get[api.Quarantine](ctx, r.API, "/v1/quarantine")
		if err != nil {
			return err
		}
		clear(crashes)
		for _, crash := range slices.Backward(q.Crashes) {
			if !diedOf(crash, faultSign) {
				continue
			}
			if crashes[crash.Node]++; !broke {
				broke = true
				r.MarkAt(Broke, crash.Time, "A worker crashes on %s, while it runs no request that could be blamed.", crash.Node)
			}
		}
		cases := slices.DeleteFunc(q.Cases, func(c api.Case) bool { return c.Tenant != r.Victim.Name })
		if broke && !suspected && len(cases) > 0 {
			suspected = true
			first := slices.MinFunc(cases, func(a, b api.Case) int { return a.Since.Compare(b.Since) })
			r.MarkAt(Detected, first.Since, "%s moves its suspects, %v among them, to quarantine. They are served there, apart.", first.Node, r.Victim)
		}
		if broke && !suspected {
			// A crash in the very moment of a request needs no trial.
			status, err := r.Status(ctx, r.Victim)
			if suspected = err == nil && status.Rollout != nil && status.Rollout.State == "rolled_back"; suspected {
				r.Detected("The revision is vetoed at once.")
			}
		}
		if !suspected {
			return errors.New("it is not suspected")
		}
		if len(crashes) < len(r.Fleet.Nodes) {
			return fmt.Errorf("they have on %s", list(slices.Sorted(maps.Keys(crashes))))
		}
		return nil
	})
	r.CheckFault("Workers crash on every node", len(crashes) == len(r.Fleet.Nodes), "they have on %s", list(slices.Sorted(maps.Keys(crashes))))
	return err
}

func (r *Run) caches(ctx context.Context) (map[*fleet.Node]api.Cache, error) {
	caches := map[*fleet.Node]api.Cache{}
	for _, n := range r.Fleet.Nodes {
		info, err := n.Info(ctx)
		if err != nil {
			return nil, err
		}
		caches[n] = info.Cache
	}
	return caches, nil
}

// checkCachesKept allows each node one translation, of the revision that the victim goes back to.
func (r *Run) checkCachesKept(ctx context.Context, before map[*fleet.Node]api.Cache) error {
	after, err := r.caches(ctx)
	if err != nil {
		return err
	}
	var most uint64
	held, had := 0, 0
	for n, cache := range after {
		most = max(most, cache.Translations-before[n].Translations)
		held, had = held+cache.Tenants, had+before[n].Tenants
	}
	r.Check("The cache is kept", most <= 1 && held == had, "the nodes hold %d of the %d entries that they had, and none translated more than %d anew", held, had, most)
	return nil
}
