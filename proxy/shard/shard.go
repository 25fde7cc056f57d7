// Package shard decides which of a node's workers serve a tenant.
//
// Every worker gets a score from a hash of the tenant's key, keyed by the
// node's id and the worker's index, and the best scores make the shard
// (rendezvous hashing). So a node's processes agree without talking, and two
// tenants that share workers on one node are no likelier to on the next.
//
// A shard is the first two workers of that ranking, or as many as the tenant's document asks for, or
// as many as Widths gives a busy tenant. So a wider shard contains the narrower one.
//
// Overrides takes suspects out of their shards, and gives each to a quarantine worker.
//
// A Widener decides those widths, and OddsOf says how often shards overlap.
//
// A Map is safe for concurrent use, and cannot fail.
package shard

import (
	"crypto/sha256"
	"encoding/binary"
	"slices"
	"sort"
)

// DefaultSize is the width of a shard that is neither fixed nor widened.
const DefaultSize = 2

// Sizes knows the widths that documents fix.
type Sizes interface {
	// ShardSize returns 0 for a tenant whose width is automatic.
	ShardSize(key uint64) int
}

// Map places tenants on the workers of one node.
type Map struct {
	salts     []uint64 // one for each worker
	overrides *Overrides
	widths    *Widths
	sizes     Sizes // nil if no width is fixed
}

// New returns the map of a node that has at least one worker.
func New(nodeID string, workers int) Map {
	salts := make([]uint64, workers)
	for worker := range salts {
		sum := sha256.Sum256(binary.BigEndian.AppendUint32([]byte(nodeID), uint32(worker)))
		salts[worker] = binary.BigEndian.Uint64(sum[:])
	}
	return Map{salts: salts}
}

// With returns the map in which overrides come first.
func (m Map) With(overrides *Overrides) Map {
	m.overrides = overrides
	return m
}

// Widened returns the map in which busy tenants have their widths.
func (m Map) Widened(widths *Widths) Map {
	m.widths = widths
	return m
}

// Sized returns the map in which documents fix widths.
func (m Map) Sized(sizes Sizes) Map {
	m.sizes = sizes
	return m
}

// Generation changes whenever any shard does, and sometimes when none has.
func (m Map) Generation() uint64 { return m.overrides.generation() + m.widths.generation() }

// Quarantining reports whether some tenant is in quarantine.
func (m Map) Quarantining() bool { return m.overrides.Any() }

// Quarantines reports whether this one is.
func (m Map) Quarantines(key uint64) bool {
	_, moved := m.overrides.Seat(key)
	return moved
}

// Bars reports whether a worker must not serve a tenant, even if it is handed the tenant's request.
// Suspects are kept to their quarantine worker, and everyone else out of it.
func (m Map) Bars(key uint64, worker int) bool {
	if seat, moved := m.overrides.Seat(key); moved {
		return worker != len(m.salts)+seat
	}
	return m.overrides != nil && worker >= len(m.salts)
}

// Fixed reports whether the tenant's document, or its profile, sets its width.
func (m Map) Fixed(key uint64) bool { return m.sizes != nil && m.sizes.ShardSize(key) > 0 }

// Width is how many workers the tenant has while it is not in quarantine.
func (m Map) Width(key uint64) int {
	if m.sizes != nil {
		if size := m.sizes.ShardSize(key); size > 0 {
			return min(size, len(m.salts))
		}
	}
	return min(max(DefaultSize, m.widths.of(key)), len(m.salts))
}

// Append appends the tenant's shard as it is now, best first, or else its quarantine worker. It does
// not allocate if workers has room.
func (m Map) Append(workers []int, key uint64) []int {
	if seat, moved := m.overrides.Seat(key); moved {
		return append(workers, len(m.salts)+seat)
	}
	return m.AppendRanking(workers, key, m.Width(key))
}

// AppendRanking appends the first width workers of the tenant's ranking. width is at least 1.
func (m Map) AppendRanking(workers []int, key uint64, width int) []int {
	start := len(workers)
	var worst uint64 // of those chosen so far
	for worker := range m.salts {
		score := m.score(key, worker)
		if len(workers)-start == width {
			if score < worst {
				continue
			}
			workers = workers[:len(workers)-1]
		}
		chosen := workers[start:]
		rank := sort.Search(len(chosen), func(i int) bool { return m.score(key, chosen[i]) < score })
		workers = slices.Insert(workers, start+rank, worker)
		worst = m.score(key, workers[len(workers)-1])
	}
	return workers
}

// Has reports whether Append would give worker. It does not allocate.
func (m Map) Has(key uint64, worker int) bool {
	if seat, moved := m.overrides.Seat(key); moved {
		return worker == len(m.salts)+seat
	}
	if worker >= len(m.salts) {
		return false
	}
	rank, own := 0, m.score(key, worker)
	for other := range m.salts {
		if m.score(key, other) > own {
			rank++
		}
	}
	return rank < m.Width(key)
}

func (m Map) score(key uint64, worker int) uint64 { return mix(key ^ m.salts[worker]) }

// Of is Append for those who can afford an allocation.
func (m Map) Of(key uint64) []int { return m.Append(nil, key) }

// mix is the SplitMix64 finaliser. It is a bijection, so scores never tie.
func mix(x uint64) uint64 {
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}
