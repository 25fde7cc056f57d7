package reconcile

import (
	"context"
	"slices"
	"time"

	"lintel/node/master"
	"lintel/pipeline"
	"lintel/raftfsm"
)

// How often a node reports. News is also reported at once, but no sooner than
// minInterval after the last report.
const (
	bakingInterval  = 25 * time.Millisecond // its ring is being judged, or it divides a tenant's traffic
	rolloutInterval = 200 * time.Millisecond
	idleInterval    = time.Second
	minInterval     = 5 * time.Millisecond
	bulkInterval    = 100 * time.Millisecond // takes the place of minInterval while nothing can be decided
	reportTimeout   = 2 * time.Second
)

// reporter tells the leader what the node sees, and passes the leader's divisions to the master.
type reporter struct {
	*Agent
	dividing bool
	busy     bool // rollouts are running, but all are large, and in the middle of a step

	// Decoding these is most of a report's work, and they change only with the log.
	running   []pipeline.Rollout
	runningAt uint64
}

func (r *reporter) run(ctx context.Context) {
	for ctx.Err() == nil {
		_, applied := r.cluster.State.Applied()
		_, leaderChanged := r.cluster.Replica.Leader()
		report, interval, err := r.compose(ctx)
		if err == nil {
			err = r.send(ctx, report)
		}
		switch {
		case err != nil:
			interval = min(interval, rolloutInterval)
		case r.dividing:
			interval = bakingInterval
		}
		least := minInterval
		if r.busy && !r.dividing {
			least = bulkInterval
		}
		time.Sleep(least)
		select {
		case <-r.progressed:
		case <-applied:
		case <-leaderChanged:
		case <-time.After(interval - least):
		case <-ctx.Done():
		}
	}
}

// compose also returns how soon the next report is due.
func (r *reporter) compose(ctx context.Context) (pipeline.Report, time.Duration, error) {
	ctx, cancel := context.WithTimeout(ctx, reportTimeout)
	defer cancel()
	observation, blind := r.master.Observe(ctx)
	if blind == nil && r.Observed != nil {
		r.Observed(observation)
	}

	report, interval := pipeline.Report{Node: r.cluster.Self(), Doubtful: observation.Doubtful}, idleInterval
	err := r.cluster.State.Read(func(v raftfsm.View) {
		r.mu.Lock()
		defer r.mu.Unlock()
		if blind == nil && !r.cluster.IsFallback() { // no gate hears it
			r.evidence.record(v, observation, r.progress.ring, time.Now())
		}
		report.Applied, report.Evidence, report.Bystanders = v.Applied(), r.evidence.current(v), r.evidence.bystanders
		report.Handled, report.Ring, report.Trouble = r.progress.handled, r.progress.ring, r.progress.trouble
		report.Behind, report.Batches = r.progress.behind, r.progress.batches
		if r.runningAt != report.Applied {
			r.running, r.runningAt = v.Running(), report.Applied
		}
		r.busy = len(r.running) > 0
		if r.busy && r.Depot != nil {
			report.Unready = r.unready(v)
		}
		for _, rollout := range r.running {
			r.busy = r.busy && (rollout.Sweeping || slices.Contains(report.Behind, rollout.ID))
			interval = min(interval, rolloutInterval)
			if rollout.Reached == report.Ring {
				interval = bakingInterval
			}
		}
	})
	// A node that cannot see its workers must not vouch for them.
	if blind != nil {
		report.Handled, report.Trouble = 0, "its master does not answer: "+blind.Error()
	}
	return report, interval, err
}

func (r *reporter) send(ctx context.Context, report pipeline.Report) error {
	ctx, cancel := context.WithTimeout(ctx, reportTimeout)
	defer cancel()
	ordered, err := r.cluster.Report(ctx, report)
	if err != nil || r.cluster.IsFallback() || (len(ordered) == 0 && !r.dividing) {
		return err
	}
	divisions := make([]master.Division, len(ordered))
	for i, d := range ordered {
		divisions[i] = master.Division(d)
	}
	r.dividing = len(divisions) > 0
	return r.master.Divide(ctx, divisions)
}
