package store

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime/debug"
	"sync"

	"golang.org/x/sys/unix"

	"lintel/cache/hostmap"
	"lintel/cache/store/disk"
)

// Ref names a tenant's live revision. Key is KeyOf its name; only Location is unique.
type Ref struct {
	Key      uint64
	Location Location
}

// Reader reads a cache that a Store, usually in another process, has opened before. It needs no
// living Store.
type Reader struct {
	dir   string
	index *hostmap.Reader

	mu       sync.Mutex
	mappings map[segmentID]*mapping
}

// mapping is a segment that is mapped for as long as any Entry is in it.
type mapping struct {
	id      segmentID
	data    []byte
	entries int
}

// OpenReader opens the cache in dir for reading.
func OpenReader(dir string) (*Reader, error) {
	index, err := hostmap.OpenReader(dir)
	if err != nil {
		return nil, fmt.Errorf("read cache: %w", err)
	}
	return &Reader{dir: dir, index: index, mappings: map[segmentID]*mapping{}}, nil
}

// Lookup finds the revision that serves a normalised host. An exact host beats a wildcard, which
// covers one label. It makes no allocation and no system call, except to move to a new index.
func (r *Reader) Lookup(host []byte) (Ref, bool) {
	value, ok := r.index.Host(host)
	return Ref{Key: value.Tenant, Location: Location(value.Location)}, ok
}

// Find finds a tenant's live revision.
func (r *Reader) Find(name string) (Ref, bool) {
	value, ok := r.index.Tenant([]byte(name))
	return Ref{Key: value.Tenant, Location: Location(value.Location)}, ok
}

// Open checks and pins the entry at l, live or not. It gives ErrDamaged if there is no sound one.
func (r *Reader) Open(l Location) (*Entry, error) {
	m, err := r.pin(l.segment())
	if err != nil {
		return nil, fmt.Errorf("cache entry %#x: %w", uint64(l), err)
	}
	flat, err := m.entryAt(l)
	if err != nil {
		r.unpin(m)
		return nil, fmt.Errorf("cache entry %#x: %w", uint64(l), err)
	}
	return &Entry{reader: r, mapping: m, flat: flat}, nil
}

// Close makes later lookups miss. Entries stay valid until they are released.
func (r *Reader) Close() error {
	r.index.Close()
	return nil
}

func (r *Reader) pin(id segmentID) (*mapping, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	m := r.mappings[id]
	if m == nil {
		data, err := mapSegment(id.path(r.dir))
		if err != nil {
			return nil, err
		}
		m = &mapping{id: id, data: data}
		r.mappings[id] = m
	}
	m.entries++
	return m, nil
}

func (r *Reader) unpin(m *mapping) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if m.entries--; m.entries == 0 {
		delete(r.mappings, m.id)
		_ = unix.Munmap(m.data) // fails only for what is not a mapping
	}
}

// mapSegment maps as much as a segment can ever hold, so that it can grow under the mapping.
func mapSegment(path string) ([]byte, error) {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if _, err := segmentFormat.Read(file, 0, 0); errors.Is(err, ErrNewerFormat) {
		return nil, err
	}
	return unix.Mmap(int(file.Fd()), 0, maxSegmentSize, unix.PROT_READ, unix.MAP_SHARED)
}

func (m *mapping) entryAt(l Location) (flat []byte, err error) {
	defer disk.CatchFault(debug.SetPanicOnFault(true), &err)
	r, ok := parseRecord(m.data[l.offset():], l)
	if !ok || r.kind != entryRecord {
		return nil, ErrDamaged
	}
	return r.payload, nil
}

// Entry is one revision's bytes, pinned in memory.
type Entry struct {
	reader  *Reader
	mapping *mapping
	flat    []byte
	release sync.Once
}

// Bytes returns the FlatBuffer, which is read-only and valid until Release. Reading it faults if
// the file has been truncated since Open: disk.CatchFault guards against that.
func (e *Entry) Bytes() []byte { return e.flat }

// Release unpins the entry. Calling it again does nothing.
func (e *Entry) Release() { e.release.Do(func() { e.reader.unpin(e.mapping) }) }
