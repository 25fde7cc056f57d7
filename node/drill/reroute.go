package drill

import (
	"context"
	"time"

	"lintel/node/fleet"
)

// checkRerouted follows the visitors from nodes that have died to those that are left, and reports the downtime.
func (r *Run) checkRerouted(ctx context.Context, died time.Time, lost, left []*fleet.Node) error {
	// The visitors ask the first server that answers, so the times are taken there.
	if err := r.awaitNamed(ctx, left[:1], left); err != nil {
		return err
	}
	dropped := r.Detected("DNS on %v names only %s.", left[0], list(left))
	if err := r.awaitFollowed(ctx, left); err != nil {
		return err
	}
	r.Recovered("The visitors' old answer has expired, and they follow the new one.")
	if err := r.awaitNamed(ctx, left, left); err != nil {
		return err
	}
	if err := r.Watch(ctx, 0); err != nil { // one may have been about to use it
		return err
	}
	moved := time.Now()
	if err := r.Watch(ctx, aftermath); err != nil {
		return err
	}
	visits := r.Visits().Since(died)
	stranded, since := visits.On(lost...), visits.Since(moved)
	r.CheckFault("Visitors were sent to the dead nodes, and got no answer", len(stranded.Failed()) > 0, "%v", stranded)
	r.Check("DNS drops them, and the downtime ends", len(since) > 0 && len(since.Failed()) == 0,
		"they were out of its answers after %v; from %v on, %v", Span(dropped.Sub(died)), Span(moved.Sub(died)), since)
	if failed := visits.Failed(); len(failed) > 0 {
		last := failed[len(failed)-1].Ended
		r.Figure("Downtime, until the last failed request", "%v, in which %d of %d requests failed", Span(last.Sub(died)), len(failed), len(visits.Before(last))+1)
	}
	return nil
}
