package reconcile

import (
	"math"
	"slices"

	"lintel/node/master"
	"lintel/pipeline"
	"lintel/pipeline/ring"
	"lintel/raftfsm"
)

const (
	// A batch ends at this many tenants, or this many bytes of documents.
	batchTenants = 1000
	batchBytes   = 8 << 20
	// shortBatch takes the place of batchTenants for what was put aside, while something small is on its way.
	shortBatch = 300
	// longRun is how many tenants of one rollout are news, before the rest are put aside.
	longRun = 100
	// longBacklog is how many log entries a node may be behind before it puts them all aside.
	longBacklog = 2 * batchTenants
)

// The changes of a batch are applied in this order, so that none is tried before what it uses is live.
const (
	usingNothing = iota // shared things
	usingOthers         // shared things
	tenantsOnly
	unused // shared things that are deleted
	phases
)

// batch is the next piece of work, and the place after it.
type batch struct {
	place
	ring        ring.Ring
	region      string
	serve       [phases][]master.Change
	taste       []master.Change
	stock       []stock // the datasets among serve
	size        int
	indexes     map[string]uint64 // where each of its tenants stood in the feed
	newest      uint64            // the greatest of those
	settled     uint64            // up to where the node had finished before it
	applied     uint64            // the state that it was read from
	handled     uint64            // the last index that the cursor has passed in full
	last        bool              // nothing is left after it
	oldestTrial uint64            // the index that began the oldest running rollout
}

func emptyBatch(v raftfsm.View, node string, from place) batch {
	self, _ := v.Node(node)
	b := batch{
		place: from.clone(), region: self.Region, ring: self.Ring, indexes: map[string]uint64{},
		settled: from.finished(), applied: v.Applied(), oldestTrial: math.MaxUint64,
	}
	if oldest, ok := v.OldestRunning(); ok {
		b.oldestTrial = oldest
	}
	return b
}

func nextBatch(v raftfsm.View, node string, from place) batch {
	b := emptyBatch(v, node, from)
	// News has batches of its own, which take turns with those of what was put aside.
	if from.asideNext {
		b.handled = b.cursor.Index - 1
	} else {
		for again, taken := true, map[kindOfNews]int{}; again; {
			again = b.takeNews(v, taken)
		}
		if b.applied-b.handled > longBacklog {
			b.putBacklogAside(v)
		}
	}
	if b.asideNext = len(b.indexes) > 0 && len(b.aside) > 0; b.asideNext {
		return b
	}
	room := batchTenants
	isSmall := func(r pipeline.Rollout) bool { return !b.aside.has(r.ID) }
	if len(b.aside) > 0 && (from.asideNext || slices.ContainsFunc(v.Running(), isSmall)) {
		room = shortBatch
	}
	room = b.takeTurns(v, &b.aside, room, b.addOrPostpone)
	if b.handled == b.applied && len(b.aside) == 0 {
		b.takeTurns(v, &b.removals, room, b.add)
		b.last = len(b.removals) == 0
	}
	return b
}

// mendingBatch holds the tenants named, as many as fit, and leaves the place as it is.
func mendingBatch(v raftfsm.View, node string, at place, names []string) batch {
	b := emptyBatch(v, node, at)
	for _, name := range names {
		if b.size < batchBytes {
			target := v.Target(name, b.ring)
			target.Tenant, target.Rollback = name, true // first in the taster's queue
			b.add(v, target)
		}
	}
	return b
}

// kindOfNews tells a rollout's failures from its progress, so that they do not wait for it.
type kindOfNews struct {
	rollout  string
	rollback bool
}

// takeNews goes on from the cursor. It returns true if it has skipped a run, and has more to do.
func (b *batch) takeNews(v raftfsm.View, taken map[kindOfNews]int) (again bool) {
	for target := range v.Feed(b.cursor, b.ring) {
		kind := kindOfNews{target.Rollout, target.Rollback}
		long := taken[kind] >= longRun || !kind.rollback && b.aside.has(kind.rollout)
		switch {
		case long && b.aside.hasRoom(kind.rollout):
			rest := stretch{kind.rollout, raftfsm.Cursor{Run: target.Run}, target.Index}
			if b.cursor.Run == target.Run {
				rest.cursor = b.cursor
			}
			b.aside, b.cursor = b.aside.with(rest), target.End()
			return true
		case len(b.indexes) >= batchTenants || b.size >= batchBytes:
			b.handled = target.Index - 1
			return false
		}
		b.addOrPostpone(v, target)
		b.cursor = target.Cursor
		taken[kind]++
	}
	b.cursor, b.handled = raftfsm.After(b.applied), b.applied
	return false
}

