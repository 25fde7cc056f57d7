// Package nap owns the pause between two rounds of a loop that must end with its context. It keeps no state.
package nap

import (
	"context"
	"time"
)

// For sleeps for d, or until ctx ends, and reports whether ctx still lasts.
func For(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
