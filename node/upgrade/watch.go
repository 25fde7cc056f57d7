package upgrade

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"lintel/node/master"
	"lintel/pipeline"
	"lintel/proxy/exchange"
	"lintel/proxy/telemetry"
	"lintel/raftfsm"
)

const (
	masterPatience = 3 * time.Second
	// stallPatience is how long an upgrade may go without one more process coming over.
	stallPatience = 45 * time.Second
	// A new build fails tenants if it has minErrors of its own, in twice the old one's share of the requests and errorMargin more.
	minErrors   = 5
	errorMargin = 0.01
)

// watch is what has been seen since this build took over.
type watch struct {
	began   time.Time // or when a process last came over
	current int       // the most processes that have run this build
	baking  time.Time
}

func (a *Agent) baseline(ctx context.Context) (Baseline, error) {
	now, err := a.measure(ctx)
	failed, all := ownErrors(&now.Traffic)
	return Baseline{Ready: a.Ready(), ErrorShare: float64(failed) / float64(max(all, 1))}, err
}

func (a *Agent) measure(ctx context.Context) (master.Measurement, error) {
	if a.Master == nil {
		return master.Measurement{}, nil
	}
	return a.Master.Measure(ctx)
}

func ownErrors(traffic *telemetry.Counts) (failed, all uint64) {
	for _, classes := range traffic.Requests {
		for _, blames := range classes {
			for blame, n := range blames {
				if all += n; telemetry.Blames[blame] == exchange.BlameProxy {
					failed += n
				}
			}
		}
	}
	return failed, all
}

// harm says what is wrong with the totals since the exec, if anything is.
func harm(totals *master.Totals, before Baseline) string {
	for _, role := range slices.Sorted(maps.Keys(totals.Deaths)) {
		if totals.Deaths[role] > 0 {
			return fmt.Sprintf("a process died (%s)", role)
		}
	}
	if failed, all := ownErrors(&totals.Traffic); failed >= minErrors && float64(failed) > float64(all)*(2*before.ErrorShare+errorMargin) {
		return fmt.Sprintf("Lintel itself failed %d of %d requests, against %.1f%% before", failed, all, 100*before.ErrorShare)
	}
	return ""
}

// look takes an upgrade that is under way one step further.
func (a *Agent) look(stop context.Context) {
	r := a.Record()
	if !r.State.active() {
		return
	}
	ctx, cancel := context.WithTimeout(stop, masterPatience)
	defer cancel()
	now, _ := a.measure(ctx) // with an error it has the totals as they last stood
	lack := a.lack(ctx, r, now)
	if lack == "" {
		a.watch.began = time.Now()
	}
	stalled := time.Since(a.watch.began) > stallPatience
	switch reason := harm(&now.Totals, r.Before); {
	case stop.Err() != nil:
	case r.State == Returning:
		if lack == "" || stalled {
			a.end(RolledBack, "")
		}
	case reason != "":
		a.fail(reason)
	case stalled:
		a.fail(fmt.Sprintf("for %v, %s", stallPatience, lack))
	case lack != "":
	case r.State == Replacing:
		a.watch.baking = time.Now()
		a.end(Baking, "")
	case r.Cluster == "" && time.Since(a.watch.baking) >= time.Duration(a.policy().CanaryBake):
		a.end(Complete, "")
	}
}

// lack says what keeps the node from serving wholly on this build, if anything does.
func (a *Agent) lack(ctx context.Context, r Record, now master.Measurement) string {
	if r.Before.Ready && !a.Ready() {
		return "the node did not catch up with its cluster"
	}
	if a.Master == nil {
		return ""
	}
	status, err := a.Master.Status(ctx)
	if err != nil {
		return "the master did not answer: " + err.Error()
	}
	old := slices.DeleteFunc(slices.Clone(status.Processes), func(p master.Process) bool { return p.Build == a.build })
	if current := len(status.Processes) - len(old); current > a.watch.current {
		a.watch.current, a.watch.began = current, time.Now()
	}
	switch {
	case len(old) > 0:
		return fmt.Sprintf("%s %d was not replaced", old[0].Role, old[0].Index)
	case !status.Serving || now.Answering < a.Master.Workers():
		return "the ingress or a worker was not ready"
	}
	return ""
}

func (a *Agent) policy() pipeline.Policy {
	policy := pipeline.DefaultPolicy()
	_ = a.Cluster.State.Read(func(v raftfsm.View) { policy = v.Policy() }) // a state that fails ends the node
	return policy
}
