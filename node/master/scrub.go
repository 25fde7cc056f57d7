package master

import (
	"context"
	"sync"
	"time"

	"lintel/node/nap"
)

// After a scrub the master rests for scrubRest times as long as it took, and for minScrubPause at
// least, however many requests meet damage meanwhile.
const (
	scrubRest     = 10
	minScrubPause = 2 * time.Second
)

// firstScrubDelay leaves the machine to the first requests after a start.
const firstScrubDelay = time.Second

// keepScrubbed checks the cache at leisure after the start, and at full speed whenever a worker has met
// damage, until the master retires. Damage costs the cache its mark, which has the node offer every tenant again.
func (m *master) keepScrubbed() {
	patrol, callOff := context.WithCancel(m.duty)
	var patrolling sync.WaitGroup
	defer patrolling.Wait()
	defer callOff()
	patrolling.Go(func() {
		if nap.For(patrol, firstScrubDelay) {
			m.scrub(patrol, m.store.Patrol)
		}
	})
	for {
		select {
		case <-m.damaged:
		case <-m.duty.Done():
			return
		}
		callOff()
		began := time.Now()
		m.scrub(m.duty, m.store.Scrub)
		if !nap.For(m.duty, max(minScrubPause, scrubRest*time.Since(began))) {
			return
		}
	}
}

func (m *master) scrub(ctx context.Context, check func(context.Context) error) {
	if err := check(ctx); err != nil && ctx.Err() == nil {
		m.log.Warn("cannot check the cache", "error", err)
	}
}

func (m *master) requestScrub() {
	select {
	case m.damaged <- struct{}{}:
	default:
	}
}
