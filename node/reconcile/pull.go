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
	// One batch is at most this many tenants, and this many bytes of documents.
	batchTenants = 2000
	batchBytes   = 8 << 20
	// batchTimeout bounds the master's work on one batch.
	batchTimeout = 2 * time.Minute
	retryPause   = 250 * time.Millisecond
	markCheck    = 2 * time.Second
)

// puller follows the feed.
type puller struct {
	*Agent
	resumed bool // cursor and mark have been read from the cache
	cursor  raftfsm.Cursor
	mark    mark
	// refusedAt is where the feed first held a complete revision that this node refused.
	refusedAt uint64
}

// batch is the next stretch of the feed.
type batch struct {
	ring         ring.Ring
	taste, serve []master.Change
	indexes      map[string]uint64 // where each tenant stood in the feed
	end          raftfsm.Cursor
	handled      uint64 // the last index that it covers in full
	last         bool   // nothing follows it
	oldestTrial  uint64 // the index that began the oldest running rollout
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
		b, err := p.nextBatch()
		if err != nil || b.ring == ring.None {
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
		p.cursor = b.end
		p.update(func(now *progress) { *now = progress{handled: b.handled, ring: b.ring} })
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
	p.cursor, p.refusedAt, p.resumed = raftfsm.After(p.mark.Index), math.MaxUint64, true
	return nil
}

// lostMark reports whether the cache has found damage, and wants every tenant offered again.
func (p *puller) lostMark(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, markCheck)
	defer cancel()
	status, err := p.master.Status(ctx)
	return err == nil && status.Mark == nil
}

func (p *puller) nextBatch() (b batch, err error) {
	err = p.cluster.State.Read(func(v raftfsm.View) {
		self, _ := v.Node(p.cluster.Self())
		b = batch{ring: self.Ring, indexes: map[string]uint64{}, oldestTrial: math.MaxUint64}
		if oldest, ok := v.OldestRunning(); ok {
			b.oldestTrial = oldest
		}
		size := 0
		for target := range v.Feed(p.cursor, self.Ring) {
			if len(b.serve) == batchTenants || size > batchBytes {
				b.handled = target.Index - 1
				return
			}
			size += b.add(v, target)
		}
		b.end, b.handled, b.last = raftfsm.After(v.Applied()), v.Applied(), true
	})
	return b, err
}

// add returns the bytes that the target added to the batch.
func (b *batch) add(v raftfsm.View, target raftfsm.Target) (size int) {
	change := func(revision raftfsm.Revision) master.Change {
		document := v.Document(target.Tenant, revision.Number)
		size += len(document)
		return master.Change{
			Tenant: target.Tenant, Revision: revision.Number, Digest: revision.Digest, Document: document,
			Trial: target.Trial, Rollback: target.Rollback,
		}
	}
	b.serve = append(b.serve, change(target.Serve))
	if target.Taste.Exists() {
		b.taste = append(b.taste, change(target.Taste))
	}
	b.indexes[target.Tenant], b.end = target.Index, target.Cursor
	return size
}

func (p *puller) carryOut(ctx context.Context, b batch) error {
	ctx, cancel := context.WithTimeout(ctx, batchTimeout)
	defer cancel()
	// The stored mark stays before whatever a restart should go through again:
	// the trials, which only a living master remembers, and what was refused.
	next := mark{Node: p.mark.Node, Index: min(b.handled, b.oldestTrial-1, p.refusedAt-1), Whole: p.mark.Whole || b.last}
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
