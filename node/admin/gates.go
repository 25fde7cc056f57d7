package admin

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"lintel/node/api"
	"lintel/node/plural"
	"lintel/pipeline"
	"lintel/pipeline/gate"
	"lintel/pipeline/ring"
	"lintel/raftfsm"
)

// readingsTimeout is how long an answer waits for the gates' numbers, before it goes without.
const readingsTimeout = time.Second

// addLastGates fills in the stages that have passed or failed. Stages begin with the canary, and leave no ring out.
func addLastGates(v raftfsm.View, r pipeline.Rollout, stages []api.Stage) {
	for i := range stages {
		passed := i < len(r.Passed)
		if !passed && r.Live > 0 {
			return
		}
		if reading, kept := v.Reading(r.ID, ring.Canary+ring.Ring(i)); kept {
			if showReading(&stages[i], &reading); !passed {
				stages[i].BakeEnds = time.Time{}
			}
		}
	}
}

// addLiveGates has the leader fill in the stages that are running, of the rollouts that the caller owns.
func (a *API) addLiveGates(ctx context.Context, bodies ...*api.Rollout) {
	running := map[string]*api.Rollout{}
	if a.Cluster.State.Read(func(v raftfsm.View) {
		for _, body := range bodies {
			if !body.State.Ended() {
				if rollout, _ := v.Rollout(body.ID); callerOf(ctx).Scope.Owns(rollout) {
					running[body.ID] = body
				}
			}
		}
	}) != nil || len(running) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, readingsTimeout)
	defer cancel()
	readings, _ := a.Cluster.Readings(ctx) // the rest is worth having without a leader
	for id, body := range running {
		reading, has := readings[id]
		for i := range body.Stages {
			if stage := &body.Stages[i]; has && stage.Ring == reading.Ring.String() && !slices.Contains([]string{"passed", "failed"}, stage.State) {
				showReading(stage, &reading)
				stage.WaitingFor = reading.Lacking
			}
		}
	}
}

func showReading(stage *api.Stage, r *pipeline.Reading) {
	stage.Started, stage.BakeEnds = r.Began, r.BakeEnds
	stage.Gates = []api.Gate{loadingGate(r), crashesGate(r), originsGate(r)}
	for _, g := range gate.Gates() {
		stage.Gates = append(stage.Gates, trafficGate(r, g))
	}
	stage.Gates = append(stage.Gates, othersGate(r))
}

func newGate(r *pipeline.Reading, check pipeline.Check) api.Gate {
	g := api.Gate{Name: string(check), Verdict: api.GatePass}
	switch {
	case slices.Contains(r.Failed, check):
		g.Verdict = api.GateFail
	case slices.Contains(r.Unsure, check), len(r.Lacking) == r.Asked && r.Asked > 0: // nobody could have seen anything
		g.Verdict = api.GateWaiting
	}
	return g
}

func loadingGate(r *pipeline.Reading) api.Gate {
	g := newGate(r, pipeline.Loading)
	g.Nodes = &api.Share{Count: uint64(r.Asked - len(r.Lacking)), Of: uint64(r.Asked)}
	if g.Detail = fmt.Sprintf("%d of %s", g.Nodes.Count, plural.Of(r.Asked, "node")); len(r.Lacking) > 0 {
		g.Detail += "; not " + strings.Join(r.Lacking, ", ")
		if g.Verdict == api.GatePass {
			g.Verdict = api.GateWaiting
		}
	}
	return g
}

func crashesGate(r *pipeline.Reading) api.Gate {
	g := newGate(r, pipeline.Crashes)
	g.Count, g.Detail = new(r.Crashes), fmt.Sprint(r.Crashes, " crashes, hangs or kills")
	if r.Crashes == 1 {
		g.Detail = "1 crash, hang or kill"
	}
	return g
}

func originsGate(r *pipeline.Reading) api.Gate {
	g := newGate(r, pipeline.Origins)
	g.Count, g.Detail = new(r.Unreachable), "none found unreachable"
	if r.Unreachable > 0 {
		g.Detail = "unreachable for " + plural.Of(r.Unreachable, "tenant")
		if g.Verdict == api.GatePass {
			g.Verdict, g.Detail = api.GateWaived, g.Detail+", which is only a warning"
		}
	}
	return g
}

func trafficGate(r *pipeline.Reading, which gate.Gate) api.Gate {
	g, score := newGate(r, pipeline.CheckOf(which)), r.Scores[which]
	g.New, g.Old = &api.Share{Count: score.NewBad, Of: score.New}, &api.Share{Count: score.OldBad, Of: score.Old}
	bad := [...]string{gate.Errors: "failed", gate.Collapse: "did not succeed", gate.Latency: "were slow"}[which]
	if g.Detail = fmt.Sprintf("%d of %d requests %s", score.NewBad, score.New, bad); score.Old > 0 {
		g.Detail += fmt.Sprintf(", against %d of %d for the old revision", score.OldBad, score.Old)
	}
	switch {
	case slices.Contains(r.Unsure, pipeline.CheckOf(which)) && g.Verdict == api.GateWaiting:
		g.Detail += "; the two are being served in turn"
	case g.Verdict != api.GatePass:
	case r.Waived:
		g.Verdict = api.GateWaived
	case score.New < gate.Enough:
		g.Verdict = api.GateTooLittleTraffic
	}
	return g
}

// othersGate gives no numbers, which would be of other tenants.
func othersGate(r *pipeline.Reading) api.Gate {
	g := newGate(r, pipeline.OtherTenants)
	switch {
	case g.Verdict == api.GateFail:
		g.Detail = "their errors came and went with this change"
	case slices.Contains(r.Unsure, pipeline.OtherTenants):
		g.Detail = "their errors have risen, and changes are being withheld in turn"
	default:
		g.Detail = "no harm traced to this change"
	}
	return g
}
