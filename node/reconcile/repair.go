package reconcile

import (
	"context"
	"math"
	"slices"
	"time"

	"lintel/pipeline/ring"
	"lintel/raftfsm"
)

const (
	// checkInterval is how often the master is asked about its cache, and a failure is tried again.
	checkInterval = 250 * time.Millisecond
	// mendPause follows an attempt on damaged entries that left them all as they were.
	mendPause = 5 * time.Second
)

// repair is what the puller knows of the cache's damage.
type repair struct {
	checkAt time.Time
	// mending is set while the node goes through every tenant, because the cache may lack some.
	mending bool
	// wounded is set while damaged entries keep the cache from storing a mark.
	wounded bool
	tried   []string // the damaged tenants of the last attempt
	triedAt time.Time
}

// lookAfterCache comes before every batch, so that no repair waits for a long walk.
func (p *puller) lookAfterCache(ctx context.Context) error {
	select {
	case <-p.master.Restarted():
		p.resumed = false
	default:
	}
	if err := p.beginRebuild(ctx); err != nil {
		return err
	}
	for !p.resumed || !time.Now().Before(p.checkAt) {
		damaged, err := p.check(ctx)
		if err == nil {
			err = p.mend(ctx, damaged)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// check takes up the cache's mark, if the puller has none or the cache has lost it.
func (p *puller) check(ctx context.Context) (damaged []string, err error) {
	ctx, cancel := context.WithTimeout(ctx, batchTimeout)
	defer cancel()
	condition, err := p.master.Condition(ctx)
	if err != nil {
		p.resumed = false // the answer may have told of a loss, which is told only once
		return nil, err
	}
	wounded := condition.Mark == nil && len(condition.Damaged) > 0
	switch {
	case wounded && p.wounded && p.resumed:
	case wounded || p.wounded:
		// A few bad entries leave the node ready. But they may hide another loss, so it goes
		// through the rest, and again once they are mended.
		p.startFrom(mark{Node: p.cluster.Self(), Whole: p.mark.Whole})
		p.mending = true
	case condition.Mark == nil || !p.resumed:
		p.startFrom(decodeMark(condition.Mark, p.cluster.Self()))
	}
	p.wounded, p.checkAt = wounded, time.Now().Add(checkInterval)
	return condition.Damaged, nil
}

func (p *puller) startFrom(m mark) {
	p.mark, p.place, p.ahead = m, place{cursor: raftfsm.After(m.Index)}, nil
	p.refusedAt, p.resumed, p.mending = math.MaxUint64, true, p.mending || !m.Whole
	p.mu.Lock()
	defer p.mu.Unlock()
	p.progress.whole = m.Whole
}

// mend has the damaged tenants translated again, and no others.
func (p *puller) mend(ctx context.Context, damaged []string) error {
	if len(damaged) == 0 || slices.Equal(damaged, p.tried) && time.Since(p.triedAt) < mendPause {
		p.tried = damaged
		return nil
	}
	p.tried, p.triedAt = damaged, time.Now()
	var b batch
	read := func(v raftfsm.View) { b = mendingBatch(v, p.cluster.Self(), p.place, damaged) }
	if err := p.cluster.State.Read(read); err != nil || b.ring == ring.None {
		return err
	}
	if !p.hasServed(b) {
		if err := p.trustState(ctx, true); err != nil {
			return err
		}
		if err := p.cluster.State.Read(read); err != nil {
			return err
		}
	}
	p.log.Warn("mending damaged entries of the cache", "tenants", len(damaged), "first", damaged[0])
	p.checkAt, p.ahead = time.Time{}, nil
	return p.carryOut(ctx, b, nil)
}

// hasServed reports whether a batch only repeats what the state said when the node last followed it.
func (p *puller) hasServed(b batch) bool {
	return p.served > 0 && b.newest <= p.served && p.served <= b.applied
}

// trustState returns nil once the node may act on its state. A copy of the log that is catching up
// passes through states long overruled, so that takes a leader. A repair makes do without one,
// unless the state is older than what the node has served, as after the loss of its file.
func (p *puller) trustState(ctx context.Context, repairing bool) error {
	if applied, _ := p.cluster.State.Applied(); !repairing || p.served == 0 || applied < p.served {
		return p.cluster.Sync(ctx)
	}
	p.cluster.TrySync(ctx)
	return ctx.Err()
}

func (p *puller) noteServed(applied uint64) {
	if applied <= p.served {
		return
	}
	p.served = applied
	if err := p.dir.KeepServed(p.cluster.Self(), applied); err != nil {
		p.log.Warn("cannot note how far this node has come", "error", err)
	}
}
