// Package shard decides which of a node's workers serve a tenant.
//
// Every worker gets a score from a hash of the tenant's key, keyed by the
// node's id and the worker's index, and the best scores make the shard
// (rendezvous hashing). So a node's processes agree without talking, and two
// tenants that share workers on one node are no likelier to on the next.
//
// A Map is immutable and safe for concurrent use. Nothing here can fail.
package shard

import (
	"crypto/sha256"
	"encoding/binary"
)

// Map places tenants on the workers of one node.
type Map struct {
	salts []uint64 // one for each worker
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
