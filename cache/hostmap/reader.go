package hostmap

import (
	"bytes"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"lintel/cache/store/disk"
)

// watchInterval bounds how long a Reader stays with a file that somebody deleted. No writer can
// reach such a file to retire it.
const watchInterval = 250 * time.Millisecond

// maxLeftBehind is how many replaced files a Reader may leave mapped before it has the garbage
// collected, which in a process that allocates little could otherwise take minutes.
const maxLeftBehind = 4

// Reader looks keys up in a directory's current index, and follows it from file to file.
type Reader struct {
	path    string
	current atomic.Pointer[table] // nil once closed
	moving  sync.Mutex            // held to change current
	left    atomic.Int32          // files, since the watcher last had the garbage collected
	damaged atomic.Bool           // since MetDamage was last asked
	closed  chan struct{}
}

// OpenReader maps the index in dir.
func OpenReader(dir string) (*Reader, error) {
	r := &Reader{path: filepath.Join(dir, FileName), closed: make(chan struct{})}
	t, err := mapForReading(r.path)
	if err != nil {
		return nil, err
	}
	r.current.Store(t)
	go r.watch()
	return r, nil
}

// mapForReading leaves unmapping to the garbage collector, which knows when the last lookup has
// left. Counting references would have every request write to one cache line.
func mapForReading(path string) (*table, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	t, err := mapTable(file, unix.PROT_READ)
	if err != nil {
		return nil, err
	}
	runtime.AddCleanup(t, func(data []byte) { _ = unix.Munmap(data) }, t.data)
	return t, nil
}

// Host resolves a normalised host: exactly, or else by a wildcard for its first label. Damage on
// the way is a miss, and never a reason to fall back to what may be another tenant's wildcard.
func (r *Reader) Host(host []byte) (Value, bool) { return r.find(Exact, host) }

// Tenant finds a tenant's live revision.
func (r *Reader) Tenant(name []byte) (Value, bool) { return r.find(Tenant, name) }

// Sizing finds what a tenant says of its shard's width.
func (r *Reader) Sizing(key []byte) (Value, bool) { return r.find(Sizing, key) }

// MetDamage reports whether a lookup has missed for damage since the last call.
func (r *Reader) MetDamage() bool { return r.damaged.Swap(false) }

func (r *Reader) find(kind Kind, key []byte) (Value, bool) {
	t := r.current.Load()
	if t == nil {
		return Value{}, false
	}
	value, retired, err := t.find(kind, key)
	if retired || err != nil {
		if t = r.follow(); t == nil {
			return Value{}, false
		}
		if value, _, err = t.find(kind, key); err != nil {
			r.damaged.Store(true)
		}
	}
	runtime.KeepAlive(t)
	return value, err == nil && value.Location != 0
}

func (t *table) find(kind Kind, key []byte) (value Value, retired bool, err error) {
	defer disk.CatchFault(debug.SetPanicOnFault(true), &err)
	retired = t.word(retiredAt).Load() != 0
	value, err = t.resolve(kind, key)
	return value, retired, err
}

func (t *table) resolve(kind Kind, key []byte) (value Value, err error) {
	for {
		removals := t.word(removalsAt).Load()
		value, err = t.get(kind, key)
		if err != nil || value.Location != 0 || kind != Exact {
			return value, err
		}
		dot := bytes.IndexByte(key, '.')
		if dot <= 0 {
			return Value{}, nil
		}
		value, err = t.get(Wildcard, key[dot+1:])
		// Between the two probes the host may have been added, and its wildcard removed.
		if err != nil || value.Location != 0 || t.word(removalsAt).Load() == removals {
			return value, err
		}
	}
}

// follow moves to the file that is now at the path. If that cannot be read, the old one serves on.
func (r *Reader) follow() *table {
	r.moving.Lock()
	defer r.moving.Unlock()
	t := r.current.Load()
	if t == nil || t.isAt(r.path) {
		return t
	}
	next, err := mapForReading(r.path)
	if err != nil {
		return t
	}
	r.current.Store(next)
	t.shed()
	r.left.Add(1)
	return next
}

func (r *Reader) watch() {
	ticker := time.NewTicker(watchInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			r.follow()
			if r.left.Load() >= maxLeftBehind {
				r.left.Store(0)
				runtime.GC()
			}
		case <-r.closed:
			return
		}
	}
}

// Close makes later lookups miss. Those under way finish.
func (r *Reader) Close() {
	r.moving.Lock()
	defer r.moving.Unlock()
	if r.current.Swap(nil) != nil {
		close(r.closed)
	}
}
