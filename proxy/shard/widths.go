package shard

import (
	"sync/atomic"

	"lintel/cache/store/disk"
)

const (
	// MaxWidened is how many tenants of a node may be widened at once.
	MaxWidened = 32

	widthMask = 0xfff
)

// Widths gives busy tenants more workers. It is a file that the master writes and the other processes
// map, so it outlives the master. A nil Widths widens nobody.
type Widths struct {
	changes atomic.Uint64
	used    atomic.Uint64 // the cells from here on are empty
	// A cell is 0, or a tenant's key with its width in place of the low bits. A tenant stays in its cell
	// for as long as it is widened, so a reader never misses it.
	cells [MaxWidened]atomic.Uint64
}

// OpenWidths maps the file at path for the life of the process, and makes it if need be.
func OpenWidths(path string) (*Widths, error) { return disk.MapWords[Widths](path) }

// Set replaces all the widths by at most MaxWidened others, which go by tenants' keys. One caller at a
// time may use it.
func (w *Widths) Set(widths map[uint64]int) {
	if w == nil {
		return
	}
	wanted := make(map[uint64]uint64, len(widths))
	for key, width := range widths {
		wanted[key&^widthMask] = key&^widthMask | uint64(width)
	}
	var next [MaxWidened]uint64
	for i := range next {
		key := w.cells[i].Load() &^ widthMask
		next[i] = wanted[key]
		delete(wanted, key)
	}
	changed, used := false, 0
	for i, cell := range next {
		if cell == 0 {
			cell = takeOne(wanted)
		}
		if cell != 0 {
			used = i + 1
		}
		changed = w.cells[i].Swap(cell) != cell || changed
	}
	w.used.Store(uint64(used))
	if changed {
		w.Touch()
	}
}

func takeOne(cells map[uint64]uint64) uint64 {
	for key, cell := range cells {
		delete(cells, key)
		return cell
	}
	return 0
}

// Touch changes the Generation, for a change to the Sizes. Any goroutine may call it.
func (w *Widths) Touch() {
	if w != nil {
		w.changes.Add(1)
	}
}

func (w *Widths) generation() uint64 {
	if w == nil {
		return 0
	}
	return w.changes.Load()
}

// of returns 0 for a tenant that is not widened.
func (w *Widths) of(key uint64) int {
	if w == nil {
		return 0
	}
	for i := range min(w.used.Load(), MaxWidened) {
		if cell := w.cells[i].Load(); cell&^widthMask == key&^widthMask {
			return int(cell & widthMask)
		}
	}
	return 0
}
