package shard

import (
	"math"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

// The keys 0 to tenants-1 are a harder case than the hashes used in earnest.
const tenants = 100_000

// checkShare fails if count is over five standard deviations from its binomial mean.
func checkShare(t *testing.T, what string, count int, p float64) {
	t.Helper()
	if mean := tenants * p; math.Abs(float64(count)-mean) > 5*math.Sqrt(mean*(1-p)) {
		t.Errorf("%s: %d tenants, want about %.0f", what, count, mean)
	}
}

func common(a, b []int) (n int) {
	for _, worker := range a {
		if slices.Contains(b, worker) {
			n++
		}
	}
	return n
}

func TestRepeatable(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		node, workers, key := rapid.String().Draw(t, "node"), rapid.IntRange(1, 64).Draw(t, "workers"), rapid.Uint64().Draw(t, "key")
		if a, b := New(node, workers).Of(key), New(node, workers).Of(key); !slices.Equal(a, b) {
			t.Fatalf("%v, then %v", a, b)
		}
	})
}

func TestAShardIsTwoWorkersAndHasAgrees(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		workers, key := rapid.IntRange(1, 64).Draw(t, "workers"), rapid.Uint64().Draw(t, "key")
		m := New("node", workers)
		var members []int
		for worker := range workers {
			if m.Has(key, worker) {
				members = append(members, worker)
			}
		}
		if len(members) != min(2, workers) || !slices.Equal(members, slices.Sorted(slices.Values(m.Of(key)))) {
			t.Fatalf("Has gives %v, and Of %v", members, m.Of(key))
		}
	})
}

func TestEven(t *testing.T) {
	m := New("node", 8)
	counts := map[[2]int]int{}
	for key := range uint64(tenants) {
		counts[[2]int(m.Of(key))]++
	}
	if len(counts) != 8*7 {
		t.Errorf("%d ordered pairs are in use, want all 56", len(counts))
	}
	for _, count := range counts {
		checkShare(t, "one ordered pair", count, 1.0/56)
	}
}

func TestIndependentBetweenNodes(t *testing.T) {
	a, b := New("node-1", 8), New("node-2", 8)
	var overlap [3]int
	for key := range uint64(tenants) {
		overlap[common(a.Of(key), b.Of(key))]++
	}
	checkShare(t, "no worker in common", overlap[0], 15.0/28)
	checkShare(t, "one worker in common", overlap[1], 12.0/28)
	checkShare(t, "the same shard", overlap[2], 1.0/28)
}

func TestLittleMovesWhenAWorkerIsAdded(t *testing.T) {
	before, after := New("node", 8), New("node", 9)
	moved := 0
	for key := range uint64(tenants) {
		kept := common(before.Of(key), after.Of(key))
		if kept == 2 {
			continue
		}
		if kept == 0 || !after.Has(key, 8) {
			t.Fatalf("tenant %d went from %v to %v, want one member replaced by the new worker", key, before.Of(key), after.Of(key))
		}
		moved++
	}
	checkShare(t, "moved", moved, 2.0/9)
}

func TestHasDoesNotAllocate(t *testing.T) {
	m := New("node", 8)
	if n := testing.AllocsPerRun(100, func() { m.Has(42, 3) }); n != 0 {
		t.Errorf("%v allocations", n)
	}
}
