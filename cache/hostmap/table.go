// Package hostmap is the cache's index: a hash table in one mapped file, from hosts, tenants and
// revisions to where their bytes are. It is derived from the store's log, and can always be built again.
//
// One Writer changes the file while any number of Readers, in any process, look into it without
// locks. Keys and values live in immutable cells, appended to a heap; a change is one atomic store
// that points a slot at a new cell. A Writer is not safe for concurrent use; a Reader is.
//
// Every slot and cell carries its own check, so damage gives disk.ErrDamaged or a miss, never another
// key's value, and nothing has to be verified at start-up.
package hostmap

import (
	"encoding/binary"
	"fmt"
	"math/bits"
	"os"
	"sync/atomic"
	"unsafe"

	"github.com/cespare/xxhash/v2"
	"golang.org/x/sys/unix"

	"lintel/cache/store/disk"
)

// FileName is the index's name in its directory.
const FileName = "hostmap"

// The file is a header page, the slots and the heap. Each frame in the header has a sector to itself.
const (
	geometryAt    = 0 * disk.MaxFrameSize
	retiredAt     = 1 * disk.MaxFrameSize // a word: not zero once a new file is taking this one's place
	removalsAt    = retiredAt + 8         // a word: counts removals
	memoAt        = 2 * disk.MaxFrameSize
	checkpointsAt = 3 * disk.MaxFrameSize // two, written in turn
	slotsAt       = 4096
)

var geometryFormat = disk.Format{Magic: "LINTELHM", Version: 1}

// geometry is fixed for the life of a file.
type geometry struct {
	seed  uint64 // random, so that tenants cannot choose hosts that pile up in one place
	slots uint64
	size  uint64 // of the file
}

func (g geometry) heapAt() uint64 { return slotsAt + 8*g.slots }

func (g geometry) frame() []byte {
	return geometryFormat.Seal(appendWords(nil, g.seed, g.slots, g.size))
}

func readGeometry(file *os.File) (geometry, error) {
	body, err := geometryFormat.Read(file, geometryAt, 3*8)
	if err != nil {
		return geometry{}, err
	}
	g := geometry{seed: wordOf(body, 0), slots: wordOf(body, 1), size: wordOf(body, 2)}
	info, err := file.Stat()
	if err != nil {
		return geometry{}, err
	}
	if uint64(info.Size()) != g.size {
		return geometry{}, fmt.Errorf("%s has %d bytes of %d: %w", file.Name(), info.Size(), g.size, disk.ErrDamaged)
	}
	return g, nil
}

// table is one mapping of an index file. Its methods may fault: callers use disk.CatchFault.
type table struct {
	geometry
	data     []byte
	identity os.FileInfo
}

func mapTable(file *os.File, protection int) (*table, error) {
	g, err := readGeometry(file)
	if err != nil {
		return nil, err
	}
	identity, err := file.Stat()
	if err != nil {
		return nil, err
	}
	data, err := unix.Mmap(int(file.Fd()), 0, int(g.size), protection, unix.MAP_SHARED)
	if err != nil {
		return nil, fmt.Errorf("map %s: %w", file.Name(), err)
	}
	return &table{geometry: g, data: data, identity: identity}, nil
}

func (t *table) word(offset uint64) *atomic.Uint64 {
	return (*atomic.Uint64)(unsafe.Pointer(&t.data[offset]))
}

func (t *table) slot(index uint64) *atomic.Uint64 { return t.word(slotsAt + 8*index) }

// shed is only advice, and safe at any time: a page that is touched again comes back.
func (t *table) shed() { _ = unix.Madvise(t.data, unix.MADV_DONTNEED) }

func (t *table) isAt(path string) bool {
	info, err := os.Stat(path)
	return err == nil && os.SameFile(info, t.identity)
}

func (t *table) hash(kind Kind, key []byte) uint64 {
	var digest xxhash.Digest
	digest.ResetWithSeed(t.seed + uint64(kind))
	_, _ = digest.Write(key) // never fails
	return digest.Sum64()
}

// position is where a probe ended: at the key's slot, or at the empty one that it would take.
type position struct {
	index  uint64
	offset uint64 // of the key's cell; 0 if the slot is empty
	value  Value
}

// probe searches linearly. A slot stays with its first key for the life of the file, so a reader
// cannot be overtaken by a key that moves.
func (t *table) probe(hash uint64, kind Kind, key []byte) (position, error) {
	index, _ := bits.Mul64(hash, t.slots)
	for range t.slots {
		s := slot(t.slot(index).Load())
		switch {
		case s == emptySlot:
			return position{index: index}, nil
		case !s.sound():
			return position{}, disk.ErrDamaged
		case s.mayHold(hash):
			c, ok := cellAt(t.data, s.offset())
			if !ok {
				return position{}, disk.ErrDamaged
			}
			if c.kind() == kind && string(c.key()) == string(key) {
				return position{index: index, offset: s.offset(), value: c.value()}, nil
			}
		}
		if index++; index == t.slots {
			index = 0
		}
	}
	return position{}, disk.ErrDamaged // a sound table is never full
}

func (t *table) get(kind Kind, key []byte) (Value, error) {
	at, err := t.probe(t.hash(kind, key), kind, key)
	return at.value, err
}

func appendWords(dst []byte, words ...uint64) []byte {
	for _, word := range words {
		dst = binary.LittleEndian.AppendUint64(dst, word)
	}
	return dst
}

func wordOf(data []byte, n int) uint64 { return binary.LittleEndian.Uint64(data[8*n:]) }
