package limit

import (
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// A cell is one process's part of one count, in one word: a fingerprint of the key, the owner, and how
// many it holds. Zero is a free cell. A count is the sum of the cells with its fingerprint, within its reach.
const (
	countBits, ownerBits = 18, 14

	maxCount  = 1<<countBits - 1
	maxOwners = 1 << ownerBits
	printMask = ^uint64(1<<(countBits+ownerBits) - 1)

	// lifeTick is for how long a process that was seen alive is taken to be so.
	lifeTick = int64(50 * time.Millisecond)
)

func ownerOf(cell uint64) uint64 { return cell >> countBits % maxOwners }

// Hold is one of something that is counted. The zero Hold is none.
type Hold struct{ cell *atomic.Uint64 }

// Held reports whether there is anything to release.
func (h *Hold) Held() bool { return h.cell != nil }

// Release gives it back, and leaves the zero Hold.
func (h *Hold) Release() {
	for h.cell != nil {
		old := h.cell.Load()
		rest := old - 1
		if old&maxCount <= 1 {
			rest = 0
		}
		if h.cell.CompareAndSwap(old, rest) {
			h.cell = nil
		}
	}
}

// Acquire takes one of at most limit. It never lets more be held, but two that race for the last may both be refused.
func (t *Table) Acquire(k Key, limit int64) (Hold, Verdict) {
	all := t.shared.tenantHolds[:]
	if k.client {
		all = t.shared.clientHolds[:]
	}
	cells, mark := all[k.place%(uint64(len(all))-t.reach):][:t.reach], k.id&printMask
	if sum(cells, mark) >= limit && (!t.reap(cells) || sum(cells, mark) >= limit) {
		return Hold{}, Over
	}
	h := t.add(cells, mark)
	if !h.Held() && t.reap(cells) {
		h = t.add(cells, mark)
	}
	switch {
	case !h.Held():
		return h, Full
	case sum(cells, mark) > limit:
		h.Release()
		return h, Over
	}
	return h, Within
}

func sum(cells []atomic.Uint64, mark uint64) (total int64) {
	for i := range cells {
		if cell := cells[i].Load(); cell&printMask == mark {
			total += int64(cell & maxCount)
		}
	}
	return total
}

// add counts one in a cell that this process has for the key, or else in a free one.
func (t *Table) add(cells []atomic.Uint64, mark uint64) Hold {
	own := mark | t.owner<<countBits
	for i := range cells {
		for old := cells[i].Load(); old&^maxCount == own && old&maxCount < maxCount; old = cells[i].Load() {
			if cells[i].CompareAndSwap(old, old+1) {
				return Hold{&cells[i]}
			}
		}
	}
	for i := range cells {
		if cells[i].Load() == 0 && cells[i].CompareAndSwap(0, own+1) {
			return Hold{&cells[i]}
		}
	}
	return Hold{}
}

// reap frees the cells of the dead, and reports whether there were any.
func (t *Table) reap(cells []atomic.Uint64) (freed bool) {
	tick := uint64(t.now() / lifeTick)
	for i := range cells {
		if cell := cells[i].Load(); cell != 0 && !t.alive(ownerOf(cell), tick) {
			cells[i].CompareAndSwap(cell, 0)
			freed = true
		}
	}
	return freed
}

// alive asks the kernel, which drops a process's locks however it ends.
func (t *Table) alive(owner, tick uint64) bool {
	seen, sighting := &t.seenAlive[owner%uint64(len(t.seenAlive))], tick<<ownerBits|owner
	if owner == t.owner || seen.Load() == sighting {
		return true
	}
	lock := lockOf(owner)
	if err := unix.FcntlFlock(t.file.Fd(), unix.F_GETLK, lock); err == nil && lock.Type == unix.F_UNLCK {
		return false
	}
	seen.Store(sighting)
	return true
}

// disown frees what an earlier process with this one's number has left.
func (t *Table) disown(cells []atomic.Uint64) {
	for i := range cells {
		if cell := cells[i].Load(); cell != 0 && ownerOf(cell) == t.owner {
			cells[i].CompareAndSwap(cell, 0)
		}
	}
}
