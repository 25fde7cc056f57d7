package signature

import (
	"net/netip"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/cespare/xxhash/v2"
	"lintel/cache/store/disk"

	"lintel/proxy/witness"
)

// Capacity is how many signatures a Table holds.
const Capacity = 256

// Table has the signatures in force on a node. A nil Table refuses nothing.
type Table struct {
	used atomic.Uint64 // no cell from here on is
	// A cell is free while its subject is 0. Its print covers the subject too, so a reader that meets
	// half of a change refuses nothing wrongly.
	subjects [Capacity]atomic.Uint64
	prints   [Capacity]atomic.Uint64
	until    [Capacity]atomic.Int64
}

// Open maps the table in a node's run directory for the life of the process, and makes it if need be.
func Open(runDir string) (*Table, error) {
	return disk.MapWords[Table](filepath.Join(runDir, "signatures"))
}

// Set replaces the signatures. Those that stay are in force throughout. One caller at a time may use it.
func (t *Table) Set(signatures []Signature) {
	if t == nil {
		return
	}
	wanted := map[uint64]Signature{}
	for _, s := range signatures {
		wanted[printOf(subjectOf(s.Tenant, s.Revision), s.Client, []byte(s.Method), []byte(s.Path))] = s
	}
	var free []int
	used := 0
	for i := range Capacity {
		if s, stays := wanted[t.prints[i].Load()]; stays && t.subjects[i].Load() != 0 {
			t.until[i].Store(s.Until.UnixNano())
			delete(wanted, t.prints[i].Load())
			used = i + 1
		} else {
			t.subjects[i].Store(0)
			free = append(free, i)
		}
	}
	for sum, s := range wanted {
		if len(free) == 0 {
			break
		}
		i := free[0]
		t.until[i].Store(s.Until.UnixNano())
		t.prints[i].Store(sum)
		t.subjects[i].Store(subjectOf(s.Tenant, s.Revision))
		free, used = free[1:], max(used, i+1)
	}
	t.used.Store(uint64(used))
}

// Any reports whether the table has a signature.
func (t *Table) Any() bool { return t != nil && t.used.Load() != 0 }

// Refuses returns for how much longer a request is refused, or 0. The table must have Any. It does not allocate.
func (t *Table) Refuses(tenant string, revision uint64, client netip.Addr, method, path []byte, now time.Time) (left time.Duration) {
	subject := subjectOf(tenant, revision)
	var prints [4]uint64
	for i := range min(t.used.Load(), Capacity) {
		if t.subjects[i].Load() != subject {
			continue
		}
		if prints[0] == 0 {
			prints = printsOf(subject, client, method[:min(len(method), witness.MaxMethod)], path[:min(len(path), witness.MaxPath)])
		}
		for _, sum := range prints {
			if sum == t.prints[i].Load() {
				left = max(left, time.Duration(t.until[i].Load()-now.UnixNano()))
			}
		}
	}
	return left
}

func subjectOf(tenant string, revision uint64) uint64 {
	return (xxhash.Sum64String(tenant) + revision<<1) | 1
}

// printsOf returns the prints of all the patterns that a request matches.
func printsOf(subject uint64, address netip.Addr, method, path []byte) (prints [4]uint64) {
	for i, s := range shapes() {
		client, method, path := clientOf(address), method, path
		if !s.client {
			client = netip.Prefix{}
		}
		if !s.method {
			method = nil
		}
		if !s.path {
			path = nil
		}
		prints[i] = printOf(subject, client, method, path)
	}
	return prints
}

func printOf(subject uint64, client netip.Prefix, method, path []byte) uint64 {
	const odd = 0x9e3779b97f4a7c15
	address := client.Addr().As16()
	sum := subject
	for _, part := range [...]uint64{uint64(client.Bits()), xxhash.Sum64(address[:]), xxhash.Sum64(method), xxhash.Sum64(path)} {
		sum = sum*odd + part
	}
	return sum
}
