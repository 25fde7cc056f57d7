package drill

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"lintel/node/fleet"
)

const shieldLimit = 10 * time.Second

func masterCrash() Drill {
	return Drill{
		Name:      "master-crash",
		After:     "Azure Front Door, 9 October 2025",
		Story:     "A change crashes the master. Then the tenant is deleted by hand.",
		Passes:    "Workers serve on, the shield acts within 10 s, and the delete takes the guarded way.",
		anyVictim: true,
		script:    playMasterCrash,
	}
}

func playMasterCrash(ctx context.Context, r *Run) error {
	green, err := r.Origin("green")
	if err != nil {
		return err
	}
	canary, err := r.Fleet.Canary(ctx)
	if err != nil {
		return err
	}
	before, err := r.masters(ctx)
	if err != nil {
		return err
	}

	sent := r.Broke("A change to %v is sent. It passes the taster, and crashes any master that applies it.", r.Victim)
	rollout, err := r.Try(ctx, r.Victim, green, Fault("crash", "apply", 0))
	if err != nil {
		return err
	}
	ended := r.Detected("The rollout is %s", ending(rollout))
	r.Check("The shield stops the change at the canary", rollout.State == "rolled_back" && rollout.Stage == "canary" && strings.Contains(rollout.Reason, "master"),
		"it is %s in %s", spell(rollout.State), rollout.Stage)
	r.CheckWithin("It does so", ended.Sub(sent), shieldLimit)

	after, err := r.masters(ctx)
	if err == nil {
		err = r.AwaitServed(ctx, r.Victim, r.Victim.Origin)
	}
	if err != nil {
		return err
	}
	r.Recovered("Every node has a master, and serves the revision before.")
	replaced := slices.DeleteFunc(slices.Clone(r.Fleet.Nodes), func(n *fleet.Node) bool { return before[n] == after[n] })
	r.CheckFault("The canary's master died, and no other", slices.Equal(replaced, []*fleet.Node{canary}),
		"the canary is %v, and there are new masters on %s", canary, list(replaced))

	if err := r.deleteByHand(ctx, canary); err != nil {
		return err
	}
	r.CheckUnharmed("Workers serve on throughout", r.Visits())
	return nil
}

// masters waits until every node has one, and returns their process ids.
func (r *Run) masters(ctx context.Context) (map[*fleet.Node]int, error) {
	masters := map[*fleet.Node]int{}
	return masters, fleet.Await(ctx, "every node has a master", func() error {
		for _, n := range r.Fleet.Nodes {
			pids, err := n.PIDs(ctx, "master")
			if err != nil {
				return err
			}
			if len(pids) == 0 {
				return fmt.Errorf("%v has none", n)
			}
			masters[n] = pids[0]
		}
		return nil
	})
}

func (r *Run) deleteByHand(ctx context.Context, canary *fleet.Node) error {
	r.Say("An operator cleans up by deleting %v. From now on, 404 is a right answer for it.", r.Victim)
	r.Victim.deleted.Store(true)
	rollout, err := r.Send(ctx, http.MethodDelete, r.Victim.Path()+"?wait=true", "")
	if err == nil {
		err = r.Watch(ctx, 0)
	}
	if err != nil {
		return err
	}
	var (
		steps []string
		first = map[*fleet.Node]time.Time{}
	)
	for _, stage := range rollout.Stages {
		steps = append(steps, fmt.Sprint(stage.Ring, " ", stage.State))
	}
	for _, v := range slices.Backward(r.Visits().Of(r.Victim)) {
		if v.Status == http.StatusNotFound {
			first[v.Node] = v.Ended
		}
	}
	lead := timeLimit
	for n, at := range first {
		if n != canary {
			lead = min(lead, at.Sub(first[canary]))
		}
	}
	const claim = "The delete bakes on the canary before it reaches the rest"
	if len(first) < len(r.Fleet.Nodes) {
		r.Check(claim, false, "visitors found it gone on only %d of %d nodes", len(first), len(r.Fleet.Nodes))
		return nil
	}
	// Visitors sample the nodes, so they may not see all of the bake.
	r.Check(claim, lead >= canaryBake/2, "visitors found it gone elsewhere %v after they did there (%s)", Span(lead), strings.Join(steps, ", "))
	return nil
}
