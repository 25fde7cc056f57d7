package reconcile

import (
	"context"
	"fmt"
	"time"

	"lintel/raftfsm"
)

// Rebuild is how far a rebuild of the cache has come.
type Rebuild struct {
	Started, Ended time.Time
	Done, Total    int // tenants
	// Err is why it failed, if it has ended. Trouble is what holds it up, if it has not.
	Err     error
	Trouble string
}

// rebuilding is a Rebuild under the Agent's lock.
type rebuilding struct {
	Rebuild
	renewed bool // the cache has forgotten its translations
	ended   chan struct{}
}

func (r *rebuilding) running() bool { return r != nil && r.Ended.IsZero() }

// StartRebuild has every tenant translated anew and the hostmap built again, while the node serves.
// If that is under way already, it starts no other. The channel is closed at the end.
func (a *Agent) StartRebuild(author string) <-chan struct{} {
	a.mu.Lock()
	defer a.mu.Unlock()
	if !a.rebuild.running() {
		a.log.Info("rebuilding the cache", "author", author)
		a.rebuild = &rebuilding{Rebuild: Rebuild{Started: time.Now()}, ended: make(chan struct{})}
		select {
		case a.rebuildWanted <- struct{}{}:
		default:
		}
	}
	return a.rebuild.ended
}

// LastRebuild returns the latest rebuild since the node started, if there was one.
func (a *Agent) LastRebuild() (Rebuild, bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.rebuild == nil {
		return Rebuild{}, false
	}
	last := a.rebuild.Rebuild
	if a.rebuild.running() {
		last.Trouble = a.progress.trouble
	}
	return last, true
}

// beginRebuild starts the rebuild that has been asked for, if one has. The rest is a walk like any repair.
func (p *puller) beginRebuild(ctx context.Context) error {
	p.mu.Lock()
	r := p.rebuild
	wanted := r.running() && !r.renewed
	p.mu.Unlock()
	if !wanted {
		return nil
	}
	// A loss must be known first: the renewal would hide it.
	if _, err := p.check(ctx); err != nil {
		return err
	}
	var total int
	if err := p.cluster.State.Read(func(v raftfsm.View) { total = v.TenantCount() }); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, batchTimeout)
	defer cancel()
	start := mark{Node: p.cluster.Self(), Region: p.mark.Region, Whole: p.mark.Whole}
	err := p.master.Renew(ctx, start.encode())
	p.resumed, p.mending = false, p.mending || err == nil

	p.mu.Lock()
	defer p.mu.Unlock()
	if r.renewed, r.Total = true, total; err != nil {
		r.Err, r.Ended = fmt.Errorf("cannot rebuild the cache: %w", err), time.Now()
		p.log.Error("cannot rebuild the cache", "error", err)
		close(r.ended)
	}
	return nil
}

func (p *puller) noteRebuilt(b batch) {
	p.mu.Lock()
	defer p.mu.Unlock()
	r := p.rebuild
	if !r.running() || !r.renewed {
		return
	}
	for _, change := range b.serve[tenantsOnly] {
		if change.Document != nil && r.Done < r.Total {
			r.Done++
		}
	}
	if b.last {
		r.Done, r.Ended = r.Total, time.Now()
		p.log.Info("rebuilt the cache", "tenants", r.Total, "took", r.Ended.Sub(r.Started))
		close(r.ended)
	}
}
