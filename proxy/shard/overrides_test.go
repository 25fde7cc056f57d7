package shard

import (
	"path/filepath"
	"slices"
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
			want := plain.Of(key)
			home := want[0]
			seat, moved := seats[key]
			if moved {
				want = []int{workers + seat}
			}
			if !slices.Equal(m.Of(key), want) || m.Bars(key, home) != moved || m.Bars(key, workers+seat) == moved {
				t.Fatalf("with %d suspects, tenant %d is on %v, not %v", suspects, i, m.Of(key), want)
			}
		}
	}
}
