package ingress

import (
	"context"
	"time"

	"lintel/proxy/handoff"
)

const (
	// redialInterval is small beside the time that a worker takes to start.
	redialInterval = 10 * time.Millisecond
	// redialAfterError keeps a worker that we cannot understand from filling the log.
	redialAfterError = time.Second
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

// link runs one session. A worker that is down or dies is no error here: the
// process that replaces it reports that.
func (i *Ingress) link(ctx context.Context, worker int) error {
	conn, err := i.config.DialWorker(worker)
	if err != nil {
		return nil
	}
	defer conn.Close()
	sender, err := handoff.NewSender(conn)
	if err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() { _ = sender.Close() })()

	i.dispatcher.setSender(worker, sender)
	defer i.dispatcher.setSender(worker, nil)
	return sender.Run(i.dispatcher.flush)
}
