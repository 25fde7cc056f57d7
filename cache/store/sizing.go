package store

import (
	"encoding/binary"

	"lintel/cache/hostmap"
)

// sizing is what a live revision says of its shard's width, and of its placement. It names the profile instead of copying
// its size, so a change to a profile rewrites none of its users.
type sizing struct {
	size    uint16 // 0 if it sets none
	profile uint64 // the key of the profile that may set one instead, or 0

	placed, elsewhere bool
}

// These bits of a Value's Location lie above the size.
const (
	placedBit    = 1 << 32
	elsewhereBit = 1 << 33
)

// value is the zero Value for a revision that says nothing, which so takes no room in the index.
func (s sizing) value() hostmap.Value {
	if s == (sizing{}) {
		return hostmap.Value{}
	}
	value := hostmap.Value{Tenant: s.profile, Location: 1 + uint64(s.size)}
	if s.placed {
		value.Location |= placedBit
	}
	if s.elsewhere {
		value.Location |= elsewhereBit
	}
	return value
}

func (p *plan) setSizing(name string, s sizing) error {
	key := binary.LittleEndian.AppendUint64(nil, KeyOf(name))
	old, err := p.index.Get(hostmap.Sizing, key)
	if value := s.value(); err == nil && (value.Location != 0 || old.Location != 0) {
		p.bind(hostmap.Sizing, key, old, value)
	}
	return err
}

// ShardSize returns the shard_size of the tenant with this key, or else its profile's, or else 0. It
// reads only the index, and does not allocate.
func (r *Reader) ShardSize(key uint64) int {
	own := r.sizing(key)
	if own.size == 0 && own.profile != 0 {
		return int(r.sizing(own.profile).size)
	}
	return int(own.size)
}

func (r *Reader) sizing(key uint64) sizing {
	var encoded [8]byte
	binary.LittleEndian.PutUint64(encoded[:], key)
	value, ok := r.index.Sizing(encoded[:])
	if !ok {
		return sizing{}
	}
	return sizing{size: uint16(value.Location - 1), profile: value.Tenant, placed: value.Location&placedBit != 0, elsewhere: value.Location&elsewhereBit != 0}
}
