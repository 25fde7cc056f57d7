package shard

import (
	"testing"
	"time"
)

func TestAStrandedTenantIsListedUntilItIsClearedOrItsMarkLapses(t *testing.T) {
	const a, b, c = 1 << 32, 2 << 32, 3 << 32 // of one row
	var s Stranded
	now := time.Unix(1_800_000_000, 0)
	s.Mark(a, now)
	s.Mark(b, now)
	if !s.Has(a, now) || !s.Has(b, now) || s.Has(c, now) {
		t.Error("it does not list exactly those that were marked")
	}
	if s.Clear(a); s.Has(a, now) || !s.Has(b, now) {
		t.Error("it did not clear exactly one")
	}
	if s.Has(b, now.Add((strandedFor+1)*time.Second)) || s.Has(b, now.Add(-time.Hour)) {
		t.Error("a mark holds outside its time")
	}
}
