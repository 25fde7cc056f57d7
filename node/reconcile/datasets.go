package reconcile

import (
	"context"
	"errors"
	"io"
	"slices"
	"time"

	"lintel/node/depot"
	"lintel/node/master"
	"lintel/pipeline/ring"
	"lintel/raftfsm"
)

// stockInterval is how often the datasets' files are looked at while nothing changes, and stockPause
// the least time between two looks.
const (
	stockInterval = time.Second
	stockPause    = 20 * time.Millisecond
)

// stock is a revision of a dataset, whose file must be compiled before its entry is staged.
type stock struct {
	dataset  string
	revision raftfsm.Revision
}

// keepStocked has files compiled one step ahead of the puller, which so holds up nothing for them.
// It also makes again those that are lost, which needs no leader, and removes those that are not needed.
func (a *Agent) keepStocked(ctx context.Context) {
	for tidied := time.Now(); ctx.Err() == nil; {
		_, changed := a.cluster.State.Applied()
		var due []stock
		if a.cluster.State.Read(func(v raftfsm.View) { due = dueStock(v, a.cluster.Self()) }) == nil {
			a.restock(ctx, due)
		}
		if time.Since(tidied) >= stockInterval {
			if err := a.Depot.Retain(a.filesInUse); err != nil {
				a.log.Warn("cannot remove a dataset's file", "error", err)
			}
			tidied = time.Now()
		}
		select {
		case <-changed:
		case <-time.After(stockInterval):
		case <-ctx.Done():
		}
		time.Sleep(stockPause)
	}
}

// dueStock lists what the node serves, and what its ring is next to get.
func dueStock(v raftfsm.View, node string) (due []stock) {
	self, _ := v.Node(node)
	if self.Ring == ring.None {
		return nil
	}
	for name := range v.KeptFiles() {
		record := v.Tenant(name)
		numbers := []uint64{record.Complete}
		if self.Fallback() {
			numbers[0] = v.InPool(name).Number
		} else if record.Pending != 0 {
			if rollout, _ := v.Rollout(record.Rollout); self.Ring <= rollout.Reached+1 {
				numbers = append(numbers, record.Pending)
			}
		}
		for _, number := range numbers {
			if revision := v.Revision(name, number); revision.File != "" {
				due = append(due, stock{name, revision})
			}
		}
	}
	return due
}

func (a *Agent) restock(ctx context.Context, due []stock) {
	for _, s := range due {
		tried := a.Depot.Tried(s.revision.File)
		refusal, err := a.prepare(ctx, s)
		if refusal != nil {
			err = errors.New(refusal.Reason)
			_ = a.cluster.State.Read(func(v raftfsm.View) { // the puller would meet the same refusal
				a.mu.Lock()
				defer a.mu.Unlock()
				a.evidence.refuse(v, *refusal)
			})
		}
		if tried {
			continue
		}
		if a.update(func(*progress) {}); err != nil && ctx.Err() == nil {
			a.log.Warn("cannot compile a dataset", "dataset", s.dataset, "revision", s.revision.Number, "error", err)
		}
	}
}

func (a *Agent) prepare(ctx context.Context, s stock) (*master.Refusal, error) {
	began, digest := time.Now(), s.revision.File
	made, err := a.Depot.Prepare(ctx, digest, func(out io.Writer) error { return a.cluster.State.CopyFile(out, digest) })
	if made {
		a.log.Info("compiled a dataset", "dataset", s.dataset, "revision", s.revision.Number, "took", time.Since(began))
	}
	_, refused := errors.AsType[*depot.Refusal](err)
	if _, gone := errors.AsType[*raftfsm.FileGoneError](err); refused || gone {
		return &master.Refusal{Tenant: s.dataset, Revision: s.revision.Number, Reason: "its file was refused: " + err.Error()}, nil
	}
	return nil, err
}

// unready names the rollouts that bring a file which this node has yet to try.
func (a *Agent) unready(v raftfsm.View) (rollouts []string) {
	for name := range v.KeptFiles() {
		record := v.Tenant(name)
		if file := v.Revision(name, record.Pending).File; file != "" && !a.Depot.Tried(file) {
			rollouts = append(rollouts, record.Rollout)
		}
	}
	return rollouts
}

// filesInUse gives those that the state keeps, and those of the live entries: a node that has refused
// a revision serves an older one. It gives nil until the node has followed its state to the end.
func (a *Agent) filesInUse() map[string]bool {
	var (
		digests = map[string]bool{}
		names   []string
		current bool
	)
	if a.cluster.State.Read(func(v raftfsm.View) {
		for name, kept := range v.KeptFiles() {
			names = append(names, name)
			for _, digest := range kept {
				digests[digest] = true
			}
		}
		a.mu.Lock()
		defer a.mu.Unlock()
		current = a.progress.whole && a.progress.handled == v.Applied() && len(a.progress.behind) == 0 && v.Applied() >= a.dir.Served(a.cluster.Self())
	}) != nil || !current || a.Depot.AddLive(digests, names) != nil {
		return nil
	}
	return digests
}

// withFiles returns a batch's changes, less those whose files are refused. The others' are in place.
func (p *puller) withFiles(ctx context.Context, b batch) (serve [phases][]master.Change, err error) {
	serve = b.serve
	for _, s := range b.stock {
		refusal, err := p.prepare(ctx, s)
		if err != nil {
			return serve, err
		}
		if refusal == nil {
			continue
		}
		serve[usingNothing] = slices.DeleteFunc(slices.Clone(serve[usingNothing]), func(c master.Change) bool { return c.Tenant == s.dataset })
		if err := p.noteRefusals([]master.Refusal{*refusal}, b); err != nil {
			return serve, err
		}
	}
	return serve, nil
}
