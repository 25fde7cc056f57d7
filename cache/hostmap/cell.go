package hostmap

import (
	"bytes"
	"encoding/binary"

	"github.com/cespare/xxhash/v2"
)

// Kind says what a key names. The numbers are part of the file formats, the log's too.
type Kind uint8

// The kinds of key.
const (
	Exact    Kind = 1 // a host
	Wildcard Kind = 2 // what follows "*." in a host
	Tenant   Kind = 3 // a tenant's name, for its live revision
	Revision Kind = 4 // one stored revision, live or not
	Earlier  Kind = 5 // a tenant's name, for the revisions that were live before
	Sizing   Kind = 6 // a tenant's key, for what it says of its shard's width
)

// HostKey returns the key for one of a tenant's hosts.
func HostKey(host []byte) (Kind, []byte) {
	if parent, ok := bytes.CutPrefix(host, []byte("*.")); ok {
		return Wildcard, parent
	}
	return Exact, host
}

// Value says whose bytes a key leads to, and where they are. Location 0 means that the key is absent.
type Value struct {
	Tenant   uint64
	Location uint64
}

// Binding gives a key, of less than 64 KiB, a value. The zero Value removes the key.
type Binding struct {
	Kind  Kind
	Key   []byte
	Value Value
}

// Room is an amount of space in an index.
type Room struct{ cells, bytes uint64 }

// Add counts the space that a binding takes.
func (r *Room) Add(b Binding) {
	r.cells++
	r.bytes += cellSize(len(b.Key))
}

func roomFor(bindings []Binding) (room Room) {
	for _, b := range bindings {
		room.Add(b)
	}
	return room
}

// A slot is a cell's offset in words (32 bits), some of its key's hash (24) and a parity byte.
// The parity is such that a page of zeros is damage, and does not read as empty slots.
type slot uint64

const (
	slotParity       = 0xA5
	emptySlot   slot = slotParity
	tagMask          = 0xFFFFFF00
	maxFileSize      = 8 << 32
)

func newSlot(hash, offset uint64) slot {
	s := slot(offset/8<<32 | hash&tagMask)
	return s | slot(s.parity()^slotParity)
}

func (s slot) parity() byte {
	s ^= s >> 32
	s ^= s >> 16
	return byte(s ^ s>>8)
}

func (s slot) sound() bool              { return s.parity() == slotParity }
func (s slot) mayHold(hash uint64) bool { return (uint64(s)^hash)&tagMask == 0 }
func (s slot) offset() uint64           { return uint64(s) >> 32 * 8 }

// A cell is a checksum (8 bytes), a Value (16), the key's length (2), its Kind (1) and the key,
// padded to whole words. The checksum covers the cell's offset too.
type cell []byte

const (
	keyLengthAt = 24
	kindAt      = 26
	keyAt       = 27
)

func cellSize(keyLength int) uint64 { return uint64(keyAt+keyLength+7) &^ 7 }

// encodeCell reuses buffer to make the cell that b has at offset.
func encodeCell(buffer []byte, b Binding, offset uint64) cell {
	c := appendWords(buffer[:0], 0, b.Value.Tenant, b.Value.Location)
	c = binary.LittleEndian.AppendUint16(c, uint16(len(b.Key)))
	c = append(append(c, byte(b.Kind)), b.Key...)
	binary.LittleEndian.PutUint64(c, xxhash.Sum64(c[8:])^offset)
	return c
}

func cellAt(data []byte, offset uint64) (cell, bool) {
	if offset+keyAt > uint64(len(data)) {
		return nil, false
	}
	c := data[offset:]
	end := keyAt + int(binary.LittleEndian.Uint16(c[keyLengthAt:]))
	if end > len(c) || wordOf(c, 0) != xxhash.Sum64(c[8:end])^offset {
		return nil, false
	}
	return c[:end], true
}

func (c cell) kind() Kind   { return Kind(c[kindAt]) }
func (c cell) key() []byte  { return c[keyAt:] }
func (c cell) value() Value { return Value{Tenant: wordOf(c, 1), Location: wordOf(c, 2)} }
