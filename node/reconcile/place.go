package reconcile

import (
	"cmp"
	"slices"

	"lintel/raftfsm"
)

// maxStretches bounds the rollouts that are put aside, each by its name.
const maxStretches = 64

// place is how far a node is through the feed. Targets are always the latest, so
// their order hardly matters: whatever is long is put aside, and a rollback or a
// small change never waits for an import.
type place struct {
	cursor    raftfsm.Cursor
	aside     stretches
	asideNext bool // it is their turn
	// removals hold shared things to delete. They wait for all else, since any
	// tenant that the node has yet to come to may still use them there.
	removals stretches
}

// stretch is a part of the feed that the cursor has skipped.
type stretch struct {
	rollout string // whose runs are wanted, or everyRollout
	cursor  raftfsm.Cursor
	until   uint64
}

const everyRollout = ""

// stretches has at most one for each rollout.
type stretches []stretch

func (ss stretches) index(rollout string) int {
	return slices.IndexFunc(ss, func(s stretch) bool { return s.rollout == rollout })
}

func (ss stretches) has(rollout string) bool     { return ss.index(rollout) >= 0 }
func (ss stretches) hasRoom(rollout string) bool { return len(ss) < maxStretches || ss.has(rollout) }

// with adds a stretch, or widens its rollout's to cover it.
func (ss stretches) with(s stretch) stretches {
	i := ss.index(s.rollout)
	if i < 0 {
		return append(ss, s)
	}
	if compareCursors(s.cursor, ss[i].cursor) < 0 {
		ss[i].cursor = s.cursor
	}
	ss[i].until = max(ss[i].until, s.until)
	return ss
}

func compareCursors(a, b raftfsm.Cursor) int {
	return cmp.Or(cmp.Compare(a.Index, b.Index), cmp.Compare(a.Rollout, b.Rollout), cmp.Compare(a.Tenant, b.Tenant))
}

func (p place) clone() place {
	p.aside, p.removals = slices.Clone(p.aside), slices.Clone(p.removals)
	return p
}

// behind names, once each, the rollouts that are put aside.
func (p place) behind() (rollouts []string) {
	for _, s := range slices.Concat(p.aside, p.removals) {
		if s.rollout != everyRollout && !slices.Contains(rollouts, s.rollout) {
			rollouts = append(rollouts, s.rollout)
		}
	}
	return rollouts
}

// finished is the index up to which nothing is left.
func (p place) finished() uint64 {
	next := p.cursor.Index
	for _, s := range slices.Concat(p.aside, p.removals) {
		next = min(next, s.cursor.Index)
	}
	return max(next, 1) - 1
}
