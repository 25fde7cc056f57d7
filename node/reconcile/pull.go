package reconcile

import (
	"context"
	"errors"
	"sync"
	"time"

	"lintel/node/cluster"
	"lintel/node/master"
	"lintel/pipeline/ring"
	"lintel/raftfsm"
)

// batchTimeout bounds the master's work on one batch.
const batchTimeout = 2 * time.Minute

// puller follows the feed.
type puller struct {
	*Agent
	resumed bool // place and mark have been read from the cache
	place   place
	mark    mark
	ahead   *batch // the one after place, if it has been read already
	// refusedAt is where the feed first held a complete revision that this node refused.
	refusedAt uint64
	// served is the latest state that the node has taken targets from.
	served       uint64
	hasAuthority bool
	repair
}

func (p *puller) run(ctx context.Context) {
	p.served = p.dir.Served(p.cluster.Self())
	check := time.NewTicker(checkInterval)
	defer check.Stop()
	for ctx.Err() == nil {
		_, changed := p.cluster.State.Applied()
		if err := p.catchUp(ctx); err != nil && ctx.Err() == nil {
			p.complain(err)
			changed = nil
			check.Reset(checkInterval)
		}
		select {
		case <-changed:
		case <-check.C:
			p.checkAt = time.Time{}
		case <-p.rebuildWanted:
		case <-p.master.Restarted():
			p.resumed = false
		case <-ctx.Done():
		}
	}
}

func (p *puller) catchUp(ctx context.Context) error {
	for trusted := false; ; {
		if err := p.lookAfterCache(ctx); err != nil {
			return err
		}
		b, err := p.next()
		if err != nil || b.ring == ring.None {
			return err
		}
		if p.followRegion(b) {
			continue
		}
		if err := p.keepAuthority(); err != nil {
			return err
		}
		if len(b.indexes) > 0 || p.mending {
			if !trusted && (!p.mending || !p.hasServed(b)) {
				if err := p.trustState(ctx, p.mending); err != nil {
					return err
				}
				trusted = true
				continue
			}
			if err := p.carryOutAndReadOn(ctx, b); !p.resumed {
				continue
			} else if err != nil {
				return err
			}
		}
		p.advance(b)
		if b.last {
			return nil
		}
	}
}

func (p *puller) read(from place) (b batch, err error) {
	err = p.cluster.State.Read(func(v raftfsm.View) { b = nextBatch(v, p.cluster.Self(), from) })
	return b, err
}

// next takes the batch that was read ahead, unless that would keep news waiting.
func (p *puller) next() (batch, error) {
	ahead := p.ahead
	if p.ahead = nil; ahead != nil && p.isCurrent(*ahead) {
		return *ahead, nil
	}
	return p.read(p.place)
}

func (p *puller) isCurrent(b batch) bool {
	applied, _ := p.cluster.State.Applied()
	return applied == b.applied
}

func (p *puller) advance(b batch) {
	p.place, p.mending = b.place, p.mending && !b.last
	p.noteRebuilt(b)
	p.update(func(now *progress) {
		now.handled, now.ring, now.behind, now.trouble, now.whole = b.handled, b.ring, b.behind(), "", p.mark.Whole
		now.batches += min(uint64(len(b.indexes)), 1)
	})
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

// carryOutAndReadOn reads the next batch while the master works on this one.
func (p *puller) carryOutAndReadOn(ctx context.Context, b batch) error {
	ctx, cancel := context.WithCancel(ctx)
	var (
		beside    sync.WaitGroup
		ahead     *batch
		restarted bool
	)
	if len(b.indexes) > longRun { // a new master should have the news first
		beside.Go(func() {
			select {
			case <-p.master.Restarted():
				restarted = true
				cancel()
			case <-ctx.Done():
			}
		})
	}
	if !b.last && p.isCurrent(b) {
		beside.Go(func() {
			if next, err := p.read(b.place); err == nil {
				ahead = &next
			}
		})
	}
	// The stored mark stays before whatever a restart should go through again:
	// the trials, which only a living master remembers, and what was refused.
	next := mark{Node: p.mark.Node, Region: p.mark.Region, Index: min(b.finished(), b.oldestTrial-1, p.refusedAt-1), Whole: p.mark.Whole || b.last}
	err := p.carryOut(ctx, b, &next)
	cancel()
	if beside.Wait(); err == nil {
		p.mark, p.ahead = next, ahead
	}
	p.resumed = !restarted
	return err
}

// carryOut stores next, unless it is nil, with the last of the changes. A refusal sets it back.
func (p *puller) carryOut(ctx context.Context, b batch, next *mark) error {
	serve, err := p.withFiles(ctx, b)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, batchTimeout)
	defer cancel()
	p.noteServed(b.applied)
	final := tenantsOnly
	if len(b.serve[unused]) > 0 {
		final = unused
	}
	for phase, changes := range serve {
		var encoded []byte
		if phase == final && next != nil {
			next.Index = min(next.Index, p.refusedAt-1)
			encoded = next.encode()
		} else if len(changes) == 0 {
			continue
		}
		refusals, err := p.master.Apply(ctx, changes, encoded)
		if err := errors.Join(err, p.noteRefusals(refusals, b)); err != nil {
			return err
		}
	}
	if next != nil && p.refusedAt <= next.Index {
		next.Index = p.refusedAt - 1
		if _, err := p.master.Apply(ctx, nil, next.encode()); err != nil {
			return err
		}
	}
	if len(b.taste) == 0 {
		return nil
	}
	refusals, err := p.master.Stage(ctx, b.taste)
	return errors.Join(err, p.noteRefusals(refusals, b))
}

func (p *puller) noteRefusals(refusals []master.Refusal, b batch) error {
	if len(refusals) == 0 {
		return nil
	}
	return p.cluster.State.Read(func(v raftfsm.View) {
		p.mu.Lock()
		defer p.mu.Unlock()
		for _, r := range refusals {
			p.evidence.refuse(v, r)
			if b.ring == ring.Fallback || v.Tenant(r.Tenant).Complete == r.Revision {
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