// putBacklogAside skips to the end of the feed. The running rollouts are put
// aside by name too, so that the leader waits for them, and they not for the rest.
func (b *batch) putBacklogAside(v raftfsm.View) {
	if b.aside.has(everyRollout) {
		return
	}
	running := v.Running()
	if len(running) > maxStretches {
		return
	}
	for _, rollout := range running {
		b.aside = b.aside.with(stretch{rollout.ID, raftfsm.After(max(rollout.Begun, b.cursor.Index) - 1), b.applied})
	}
	b.aside = b.aside.with(stretch{everyRollout, b.cursor, b.applied})
	b.cursor, b.handled = raftfsm.After(b.applied), b.applied
}

// takeTurns goes on with the stretches in turn, and returns the room that is left.
func (b *batch) takeTurns(v raftfsm.View, queue *stretches, room int, add func(raftfsm.View, raftfsm.Target)) int {
	for len(*queue) > 0 && room > 0 && b.size < batchBytes {
		s, ended := &(*queue)[0], true
		for target := range v.Feed(s.cursor, b.ring) {
			if ended = target.Index > s.until; ended || room == 0 || b.size >= batchBytes {
				break
			}
			room--
			if s.rollout != everyRollout && s.rollout != target.Rollout {
				s.cursor = target.End()
				break
			}
			add(v, target)
			s.cursor, ended = target.Cursor, true
		}
		switch {
		case ended:
			*queue = (*queue)[1:]
		case room == 0 || b.size >= batchBytes:
			*queue = append((*queue)[1:], *s)
		}
	}
	return room
}

// addOrPostpone adds any target but the deletion of a shared thing.
func (b *batch) addOrPostpone(v raftfsm.View, target raftfsm.Target) {
	if !raftfsm.IsShared(target.Tenant) || target.Serve.Exists() {
		b.add(v, target)
		return
	}
	if !target.Trial && v.Tenant(target.Tenant).Pending != 0 {
		b.addTaste(v, target) // it is new, and has not reached this ring
		return
	}
	later := stretch{target.Rollout, raftfsm.Cursor{Run: target.Run}, target.Index}
	if !b.removals.hasRoom(later.rollout) {
		later.rollout = everyRollout
	}
	b.removals = b.removals.with(later)
}

// add also adds the shared things that a target uses, unless the node is known to have them.
func (b *batch) add(v raftfsm.View, target raftfsm.Target) {
	if _, has := b.indexes[target.Tenant]; has {
		return
	}
	if b.addTaste(v, target); target.Taste.Number == 1 {
		return // no ring has had the tenant yet, so there is nothing to remove
	}
	b.addUses(v, target.Serve)
	phase := tenantsOnly
	switch {
	case !raftfsm.IsShared(target.Tenant):
	case !target.Serve.Exists():
		phase = unused
	case len(target.Serve.Uses) == 0:
		phase = usingNothing
	default:
		phase = usingOthers
	}
	if target.Serve.File != "" {
		b.stock = append(b.stock, stock{target.Tenant, target.Serve})
	}
	b.serve[phase] = append(b.serve[phase], b.change(v, target, target.Serve))
}

func (b *batch) addUses(v raftfsm.View, user raftfsm.Revision) {
	for _, name := range user.Uses {
		if _, has := b.indexes[name]; has {
			continue
		}
		if used := v.Target(name, b.ring); used.Index > b.settled && used.Serve.Exists() {
			b.add(v, used)
		} else {
			b.addUses(v, used.Serve)
		}
	}
}

func (b *batch) addTaste(v raftfsm.View, target raftfsm.Target) {
	b.indexes[target.Tenant], b.newest = target.Index, max(b.newest, target.Index)
	if target.Taste.Exists() && target.Taste.File == "" && !v.Excludes(target.Tenant, target.Taste, b.region) { // keepStocked has a dataset tasted
		b.taste = append(b.taste, b.change(v, target, target.Taste))
	}
}

func (b *batch) change(v raftfsm.View, target raftfsm.Target, revision raftfsm.Revision) master.Change {
	if v.Excludes(target.Tenant, revision, b.region) {
		return b.signpost(v, target.Tenant, revision)
	}
	document := v.Document(target.Tenant, revision.Number)
	b.size += len(document)
	return master.Change{
		Tenant: target.Tenant, Revision: revision.Number, Digest: revision.Digest, Document: document, Fence: revision.Fence,
		Trial: target.Trial && !b.isIssuedElsewhere(v, target.Tenant), Soaking: target.Soaking, Rollback: target.Rollback,
	}
}
