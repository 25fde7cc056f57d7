package drill

import (
	"context"
	"sync"
	"time"

	"lintel/node/nap"
)

// aftermath is how long visitors are watched once all should be well.
const aftermath = 2 * time.Second

// repeat runs a step in the background, with the pause that it asks for, until ctx ends or stop is called.
func repeat(ctx context.Context, step func(context.Context) (pause time.Duration)) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() {
		for ctx.Err() == nil {
			nap.For(ctx, step(ctx))
		}
	})
	return func() {
		cancel()
		running.Wait()
	}
}
