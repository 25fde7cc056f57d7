package raftfsm

import (
	"iter"
	"time"
)

const keptCheckpoints = 1000

// Checkpoint is the whole cluster's last known good state at one moment. It
// copies nothing: each revision knows when it became good.
type Checkpoint struct {
	// ID counts from 1.
	ID      uint64    `json:"id"`
	Index   uint64    `json:"index"`
	Created time.Time `json:"created"`
	// Rollouts are those whose soak it ended.
	Rollouts []string `json:"rollouts"`
}

// Checkpoint finds one by its id.
func (v View) Checkpoint(id uint64) (Checkpoint, bool) { return checkpoints.get(v.txn, number(id)) }

// Checkpoints yields those before an id, newest first.
func (v View) Checkpoints(before uint64) iter.Seq[Checkpoint] {
	return func(yield func(Checkpoint) bool) {
		for id := min(before-1, v.counter(checkpointsKey)); ; id-- {
			if checkpoint, ok := v.Checkpoint(id); !ok || !yield(checkpoint) {
				return
			}
		}
	}
}

// Since yields the tenants, after the one named, that are not as they were at a
// checkpoint, each with the revision that was good then. One that has since lost
// the title is passed over for the one before.
func (v View) Since(c Checkpoint, after string) iter.Seq2[string, Revision] {
	return v.since(c, nil, after, func(name string, _ Revision) bool { return !IsShared(name) })
}

// SharedSince is Since for the shared things in a folder. It leaves out those that did not exist then.
func (v View) SharedSince(c Checkpoint, folder, after string) iter.Seq2[string, Revision] {
	return v.since(c, []byte(folder+"/"), max(after, folder+"/"), func(_ string, then Revision) bool { return then.Exists() })
}

func (v View) since(c Checkpoint, prefix []byte, after string, chosen func(string, Revision) bool) iter.Seq2[string, Revision] {
	return func(yield func(string, Revision) bool) {
		for key, tenant := range tenants.scan(v.txn, prefix, under(after)) {
			name := string(key)
			then := v.lastGood(name, c.Index)
			if chosen(name, then) && !then.repeats(v.Revision(name, tenant.Wanted()).Content) && !yield(name, then) {
				return
			}
		}
	}
}

func (v View) oldestCheckpoint() uint64 {
	for _, checkpoint := range checkpoints.scan(v.txn, nil, nil) {
		return checkpoint.Index
	}
	return 0
}

func (a *applier) addCheckpoint(rollouts []string) {
	id := a.next(checkpointsKey)
	checkpoints.put(a.txn, number(id), Checkpoint{ID: id, Index: a.index, Created: a.now, Rollouts: rollouts})
	if id > keptCheckpoints {
		checkpoints.remove(a.txn, number(id-keptCheckpoints))
	}
}
