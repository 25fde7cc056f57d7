package reconcile

import (
	"context"
	"time"

	"lintel/pipeline"
	"lintel/raftfsm"
)

// How often a node reports. News is also reported at once, but no sooner than
// minInterval after the last report.
const (
	bakingInterval  = 50 * time.Millisecond // its ring is being judged
	rolloutInterval = 200 * time.Millisecond
	idleInterval    = time.Second
	minInterval     = 5 * time.Millisecond
	reportTimeout   = 2 * time.Second
)

func (a *Agent) report(ctx context.Context) {
	for ctx.Err() == nil {
		_, applied := a.cluster.State.Applied()
		_, leaderChanged := a.cluster.Replica.Leader()
		interval := a.reportOnce(ctx)
		time.Sleep(minInterval)
		select {
		case <-a.progressed:
		case <-applied:
		case <-leaderChanged:
		case <-time.After(interval - minInterval):
		case <-ctx.Done():
		}
	}
}

// reportOnce returns how soon the next report is due.
func (a *Agent) reportOnce(ctx context.Context) time.Duration {
	observing, cancel := context.WithTimeout(ctx, reportTimeout)
	observation, blind := a.master.Observe(observing)
	cancel()

	report, interval := pipeline.Report{Node: a.cluster.Self()}, idleInterval
	err := a.cluster.State.Read(func(v raftfsm.View) {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.evidence.record(v, observation, time.Now())
		report.Applied, report.Evidence = v.Applied(), a.evidence.current(v)
		report.Handled, report.Ring, report.Trouble = a.progress.handled, a.progress.ring, a.progress.trouble
		report.Behind, report.Batches = a.progress.behind, a.progress.batches
		for _, rollout := range v.Running() {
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
	if err == nil {
		sending, cancel := context.WithTimeout(ctx, reportTimeout)
		defer cancel()
		err = a.cluster.Report(sending, report)
	}
	if err != nil {
		return min(interval, rolloutInterval)
	}
	return interval
}
