package cidrset

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/cespare/xxhash/v2"
)

// The bytes are a header, the IPv4 tree, the IPv6 tree, and in a map a label for each key. The header has
// the checksum of all that follows it, the magic, the version and the two trees' numbers of keys.
const (
	magicAt, versionAt, count4At, count6At = 8, 12, 16, 20
	headerSize                             = 64 // so that nodes begin where cache lines do

	version = 1
)

// format is that of a set or of a map.
type format struct {
	magic     string
	labelSize int
}

func setFormat() format { return format{"LSET", 0} }
func mapFormat() format { return format{"LMAP", len(Label{})} }

func (f format) size(count4, count6 int) int {
	return headerSize + treeSize(count4, width4) + treeSize(count6, width6) + (count4+count6)*f.labelSize
}

// seal fills in the header.
func (f format) seal(b []byte, count4, count6 int) []byte {
	copy(b[magicAt:], f.magic)
	binary.LittleEndian.PutUint32(b[versionAt:], version)
	binary.LittleEndian.PutUint32(b[count4At:], uint32(count4))
	binary.LittleEndian.PutUint32(b[count6At:], uint32(count6))
	binary.LittleEndian.PutUint64(b, xxhash.Sum64(b[magicAt:]))
	return b
}

func (f format) begins(b []byte) bool {
	return len(b) >= headerSize && string(b[magicAt:versionAt]) == f.magic
}

func (f format) open(b []byte) (v4, v6 tree, labels []byte, err error) {
	if !f.begins(b) {
		return nil, nil, nil, errors.New("the networks lack their header")
	}
	if v := binary.LittleEndian.Uint32(b[versionAt:]); v != version {
		return nil, nil, nil, fmt.Errorf("the networks are in format %d, and this build reads %d", v, version)
	}
	count4, count6 := int(binary.LittleEndian.Uint32(b[count4At:])), int(binary.LittleEndian.Uint32(b[count6At:]))
	if size := f.size(count4, count6); len(b) != size {
		return nil, nil, nil, fmt.Errorf("the networks have %d bytes, and should have %d", len(b), size)
	}
	if binary.LittleEndian.Uint64(b) != xxhash.Sum64(b[magicAt:]) {
		return nil, nil, nil, errors.New("the networks do not match their checksum")
	}
	v4, b = cutTree(b[headerSize:], count4, width4)
	v6, labels = cutTree(b, count6, width6)
	return v4, v6, labels, nil
}
