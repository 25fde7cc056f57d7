package store

import (
	"bytes"
	"encoding/binary"
	"fmt"

	"lintel/cache/hostmap"
)

// MaxMarkSize bounds the mark of a Commit.
const MaxMarkSize = 256

// state is what the store knows beside the index. Commit records, checkpoints and memos all carry it.
type state struct {
	end     Location // of the log, when this was written
	sealed  bool     // end's segment takes no more records
	tenants int
	mark    []byte
	floor   Location // where the log ended at the last Renew
	waste   int      // roughly, the bytes superseded since the last compaction
}

const (
	stateHeaderSize   = 35 // end (8 bytes), tenants (8), the mark's length (2), sealed (1), floor (8), waste (8)
	bindingHeaderSize = 19 // value (16 bytes), kind (1), the key's length (2)
)

func (s state) encode() []byte {
	data := binary.LittleEndian.AppendUint64(nil, uint64(s.end))
	data = binary.LittleEndian.AppendUint64(data, uint64(s.tenants))
	data = binary.LittleEndian.AppendUint16(data, uint16(len(s.mark)))
	var sealed byte
	if s.sealed {
		sealed = 1
	}
	data = binary.LittleEndian.AppendUint64(append(data, sealed), uint64(s.floor))
	data = binary.LittleEndian.AppendUint64(data, uint64(s.waste))
	return append(data, s.mark...)
}

func decodeState(data []byte) (s state, rest []byte, err error) {
	if len(data) < stateHeaderSize {
		return state{}, nil, fmt.Errorf("state is %w", ErrDamaged)
	}
	end := stateHeaderSize + int(binary.LittleEndian.Uint16(data[16:]))
	if end > len(data) {
		return state{}, nil, fmt.Errorf("mark is %w", ErrDamaged)
	}
	s = state{end: Location(binary.LittleEndian.Uint64(data)), tenants: int(binary.LittleEndian.Uint64(data[8:]))}
	s.sealed = data[18] != 0
	s.floor, s.waste = Location(binary.LittleEndian.Uint64(data[19:])), int(binary.LittleEndian.Uint64(data[27:]))
	if end > stateHeaderSize {
		s.mark = bytes.Clone(data[stateHeaderSize:end])
	}
	return s, data[end:], nil
}

// A commit record is the state and then the bindings that its swaps came to. They depend on nothing
// else, so they can be applied twice, and a tenant keeps its hosts even if its entry is damaged.
func encodeCommit(s state, bindings []hostmap.Binding) record {
	data := s.encode()
	for _, b := range bindings {
		data = binary.LittleEndian.AppendUint64(data, b.Value.Tenant)
		data = binary.LittleEndian.AppendUint64(data, b.Value.Location)
		data = binary.LittleEndian.AppendUint16(append(data, byte(b.Kind)), uint16(len(b.Key)))
		data = append(data, b.Key...)
	}
	return record{kind: commitRecord, payload: data}
}

// advance moves s past a record, and appends to bindings what the record does to the index.
func (s *state) advance(r record, at Location, bindings []hostmap.Binding) ([]hostmap.Binding, error) {
	s.end, s.sealed = at.plus(r.size()), false
	if r.kind == entryRecord {
		entry, err := summarize(r.payload)
		return append(bindings, entry.binding(at)), err
	}
	committed, bindings, err := decodeCommit(r.payload, bindings)
	s.tenants, s.mark, s.floor, s.waste = committed.tenants, committed.mark, committed.floor, committed.waste
	return bindings, err
}

// decodeCommit appends a commit's bindings, whose keys point into payload.
func decodeCommit(payload []byte, bindings []hostmap.Binding) (state, []hostmap.Binding, error) {
	committed, data, err := decodeState(payload)
	if err != nil {
		return state{}, nil, err
	}
	for len(data) >= bindingHeaderSize {
		end := bindingHeaderSize + int(binary.LittleEndian.Uint16(data[17:]))
		if end > len(data) {
			break
		}
		value := hostmap.Value{Tenant: binary.LittleEndian.Uint64(data), Location: binary.LittleEndian.Uint64(data[8:])}
		bindings = append(bindings, hostmap.Binding{Kind: hostmap.Kind(data[16]), Key: data[bindingHeaderSize:end], Value: value})
		data = data[end:]
	}
	if len(data) > 0 {
		return state{}, nil, fmt.Errorf("commit record is %w", ErrDamaged)
	}
	return committed, bindings, nil
}
