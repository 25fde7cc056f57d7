package child

import "testing"

func TestWorkersTogetherCoverTheCores(t *testing.T) {
	for _, c := range []struct{ cores, workers, want int }{{1, 8, 1}, {2, 8, 2}, {16, 16, 2}, {16, 3, 6}, {16, 1, 16}, {64, 8, 8}} {
		if got := WorkerThreads(c.cores, c.workers); got != c.want {
			t.Errorf("%+v: got %d", c, got)
		}
	}
}
