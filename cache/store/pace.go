package store

import (
	"context"
	"time"
)

const (
	// stepSize is how many slots, records or bindings background work deals with under the lock at a time.
	stepSize = 1024
	// After each stint, background work that is paced rests for restRatio times as long.
	stint     = 5 * time.Millisecond
	restRatio = 2
	maxRest   = 100 * time.Millisecond
)

// pacer spaces out the steps of background work.
type pacer struct {
	ctx   context.Context
	ratio int       // of rest to work
	began time.Time // this stint
}

func newPacer(ctx context.Context, ratio int) *pacer {
	return &pacer{ctx: ctx, ratio: ratio, began: time.Now()}
}

func (p *pacer) pause() error {
	if worked := time.Since(p.began); worked >= stint {
		select {
		case <-time.After(min(time.Duration(p.ratio)*worked, maxRest)):
		case <-p.ctx.Done():
		}
		p.began = time.Now()
	}
	return p.ctx.Err()
}
