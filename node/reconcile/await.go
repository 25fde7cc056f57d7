package reconcile

import (
	"context"
	"slices"
	"time"

	"lintel/node/cluster"
	"lintel/node/nap"
	"lintel/pipeline/ring"
)

const awaitInterval = 5 * time.Millisecond

// Await returns once the master has been given all that a rollout had come to at the milestone.
func (a *Agent) Await(ctx context.Context, m cluster.Milestone) error {
	for !a.hasPassed(m) {
		if !nap.For(ctx, awaitInterval) {
			return ctx.Err()
		}
	}
	return nil
}

// HasHandled reports whether the master has been given the targets as of a log index.
func (a *Agent) HasHandled(index uint64) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.progress.handled >= index
}

func (a *Agent) hasPassed(m cluster.Milestone) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.progress.ring == ring.None || a.progress.ring == ring.Fallback {
		return true // no rollout reaches it
	}
	return a.progress.handled >= m.Index && !slices.Contains(a.progress.behind, m.Rollout)
}
