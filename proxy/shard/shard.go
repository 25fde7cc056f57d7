// Package shard decides which of a node's workers serve a tenant.
//
// Every worker gets a score from a hash of the tenant's key, keyed by the
// node's id and the worker's index, and the best scores make the shard
// (rendezvous hashing). So a node's processes agree without talking, and two
// tenants that share workers on one node are no likelier to on the next.
//
// Overrides takes suspects out of their shards, and gives each to a quarantine worker.
//
// A Map is safe for concurrent use, and cannot fail.
package shard

import (
	"crypto/sha256"
	"encoding/binary"
)

// Map places tenants on the workers of one node.
type Map struct {
	salts     []uint64 // one for each worker
	overrides *Overrides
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

// Of returns the tenant's shard, best first: two workers, or the only one.
func (m Map) Of(key uint64) []int {
	first, second := m.Pair(key)
	if first == second {
		return []int{first}
	}
	return []int{first, second}
}

// Has reports whether worker is in the tenant's shard. It does not allocate.
func (m Map) Has(key uint64, worker int) bool {
	first, second := m.Pair(key)
	return worker == first || worker == second
}

// Pair is Of without the allocation. A node's only worker is returned twice.
func (m Map) Pair(key uint64) (first, second int) {
	if seat, moved := m.overrides.Seat(key); moved {
		return len(m.salts) + seat, len(m.salts) + seat
	}
	var best, nextBest uint64
	for worker, salt := range m.salts {
		switch score := mix(key ^ salt); {
		case score >= best:
			second, nextBest = first, best
			first, best = worker, score
		case score >= nextBest:
			second, nextBest = worker, score
		}
	}
	return first, second
}

// mix is the SplitMix64 finaliser. It is a bijection, so scores never tie.
func mix(x uint64) uint64 {
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}
