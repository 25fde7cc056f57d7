package purge

import (
	"errors"
	"io/fs"
	"os"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"lintel/cache/store/disk"
)

const (
	// keptBytes bounds the lists that a reader keeps in memory, each counted with keptOverhead.
	keptBytes    = 8 << 20
	keptOverhead = 128
)

// Reader is a worker's view of the purges. A nil one knows of none, and voids nothing.
type Reader struct {
	dir     string
	table   atomic.Pointer[table] // nil while there is none
	checked atomic.Int64          // when its file was last looked at

	mapping sync.Mutex
	file    os.FileInfo

	mu    sync.RWMutex
	lists map[uint64]keptList
	bytes int
}

// keptList is true for as long as its version is.
type keptList struct {
	list
	version
}

// version changes whenever a tenant's list does.
type version struct {
	edition uint64
	slots   [2]uint64
}

// latest is an index after which the tenant has had no purge.
func (v version) latest() uint64 { return min(v.slots[0], v.slots[1]) >> markBits }

// NewReader reads the purges in dir. It opens nothing until it is first used.
func NewReader(dir string) *Reader { return &Reader{dir: dir, lists: map[uint64]keptList{}} }

// Stamp is to be taken before the origin is asked, so that a purge voids the fetches in flight too.
func (r *Reader) Stamp(now time.Time) Stamp {
	if r == nil {
		return Stamp{}
	}
	stamp, _ := r.stamp(now.UnixNano()) // after a fault it is zero, and so void
	return stamp
}

func (r *Reader) stamp(now int64) (_ Stamp, err error) {
	defer disk.CatchFault(debug.SetPanicOnFault(true), &err)
	t := r.current(now)
	if t == nil {
		return Stamp{}, nil
	}
	return Stamp{epoch: t.epoch.Load(), index: t.index.Load(), taken: now}, nil
}

// Voids reports whether a response with that stamp must not be served, even as stale. It may be wrong
// to say so, and say otherwise later. now must be the present, not the time when a wait began.
func (r *Reader) Voids(o Object, since Stamp, now time.Time) bool {
	if r == nil {
		return false
	}
	void, err := r.voids(o, since, now.UnixNano())
	return void || err != nil
}

func (r *Reader) voids(o Object, since Stamp, now int64) (_ bool, err error) {
	defer disk.CatchFault(debug.SetPanicOnFault(true), &err)
	t := r.current(now)
	if t == nil {
		return true, nil
	}
	edition := t.edition.Load()
	if t.epoch.Load() != since.epoch || t.distrusts(since.taken, now) {
		return true, nil
	}
	slots := t.slots(o.Tenant)
	v := version{edition, [2]uint64{slots[0].Load(), slots[1].Load()}}
	if v.latest() > since.index {
		if l, err := r.listOf(o.Tenant, v); err != nil || l.covers(o, since.index) {
			return true, err
		}
	}
	return t.edition.Load() != edition, nil // what was read may have been wiped meanwhile
}

// current returns nil if there is no table that this build can read.
func (r *Reader) current(now int64) *table {
	if time.Duration(now-r.checked.Load()).Abs() > recheck {
		r.remap(now)
	}
	if t := r.table.Load(); t != nil && t.magic.Load() == tableMagic {
		return t
	}
	return nil
}

func (r *Reader) remap(now int64) {
	r.mapping.Lock()
	defer r.mapping.Unlock()
	defer r.checked.Store(now)
	file := findTable(r.dir)
	if file != nil && r.file != nil && os.SameFile(file, r.file) {
		return
	}
	r.table.Store(nil)
	if r.file = nil; file == nil {
		return
	}
	if t, err := disk.MapWords[table](tablePath(r.dir)); err == nil {
		r.file = file
		r.table.Store(t)
	}
}

func (r *Reader) listOf(tenant uint64, v version) (list, error) {
	r.mu.RLock()
	kept := r.lists[tenant]
	r.mu.RUnlock()
	if kept.version == v {
		return kept.list, nil
	}
	stored, err := os.ReadFile(listPath(r.dir, tenant))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	l := list(stored)
	marked := (v.slots[0]^tenant)&markMask == 0 || (v.slots[1]^tenant)&markMask == 0
	switch {
	case err != nil && !marked: // the purges were those of others in its slots
		l = makeList(0, nil)
	case !l.sound():
		l = makeList(v.latest(), nil)
	}
	r.keep(tenant, keptList{l, v})
	return l, nil
}

func (r *Reader) keep(tenant uint64, kept keptList) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.forget(tenant)
	r.bytes += len(kept.list) + keptOverhead
	for other := range r.lists {
		if r.bytes <= keptBytes {
			break
		}
		r.forget(other)
	}
	r.lists[tenant] = kept
}

func (r *Reader) forget(tenant uint64) {
	if kept, ok := r.lists[tenant]; ok {
		r.bytes -= len(kept.list) + keptOverhead
		delete(r.lists, tenant)
	}
}
