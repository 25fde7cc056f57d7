package shard

import (
	"path/filepath"
	"testing"
)

func TestOverridesMoveOnlySuspectsForEveryProcess(t *testing.T) {
	path := filepath.Join(t.TempDir(), "overrides")
	open := func() *Overrides {
		o, err := OpenOverrides(path)
		if err != nil {
			t.Fatal(err)
		}
		return o
	}
	const workers = 4
	writer, plain := open(), New("node", workers)
	m := plain.With(open())
	for _, suspects := range []int{4096, 3, 0, 100} {
		seats := map[uint64]int{}
		for i := range suspects {
			seats[mix(uint64(i))] = (i + suspects) % QuarantineSeats
		}
		writer.Set(seats)
		for i := range uint64(5000) {
			key := mix(i)
			home, partner := plain.Pair(key)
			want := [2]int{home, partner}
			seat, moved := seats[key]
			if moved {
				want = [2]int{workers + seat, workers + seat}
			}
			first, second := m.Pair(key)
			if [2]int{first, second} != want || m.Bars(key, home) != moved || m.Bars(key, workers+seat) == moved {
				t.Fatalf("with %d suspects, tenant %d is on %d and %d, not %v", suspects, i, first, second, want)
			}
		}
	}
}
