// Package health is what a node knows about its tenants' origins: which are down, how fast each is,
// and when each was last probed.
//
// It lives in one file of fixed size that every worker maps, so it outlives revisions and workers.
// Everything is safe for concurrent use, by goroutines and by processes. There are no locks: each
// change is one atomic write of one word, and whatever is claimed lapses with time, so a process
// may be killed anywhere. Times are the wall clock's, and one that lies in the future counts as
// long past, so neither a clock that steps nor a damaged file makes anybody wait.
//
// Nothing fails after Open. A record for which the table has no room is kept by its process alone.
package health

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"sync/atomic"
	"time"

	"lintel/cache/store/disk"
)

const (
	// format is "LNTH" and the version of the layout.
	format      = 0x4c4e5448_00000001
	buckets     = 8192
	bucketSlots = 8
	// forgetAfter is how long a slot must have gone unwritten before another record may take it.
	forgetAfter = 2 * time.Hour
)

var errFormat = errors.New("the file has another format")

type layout struct {
	format  atomic.Uint64
	salt    atomic.Uint64 // so that no tenant can choose names that meet another's keys
	_       [6]uint64
	buckets [buckets]bucket
}

type bucket struct {
	keys  [bucketSlots]atomic.Uint64
	slots [bucketSlots]slot
}

type slot struct {
	written atomic.Int64 // milliseconds
	state   atomic.Uint64
	leased  atomic.Int64 // milliseconds
	latency atomic.Int64
}

// Table is the node's table, as one process maps it. It stays mapped until the process ends.
// A nil Table gives records that are shared with nobody.
type Table struct{ shared *layout }

// Open maps the table at path, which it makes if there is none that this build can read.
func Open(path string) (*Table, error) {
	t, err := open(path)
	if errors.Is(err, errFormat) {
		// Whoever has the old file mapped keeps it.
		if err = os.Remove(path); err == nil || errors.Is(err, fs.ErrNotExist) {
			t, err = open(path)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("opening the table of origin health: %w", err)
	}
	return t, nil
}

func open(path string) (*Table, error) {
	shared, err := disk.MapWords[layout](path)
	if err != nil {
		return nil, err
	}
	if shared.format.CompareAndSwap(0, format); shared.format.Load() != format {
		return nil, errors.Join(errFormat, disk.UnmapWords(shared))
	}
	shared.salt.CompareAndSwap(0, rand.Uint64()|1)
	return &Table{shared}, nil
}

// entry is the way to one key's slot. It looks each time, because slots change hands.
type entry struct {
	bucket  *bucket // nil without a table
	key     uint64
	private atomic.Pointer[slot]
}

func (t *Table) locate(e *entry, names ...string) {
	if t == nil {
		return
	}
	text := binary.LittleEndian.AppendUint64(nil, t.shared.salt.Load())
	for _, name := range names {
		text = append(binary.AppendUvarint(text, uint64(len(name))), name...)
	}
	sum := sha256.Sum256(text)
	e.key = binary.LittleEndian.Uint64(sum[:]) | 1
	e.bucket = &t.shared.buckets[binary.LittleEndian.Uint64(sum[8:])%buckets]
}

// find returns nil if nothing has been written. If two processes have each claimed a slot for the key,
// both find the first, and the other is forgotten in time.
func (e *entry) find() *slot {
	if b := e.bucket; b != nil {
		for i := range b.keys {
			if b.keys[i].Load() == e.key {
				return &b.slots[i]
			}
		}
	}
	return e.private.Load()
}

// claim returns the slot, for writing.
func (e *entry) claim(now time.Time) *slot {
	s := e.find()
	if s == nil {
		if !e.takeSlot(now) {
			e.private.CompareAndSwap(nil, &slot{})
		}
		if s = e.find(); s == nil {
			return &slot{} // A step of the clock has given it away already.
		}
	}
	s.written.Store(now.UnixMilli())
	return s
}

// takeSlot sets the key last, so that it never leads to what another tenant left.
func (e *entry) takeSlot(now time.Time) bool {
	if e.bucket == nil {
		return false
	}
	for i := range e.bucket.slots {
		s := &e.bucket.slots[i]
		if old := s.written.Load(); remaining(old, now, forgetAfter) == 0 && s.written.CompareAndSwap(old, now.UnixMilli()) {
			e.bucket.keys[i].Store(0)
			s.state.Store(0)
			s.leased.Store(0)
			s.latency.Store(0)
			e.bucket.keys[i].Store(e.key)
			return true
		}
	}
	return false
}

// maxSkew is how far ahead of now another process's reading of the clock can honestly be.
const maxSkew = 5 * time.Second

// remaining returns what is left at now of a wait that began at a time in milliseconds.
func remaining(began int64, now time.Time, wait time.Duration) time.Duration {
	passed := now.Sub(time.UnixMilli(began))
	if passed < -maxSkew || passed >= wait {
		return 0
	}
	return wait - max(passed, 0)
}
