package ingress

import (
	"context"
	"sync/atomic"
	"time"

	"lintel/proxy/handoff"
	"lintel/proxy/shard"
)

const (
	// redialInterval is small beside the time that a worker takes to start.
	redialInterval = 3 * time.Millisecond
	// redialAfterError keeps a worker that we cannot understand from filling the log.
	redialAfterError = time.Second
	// quarantineCheck is the longest that a suspect's first connection waits for its worker to be dialled.
	quarantineCheck = 50 * time.Millisecond
)

// keepLinked holds a session with one worker and its replacements, until ctx ends.
func (i *Ingress) keepLinked(ctx context.Context, worker int) {
	for {
		pause := redialInterval
		if err := i.link(ctx, worker); err != nil && ctx.Err() == nil {
			i.config.Log.Error("the session with a worker failed", "worker", worker, "error", err)
			pause = redialAfterError
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
	}
}

// linkQuarantine dials the quarantine workers only while there are suspects, which is seldom.
func (i *Ingress) linkQuarantine(ctx context.Context) {
	var linked [shard.QuarantineSeats]atomic.Bool
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(quarantineCheck):
		}
		for seat := range linked {
			if i.config.Shards.Quarantining() && linked[seat].CompareAndSwap(false, true) {
				i.links.Go(func() {
					defer linked[seat].Store(false)
					if err := i.link(ctx, i.config.Workers+seat); err != nil && ctx.Err() == nil {
						i.config.Log.Error("the session with a quarantine worker failed", "seat", seat, "error", err)
					}
				})
			}
		}
	}
}

// link runs one session. A worker that is down or dies is no error here: the
// process that replaces it reports that.
func (i *Ingress) link(ctx context.Context, worker int) error {
	conn, err := i.config.DialWorker(worker)
	if err != nil {
		return nil
	}
	defer conn.Close()
	sender, err := handoff.NewSender(conn, i.limits.patience)
	if err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() { _ = sender.Close() })()

	i.dispatcher.setSender(worker, sender)
	defer i.dispatcher.setSender(worker, nil)
	return sender.Run(func() { i.dispatcher.heard(worker) })
}
