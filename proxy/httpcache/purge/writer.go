package purge

import (
	"math/rand/v2"
	"os"
	"runtime/debug"
	"time"

	"github.com/cespare/xxhash/v2"

	"lintel/cache/store/disk"
)

// Writer keeps a directory of purges. It never waits for the disk: all that it writes can be
// written again from the cluster's state, and is after a reboot.
type Writer struct {
	dir   string
	boot  uint64
	table *table
	file  os.FileInfo
	// seenBy is when every reader will have found the table.
	seenBy time.Time
}

// NewWriter writes to dir. Check comes first, and again after any error.
func NewWriter(dir string) *Writer { return &Writer{dir: dir, boot: bootID()} }

// Check sees to it that the table is there, is sound, and is owner's, who names the log that its
// indexes are from. It reports whether it had to wipe the table, which ends the lease. Every purge must
// then be written again.
func (w *Writer) Check(owner string) (wiped bool, err error) {
	defer disk.CatchFault(debug.SetPanicOnFault(true), &err)
	if file := findTable(w.dir); file == nil || w.file == nil || !os.SameFile(file, w.file) {
		if err := w.remap(file == nil || w.file != nil); err != nil {
			return false, err
		}
	}
	t, ownerSum := w.table, xxhash.Sum64String(owner)
	switch {
	case t.magic.Load() != tableMagic || t.owner.Load() != ownerSum:
		return true, w.wipe(rand.Uint64()|1, ownerSum)
	// Stamps outlive a reboot, or a writer that died in mid-step: the log's indexes still mean the same.
	case t.boot.Load() != w.boot || t.checksum.Load() != t.sum():
		return true, w.wipe(t.epoch.Load(), ownerSum)
	}
	return false, nil
}

func (w *Writer) remap(replaced bool) error {
	if err := disk.MakeDirs(w.dir); err != nil {
		return err
	}
	t, err := disk.MapWords[table](tablePath(w.dir))
	if err != nil {
		return err
	}
	if w.table, w.file = t, findTable(w.dir); replaced {
		t.magic.Store(0)
		w.seenBy = time.Now().Add(recheck)
	}
	return nil
}

func (w *Writer) wipe(epoch, owner uint64) error {
	t := w.table
	t.magic.Store(0)
	t.leaseEnd.Store(time.Now().UnixNano())
	t.edition.Store(rand.Uint64())
	t.index.Store(0)
	for row := range t.rows {
		for i := range t.rows[row] {
			t.rows[row][i].Store(0)
		}
	}
	if err := os.RemoveAll(listsPath(w.dir)); err != nil {
		return err
	}
	t.epoch.Store(epoch)
	t.owner.Store(owner)
	t.boot.Store(w.boot)
	t.checksum.Store(t.sum())
	t.magic.Store(tableMagic)
	return nil
}

// sum is a plain one, so that a store can keep it true by its difference.
func (t *table) sum() uint64 {
	sum := t.epoch.Load() + t.index.Load()
	for row := range t.rows {
		for i := range t.rows[row] {
			sum += t.rows[row][i].Load()
		}
	}
	return sum
}

// SeenBy returns when every reader will be using this table, and not one that it has replaced.
func (w *Writer) SeenBy() time.Time { return w.seenBy }

func (w *Writer) with(use func(*table)) (err error) {
	defer disk.CatchFault(debug.SetPanicOnFault(true), &err)
	if w.table == nil {
		return os.ErrNotExist
	}
	use(w.table)
	return nil
}

// Write replaces a tenant's purges. All that was stamped before floor is void. Workers see it at once.
func (w *Writer) Write(tenant, floor uint64, purges []Purge) error {
	if err := disk.MakeDirs(w.dir, listsPath(w.dir)); err != nil {
		return err
	}
	aside := listsPath(w.dir) + ".next"
	if err := os.WriteFile(aside, makeList(floor, purges), 0o600); err != nil {
		return err
	}
	if err := os.Rename(aside, listPath(w.dir, tenant)); err != nil {
		return err
	}
	latest := floor
	for _, p := range purges {
		latest = max(latest, p.Index)
	}
	return w.with(func(t *table) {
		for _, slot := range t.slots(tenant) {
			value := max(latest, slot.Load()>>markBits)<<markBits | tenant&markMask
			t.checksum.Add(value - slot.Swap(value))
		}
	})
}

// Index returns what Advance was last given, or 0 if the table has been wiped since.
func (w *Writer) Index() (index uint64, err error) {
	err = w.with(func(t *table) { index = t.index.Load() })
	return index, err
}

// Advance has new stamps say that they came after every purge up to index, all of which are written.
func (w *Writer) Advance(index uint64) error {
	return w.with(func(t *table) { t.checksum.Add(index - t.index.Swap(index)) })
}

// Disown has the next Check void everything.
func (w *Writer) Disown() error { return w.with(func(t *table) { t.magic.Store(0) }) }

// Renew starts a lease at a moment before which every purge of the cluster's has been written.
func (w *Writer) Renew(asOf time.Time) error {
	return w.with(func(t *table) { t.leaseEnd.Store(asOf.Add(Lease).UnixNano()) })
}

// RenewForever is for the only member of a cluster, which no purge can pass by.
func (w *Writer) RenewForever() error { return w.with(func(t *table) { t.leaseEnd.Store(forever) }) }

// EndForever ends a lease that RenewForever gave, and leaves any other.
func (w *Writer) EndForever() error {
	return w.with(func(t *table) { t.leaseEnd.CompareAndSwap(forever, time.Now().UnixNano()) })
}

// EndLease ends any lease now.
func (w *Writer) EndLease() error {
	return w.with(func(t *table) { t.leaseEnd.Store(min(t.leaseEnd.Load(), time.Now().UnixNano())) })
}
