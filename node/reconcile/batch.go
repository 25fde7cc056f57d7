package reconcile

import (
	"math"
	"slices"

	"lintel/node/master"
	"lintel/pipeline/ring"
	"lintel/raftfsm"
)

const (
	// One batch is at most this many tenants, and this many bytes of documents.
	batchTenants = 1000
	batchBytes   = 8 << 20
	// longRun is how many tenants of one run go before the rest are put aside.
	longRun = 100
)

// place is how far a node is through the feed. Targets are always the latest, so
// their order does not matter: long runs are put aside, and a rollback or a
// small change never waits for an import.
type place struct {
	cursor raftfsm.Cursor
	aside  []raftfsm.Cursor // how far each unfinished run has come
}

// batch is the next piece of work, and the place after it.
type batch struct {
	place
	ring         ring.Ring
	taste, serve []master.Change
	size         int
	indexes      map[string]uint64 // where each tenant stood in the feed
	handled      uint64            // the last index that the cursor has passed in full
	last         bool              // nothing is left after it
	oldestTrial  uint64            // the index that began the oldest running rollout
}

func nextBatch(v raftfsm.View, node string, from place) batch {
	self, _ := v.Node(node)
	b := batch{
		place: place{from.cursor, slices.Clone(from.aside)},
		ring:  self.Ring, indexes: map[string]uint64{}, oldestTrial: math.MaxUint64,
	}
	if oldest, ok := v.OldestRunning(); ok {
		b.oldestTrial = oldest
	}
	for b.takeNews(v) {
	}
	// Runs that were put aside take turns, and get half a batch when there is news too.
	for room := batchTenants - len(b.serve)/2; len(b.aside) > 0 && room > 0 && b.size < batchBytes; {
		room -= b.takeAside(v, room)
	}
	b.last = b.handled == v.Applied() && len(b.aside) == 0
	return b
}

// takeNews goes on from the cursor. It returns true if it has skipped a long run, and has more to do.
func (b *batch) takeNews(v raftfsm.View) (again bool) {
	inRun := 0
	for target := range v.Feed(b.cursor, b.ring) {
		if target.Run != b.cursor.Run {
			inRun = 0
		}
		switch {
		case len(b.serve) >= batchTenants || b.size >= batchBytes:
			b.handled = target.Index - 1
			return false
		case inRun == longRun:
			b.aside, b.cursor = append(b.aside, b.cursor), target.End()
			return true
		}
		b.add(v, target)
		b.cursor = target.Cursor
		inRun++
	}
	b.cursor, b.handled = raftfsm.After(v.Applied()), v.Applied()
	return false
}

// takeAside goes on with the run whose turn it is, and returns how many tenants it took.
func (b *batch) takeAside(v raftfsm.View, room int) (taken int) {
	cursor := b.aside[0]
	b.aside = b.aside[1:]
	for target := range v.Feed(cursor, b.ring) {
		if target.Run != cursor.Run {
			break
		}
		if taken == room || b.size >= batchBytes {
			b.aside = append(b.aside, cursor)
			break
		}
		b.add(v, target)
		cursor = target.Cursor
		taken++
	}
	return taken
}

func (b *batch) add(v raftfsm.View, target raftfsm.Target) {
	change := func(revision raftfsm.Revision) master.Change {
		document := v.Document(target.Tenant, revision.Number)
		b.size += len(document)
		return master.Change{
			Tenant: target.Tenant, Revision: revision.Number, Digest: revision.Digest, Document: document,
			Trial: target.Trial, Soaking: target.Soaking, Rollback: target.Rollback,
		}
	}
	b.serve = append(b.serve, change(target.Serve))
	if target.Taste.Exists() {
		b.taste = append(b.taste, change(target.Taste))
	}
	b.indexes[target.Tenant] = target.Index
}

// behind names the rollouts whose runs are still put aside.
func (b *batch) behind() (rollouts []string) {
	for _, cursor := range b.aside {
		rollouts = append(rollouts, cursor.Rollout)
	}
	return rollouts
}

// finished is the index up to which nothing is left.
func (b *batch) finished() uint64 {
	index := b.handled
	for _, cursor := range b.aside {
		index = min(index, cursor.Index-1)
	}
	return index
}
