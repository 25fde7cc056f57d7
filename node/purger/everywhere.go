package purger

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"lintel/node/cluster"
	"lintel/node/nap"
	"lintel/proxy/httpcache/purge"
)

const (
	// surelyLapsed allows for clocks that run at different rates.
	surelyLapsed = purge.Lease + 100*time.Millisecond
	// ownPatience bounds the wait for this node, which may have no lease to run out.
	ownPatience = 30 * time.Second
)

// Outcome names the nodes that serve traffic.
type Outcome struct {
	// Purged have said so.
	Purged []string
	// Lapsed have not, and have no lease without the purge.
	Lapsed []string
}

// AwaitEverywhere returns once the purge that has been committed at index holds on every node.
func (p *Purger) AwaitEverywhere(ctx context.Context, index uint64) (Outcome, error) {
	lapse := time.Now().Add(surelyLapsed)
	members, err := p.cluster.Members()
	if err != nil {
		return Outcome{}, err
	}
	members = slices.DeleteFunc(members, func(m cluster.Member) bool { return m.Witness })
	ages := sync.OnceValue(func() map[string]time.Duration {
		ctx, cancel := context.WithDeadline(ctx, lapse)
		defer cancel()
		ages, _ := p.cluster.SinceVouched(ctx, index) // without them, the wait is a whole lease
		return ages
	})

	errs := make([]error, len(members))
	var calls sync.WaitGroup
	for i, m := range members {
		calls.Go(func() {
			switch {
			case m.ID == p.cluster.Self():
				ctx, cancel := context.WithTimeout(ctx, ownPatience)
				defer cancel()
				errs[i] = p.Await(ctx, index)
			case m.Status.Gone():
				age := ages()[m.ID]
				errs[i] = p.awaitNode(ctx, m.ID, index, min(time.Until(lapse), surelyLapsed-age))
			default:
				errs[i] = p.awaitNode(ctx, m.ID, index, time.Until(lapse))
			}
		})
	}
	calls.Wait()

	outcome := Outcome{Purged: []string{}, Lapsed: []string{}}
	for i, m := range members {
		switch {
		case errs[i] == nil:
			outcome.Purged = append(outcome.Purged, m.Name)
		case m.ID == p.cluster.Self() && !errors.Is(errs[i], errCannotWrite):
			return Outcome{}, errs[i]
		default:
			outcome.Lapsed = append(outcome.Lapsed, m.Name)
		}
	}
	slices.Sort(outcome.Purged)
	slices.Sort(outcome.Lapsed)
	return outcome, ctx.Err()
}

// awaitNode keeps asking for all of its patience: a node whose port is closed may still have workers.
func (p *Purger) awaitNode(ctx context.Context, node string, index uint64, patience time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for p.cluster.AwaitPurged(ctx, node, index) != nil {
		if !nap.For(ctx, retryInterval) {
			return ctx.Err()
		}
	}
	return nil
}
