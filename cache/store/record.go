package store

import (
	"encoding/binary"

	"github.com/cespare/xxhash/v2"
)

// Location says where one revision's bytes are: a segment's id (40 bits) and an offset in words (24).
// Locations rise along the log and are never reused. 0 is none. Compaction moves the bytes, and
// leaves the Location as it is.
type Location uint64

const (
	offsetBits     = 24
	maxSegmentSize = 8 << offsetBits
)

func locate(segment segmentID, offset int) Location {
	return Location(segment)<<offsetBits | Location(offset/8)
}

func (l Location) segment() segmentID  { return segmentID(l >> offsetBits) }
func (l Location) offset() int         { return int(l&(1<<offsetBits-1)) * 8 }
func (l Location) plus(n int) Location { return l + Location(n/8) }

// recordKind doubles as the pattern by which the next record is found after damage.
type recordKind uint32

const (
	entryRecord  recordKind = 0xE17E_C0A1 // a tenant's FlatBuffer
	commitRecord recordKind = 0xC037_C0A2
)

// A record is a checksum (8 bytes), its kind (4), the payload's length (4) and the payload, padded
// to whole words. The checksum covers the record's Location too, so a record is sound in one place only.
type record struct {
	kind    recordKind
	payload []byte
}

const recordHeaderSize = 16

func (r record) size() int { return recordHeaderSize + (len(r.payload)+7)&^7 }

func (r record) appendTo(dst []byte, at Location) []byte {
	start := len(dst)
	dst = binary.LittleEndian.AppendUint64(dst, 0)
	dst = binary.LittleEndian.AppendUint32(dst, uint32(r.kind))
	dst = binary.LittleEndian.AppendUint32(dst, uint32(len(r.payload)))
	dst = append(dst, r.payload...)
	dst = append(dst, make([]byte, start+r.size()-len(dst))...)
	binary.LittleEndian.PutUint64(dst[start:], xxhash.Sum64(dst[start+8:])^uint64(at))
	return dst
}

// claimedSize is the size that a record's header gives, or 0 if this is no header.
func claimedSize(header []byte) int {
	if len(header) < recordHeaderSize {
		return 0
	}
	kind, length := recordKind(binary.LittleEndian.Uint32(header[8:])), binary.LittleEndian.Uint32(header[12:])
	if kind != entryRecord && kind != commitRecord || length > maxAppendSize {
		return 0
	}
	return recordHeaderSize + (int(length)+7)&^7
}

// parseRecord checks the record with which data begins.
func parseRecord(data []byte, at Location) (record, bool) {
	size := claimedSize(data)
	if size == 0 || size > len(data) || binary.LittleEndian.Uint64(data) != xxhash.Sum64(data[8:size])^uint64(at) {
		return record{}, false
	}
	end := recordHeaderSize + binary.LittleEndian.Uint32(data[12:])
	return record{kind: recordKind(binary.LittleEndian.Uint32(data[8:])), payload: data[recordHeaderSize:end:end]}, true
}

func parseEntry(data []byte, at Location) ([]byte, error) {
	r, ok := parseRecord(data, at)
	if !ok || r.kind != entryRecord {
		return nil, ErrDamaged
	}
	return r.payload, nil
}
