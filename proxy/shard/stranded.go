package shard

import (
	"sync/atomic"
	"time"

	"lintel/cache/store/disk"
)

const (
	// strandedFor is how many seconds a mark lasts, so that a dead worker's lapses.
	strandedFor  = 5
	strandedRows = 1024
	strandedWays = 4

	expiryMask = 1<<32 - 1
)

// Stranded lists the tenants that this node cannot serve in full, because no runner starts for them.
// It is a file that workers write and the ingress reads, with no lock. A nil Stranded lists nobody.
type Stranded struct {
	// A cell is 0, or a tenant's key with the second at which its mark lapses in place of the low half.
	rows [strandedRows][strandedWays]atomic.Uint64
}

// OpenStranded maps the file at path for the life of the process, and makes it if need be.
func OpenStranded(path string) (*Stranded, error) { return disk.MapWords[Stranded](path) }

// Mark lists a tenant for a few seconds. One that loses a race for a cell is listed by its next Mark.
func (s *Stranded) Mark(key uint64, now time.Time) {
	row := s.row(key)
	for i := range row {
		if cell := row[i].Load(); cell&^expiryMask == key&^expiryMask || !current(cell, now) {
			row[i].Store(key&^expiryMask | uint64(uint32(now.Unix()+strandedFor)))
			return
		}
	}
}

// Clear takes a tenant off the list.
func (s *Stranded) Clear(key uint64) {
	row := s.row(key)
	for i := range row {
		if cell := row[i].Load(); cell&^expiryMask == key&^expiryMask {
			row[i].CompareAndSwap(cell, 0)
		}
	}
}

// Has reports whether a tenant is listed.
func (s *Stranded) Has(key uint64, now time.Time) bool {
	row := s.row(key)
	for i := range row {
		if cell := row[i].Load(); cell&^expiryMask == key&^expiryMask && current(cell, now) {
			return true
		}
	}
	return false
}

func (s *Stranded) row(key uint64) []atomic.Uint64 {
	if s == nil {
		return nil
	}
	return s.rows[key%strandedRows][:]
}

// current is false for a mark from the future too, which a clock that is set back would leave.
func current(cell uint64, now time.Time) bool {
	return uint32(cell)-uint32(now.Unix()) <= 2*strandedFor
}
