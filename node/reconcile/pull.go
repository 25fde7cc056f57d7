package reconcile

import (
	"context"
	"errors"
	"math"
	"time"

	"lintel/node/cluster"
	"lintel/node/master"
	"lintel/pipeline/ring"
	"lintel/raftfsm"
)

const (
	// batchTimeout bounds the master's work on one batch.
	batchTimeout = 2 * time.Minute
	retryPause   = 250 * time.Millisecond
	markCheck    = 2 * time.Second
)

// puller follows the feed.
type puller struct {
	*Agent
	resumed bool // place and mark have been read from the cache
	place   place
	mark    mark
	// refusedAt is where the feed first held a complete revision that this node refused.
	refusedAt    uint64
	hasAuthority bool
}

func (p *puller) run(ctx context.Context) {
	check := time.NewTicker(markCheck)
	defer check.Stop()
	for ctx.Err() == nil {
		_, changed := p.cluster.State.Applied()
		var retry <-chan time.Time
		if err := p.catchUp(ctx); err != nil && ctx.Err() == nil {
			p.complain(err)
			changed, retry = nil, time.After(retryPause)
		}
		select {
		case <-changed:
		case <-retry:
		case <-check.C:
			p.resumed = p.resumed && !p.lostMark(ctx)
		case <-p.master.Restarted():
			p.resumed = false
		case <-ctx.Done():
		}
	}
}

func (p *puller) catchUp(ctx context.Context) error {
	if err := p.resume(ctx); err != nil {
		return err
	}
	synced := false
	for {
		var b batch
		err := p.cluster.State.Read(func(v raftfsm.View) { b = nextBatch(v, p.cluster.Self(), p.place) })
		if err != nil || b.ring == ring.None {
			return err
		}
		if err := p.keepAuthority(); err != nil {
			return err
		}
		if len(b.serve) > 0 || !p.mark.Whole {
			// A copy of the log that is catching up passes through states long overruled.
			if !synced {
				if err := p.cluster.Sync(ctx); err != nil {
					return err
				}
				synced = true
				continue
			}
			if err := p.carryOut(ctx, b); err != nil {
				return err
			}
		}
		p.place = b.place
		p.update(func(now *progress) {
			*now = progress{handled: b.handled, ring: b.ring, behind: b.behind(), batches: now.batches + min(uint64(len(b.serve)), 1)}
		})
		if b.last {
			return nil
		}
	}
}

func (p *puller) resume(ctx context.Context) error {
	if p.resumed {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, batchTimeout)
	defer cancel()
	status, err := p.master.Status(ctx)
	if err != nil {
		return err
	}
	p.mark = decodeMark(status.Mark, p.cluster.Self())
	p.place, p.refusedAt, p.resumed = place{cursor: raftfsm.After(p.mark.Index)}, math.MaxUint64, true
	return nil
}

func (p *puller) keepAuthority() error {
	if p.hasAuthority {
		return nil
	}
	var authority []byte
	err := p.cluster.State.Read(func(v raftfsm.View) { authority = v.Authority() })
	if err == nil {
		err = p.dir.KeepAuthority(authority)
	}
	p.hasAuthority = err == nil
	return err
}

// lostMark reports whether the cache has found damage, and wants every tenant offered again.
func (p *puller) lostMark(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, markCheck)
	defer cancel()
	status, err := p.master.Status(ctx)
	return err == nil && status.Mark == nil
}

func (p *puller) carryOut(ctx context.Context, b batch) error {
	ctx, cancel := context.WithTimeout(ctx, batchTimeout)
	defer cancel()
	// The stored mark stays before whatever a restart should go through again:
	// the trials, which only a living master remembers, and what was refused.
	next := mark{Node: p.mark.Node, Index: min(b.finished(), b.oldestTrial-1, p.refusedAt-1), Whole: p.mark.Whole || b.last}
	refusals, err := p.master.Apply(ctx, b.serve, next.encode())
	if err != nil {
		return err
	}
	if len(b.taste) > 0 {
		distaste, err := p.master.Stage(ctx, b.taste)
		if err != nil {
			return err
		}
		refusals = append(refusals, distaste...)
	}
	if err := p.noteRefusals(refusals, b); err != nil {
		return err
	}
	if p.refusedAt <= next.Index {
		next.Index = p.refusedAt - 1
		if _, err := p.master.Apply(ctx, nil, next.encode()); err != nil {
			return err
		}
	}
	p.mark = next
	return nil
}

func (p *puller) noteRefusals(refusals []master.Refusal, b batch) error {
	return p.cluster.State.Read(func(v raftfsm.View) {
		p.mu.Lock()
		defer p.mu.Unlock()
		for _, r := range refusals {
			p.evidence.refuse(v, r)
			if v.Tenant(r.Tenant).Complete == r.Revision {
				p.refusedAt = min(p.refusedAt, b.indexes[r.Tenant])
				p.log.Error("this node cannot take a revision that the others serve; it keeps what it has, and tries again when it restarts",
					"tenant", r.Tenant, "revision", r.Revision, "reason", r.Reason)
			}
		}
	})
}

func (p *puller) complain(err error) {
	if errors.Is(err, cluster.ErrNoQuorum) || errors.Is(err, master.ErrStopped) {
		return
	}
	p.update(func(now *progress) {
		if now.trouble != err.Error() {
			p.log.Error("cannot take changes; will keep trying", "error", err)
		}
		now.trouble = err.Error()
	})
}
