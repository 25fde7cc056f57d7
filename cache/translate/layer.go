package translate

import (
	"iter"
	"slices"

	flatbuffers "github.com/google/flatbuffers/go"

	"lintel/cache/fb"
	"lintel/cache/tenant"
)

// The slots of the fields that are merged: their places in the schema's tables, counted from 0.
const (
	tenantName, tenantDigest, tenantHosts = 0, 2, 3
	tenantRoutes, tenantTLS, tenantFault  = 5, 6, 7

	tenantShardSize, tenantLimits, tenantClientLimits          = 10, 11, 12
	limitsRate, limitsBurst, limitsConnections, limitsInFlight = 0, 1, 2, 3

	tenantACME = 15

	tenantPlacement = 20

	tenantClientAuth = 13

	groupOrigins, groupProbe                      = 1, 2
	groupLatencyBand, groupAffinity, groupTimeout = 3, 4, 5

	probePath, probeInterval, probeTimeout = 0, 1, 2
	faultKind, faultWhen, faultAfter       = 0, 1, 2
	routeOriginGroup                       = 5
)

// layer is a table of a buffer that was copied whole into a builder. Offsets in a FlatBuffer are
// relative, so a new table can point at any list, string or table of the copy, whatever is in it.
// The zero layer has no fields.
type layer struct {
	table flatbuffers.Table
	start flatbuffers.UOffsetT // of the copy, as the builder counts
}

// embed copies a buffer, which may be empty, and returns its root.
func embed(b *flatbuffers.Builder, flat []byte) layer {
	if len(flat) == 0 {
		return layer{}
	}
	b.Prep(flatbuffers.SizeInt64, len(flat)) // keeps its fields aligned
	start := b.CreateByteVector(flat) - flatbuffers.SizeUOffsetT
	return layer{flatbuffers.Table{Bytes: flat[:len(flat):len(flat)], Pos: flatbuffers.GetUOffsetT(flat)}, start}
}

// find returns where a field is in the layer's buffer, or 0.
func (l layer) find(slot int) flatbuffers.UOffsetT {
	if l.table.Bytes == nil {
		return 0
	}
	field := l.table.Offset(flatbuffers.VOffsetT((flatbuffers.VtableMetadataFields + slot) * flatbuffers.SizeVOffsetT))
	if field == 0 {
		return 0
	}
	return l.table.Pos + flatbuffers.UOffsetT(field)
}

// at is another table of the same buffer.
func (l layer) at(position flatbuffers.UOffsetT) layer {
	l.table.Pos = position
	return l
}

// stack is the layers that have a say in one table, the tenant's on top.
type stack [2]layer

// tenants yields the roots that are there, from the bottom up.
func (s stack) tenants() iter.Seq2[layer, *fb.Tenant] {
	return func(yield func(layer, *fb.Tenant) bool) {
		for _, part := range slices.Backward(s[:]) {
			var t fb.Tenant
			if t.Init(part.table.Bytes, part.table.Pos); part.table.Bytes != nil && !yield(part, &t) {
				return
			}
		}
	}
}

// top returns the uppermost layer that has a field, and where. That is 0 if none has.
func (s stack) top(slot int) (layer, flatbuffers.UOffsetT) {
	if field := s[0].find(slot); field != 0 {
		return s[0], field
	}
	return s[1], s[1].find(slot)
}

// whole returns the offset of a list, a string or a table that replaces those below it.
func (s stack) whole(slot int) flatbuffers.UOffsetT {
	l, field := s.top(slot)
	if field == 0 {
		return absent
	}
	return l.start - l.table.Indirect(field)
}

// inner returns the layers of a table that merges by key.
func (s stack) inner(slot int) (inner stack, present bool) {
	for i, l := range s {
		if field := l.find(slot); field != 0 {
			inner[i], present = l.at(l.table.Indirect(field)), true
		}
	}
	return inner, present
}

func (s stack) text(slot int) []byte {
	if l, field := s.top(slot); field != 0 {
		return l.table.ByteVector(field)
	}
	return nil
}

func (s stack) duration(slot int) *tenant.Duration {
	if l, field := s.top(slot); field != 0 {
		return new(tenant.Duration(l.table.GetInt64(field)))
	}
	return nil
}

func (s stack) uint16(slot int) uint16 {
	if l, field := s.top(slot); field != 0 {
		return l.table.GetUint16(field)
	}
	return 0
}

func (s stack) uint32(slot int) uint32 {
	if l, field := s.top(slot); field != 0 {
		return l.table.GetUint32(field)
	}
	return 0
}

// byte reads an enum or a bool whose default is 0.
func (s stack) byte(slot int) byte {
	if l, field := s.top(slot); field != 0 {
		return l.table.GetByte(field)
	}
	return 0
}
