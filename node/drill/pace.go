package drill

import (
	"context"
	"sync"
	"time"
)

// aftermath is how long visitors are watched once all should be well.
const aftermath = 2 * time.Second

func sleep(ctx context.Context, length time.Duration) error {
	select {
	case <-time.After(length):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// repeat runs a step in the background, with the pause that it asks for, until ctx ends or stop is called.
func repeat(ctx context.Context, step func(context.Context) (pause time.Duration)) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() {
		for ctx.Err() == nil {
			_ = sleep(ctx, step(ctx)) // the loop sees to its end
		}
	})
	return func() {
		cancel()
		running.Wait()
	}
}
