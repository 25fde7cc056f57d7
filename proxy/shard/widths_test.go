package shard

import (
	"path/filepath"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestEveryWidthIsAPrefixOfOneRanking(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		workers, key := rapid.IntRange(1, 64).Draw(t, "workers"), rapid.Uint64().Draw(t, "key")
		size := rapid.IntRange(1, 70).Draw(t, "size")
		m := New("node", workers).Sized(everyone(size))
		ranking, shard := m.AppendRanking(nil, key, workers), m.Append([]int{-1}, key)[1:]
		if !slices.Equal(shard, ranking[:min(size, workers)]) {
			t.Fatalf("%v does not begin %v", shard, ranking)
		}
		for worker := range workers {
			if !slices.Contains(ranking, worker) || m.Has(key, worker) != slices.Contains(shard, worker) {
				t.Fatalf("worker %d: the ranking is %v, the shard %v, and Has says %v", worker, ranking, shard, m.Has(key, worker))
			}
		}
	})
}

func TestWidthsReachEveryProcess(t *testing.T) {
	path := filepath.Join(t.TempDir(), "widths")
	open := func() *Widths {
		w, err := OpenWidths(path)
		if err != nil {
			t.Fatal(err)
		}
		return w
	}
	m := New("node", 16).Widened(open())
	for round, widened := range []int{MaxWidened, 3, 0, 7} {
		widths := map[uint64]int{}
		for i := range widened {
			widths[mix(uint64(i+round+1))] = 3 + i%14
		}
		before := m.Generation()
		open().Set(widths) // each by a new master
		after := m.Generation()
		if open().Set(widths); before == after || m.Generation() != after {
			t.Errorf("generation %d, then %d for a change, and %d for none", before, after, m.Generation())
		}
		for i := range uint64(100) {
			if key := mix(i); len(m.Of(key)) != max(DefaultSize, widths[key]) {
				t.Fatalf("round %d: tenant %d has %v, want %d workers", round, i, m.Of(key), widths[key])
			}
		}
	}
	room := make([]int, 0, 16)
	if n := testing.AllocsPerRun(100, func() { m.Append(room, mix(9)) }); n != 0 {
		t.Errorf("%v allocations", n)
	}
}
