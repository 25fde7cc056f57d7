package store

import (
	"bytes"
	"fmt"
	"os"
	"runtime/debug"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"

	"lintel/cache/hostmap"
	"lintel/cache/store/disk"
)

// minMappedSize is the size from which an entry is mapped, and so shared between processes. A
// smaller one is copied: a mapping would take more pages, and keep a compacted file's space in use.
const minMappedSize = 64 << 10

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
	kept  *keptFile // only in a Burst
}

// keptFile is the segment that was read last.
type keptFile struct {
	id segmentID
	segment
}

func (k *keptFile) close() {
	if k.File != nil {
		k.segment.close()
	}
	*k = keptFile{}
}

// Burst calls read with a Reader for one goroutine, which keeps a file open from one entry to the
// next. It is for many entries that were all written before the call.
func (r *Reader) Burst(read func(*Reader)) {
	burst := &Reader{dir: r.dir, index: r.index, kept: new(keptFile)}
	defer burst.kept.close()
	read(burst)
}

// OpenReader opens the cache in dir for reading.
func OpenReader(dir string) (*Reader, error) {
	index, err := hostmap.OpenReader(dir)
	if err != nil {
		return nil, fmt.Errorf("read cache: %w", err)
	}
	return &Reader{dir: dir, index: index}, nil
}

// Lookup finds the revision that serves a normalised host. An exact host beats a wildcard, which
// covers one label. It makes no allocation and no system call, except to move to a new index.
func (r *Reader) Lookup(host []byte) (Ref, bool) {
	value, ok := r.index.Host(host)
	return Ref{Key: value.Tenant, Location: Location(value.Location)}, ok
}

// Find finds a tenant's live revision. It costs as little as Lookup.
func (r *Reader) Find(name string) (Ref, bool) {
	value, ok := r.index.Tenant(unsafe.Slice(unsafe.StringData(name), len(name))) // which only reads it
	return Ref{Key: value.Tenant, Location: Location(value.Location)}, ok
}

// Open checks and pins the entry at l, live or not. It gives ErrDamaged if there is no sound one.
func (r *Reader) Open(l Location) (*Entry, error) {
	entry, err := r.open(l)
	if isLoss(err) {
		err = ErrDamaged
	}
	if err != nil {
		return nil, &EntryError{l, err}
	}
	return entry, nil
}

// open reads from whichever file has the segment's name now. Compaction replaces that file in one
// step, with one that has every kept entry, so there is no moment at which a reader misses.
func (r *Reader) open(l Location) (*Entry, error) {
	file := r.kept
	if file == nil {
		file = new(keptFile)
		defer file.close()
	}
	if file.File == nil || file.id != l.segment() {
		file.close()
		opened, err := openSegment(r.dir, l.segment())
		if err != nil {
			return nil, err
		}
		*file = keptFile{l.segment(), opened}
	}
	place, head, err := file.find(l, firstRead)
	if err != nil {
		return nil, err
	}
	size := claimedSize(head)
	if size < minMappedSize {
		flat, err := file.finish(l, place, head)
		return &Entry{flat: bytes.Clone(flat)}, err
	}
	skip := place % os.Getpagesize()
	mapping, err := unix.Mmap(int(file.Fd()), int64(place-skip), skip+size, unix.PROT_READ, unix.MAP_SHARED)
	if err != nil {
		return nil, err
	}
	entry := &Entry{mapping: mapping}
	if entry.flat, err = mappedEntry(mapping[skip:], l); err != nil {
		entry.Release()
	}
	return entry, err
}

func mappedEntry(data []byte, l Location) (flat []byte, err error) {
	defer disk.CatchFault(debug.SetPanicOnFault(true), &err)
	return parseEntry(data, l)
}

// MetDamage reports whether a lookup has missed, since the last call, because the hostmap is damaged.
func (r *Reader) MetDamage() bool { return r.index.MetDamage() }

// Close makes later lookups miss. Entries stay valid until they are released.
func (r *Reader) Close() error {
	r.index.Close()
	return nil
}

// Entry is one revision's bytes, pinned in memory.
type Entry struct {
	mapping []byte // nil if flat is a copy
	flat    []byte
	release sync.Once
}

// Bytes returns the FlatBuffer, which is read-only and valid until Release. Reading it may fault if
// the file has been truncated since Open: disk.CatchFault guards against that.
func (e *Entry) Bytes() []byte { return e.flat }

// Release unpins the entry. Calling it again does nothing.
func (e *Entry) Release() {
	if e.mapping != nil {
		e.release.Do(func() { _ = unix.Munmap(e.mapping) }) // fails only for what is not a mapping
	}
}
