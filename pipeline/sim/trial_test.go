package sim

import (
	"testing"
	"time"
)

// These are a few of the seeds from which the figures are drawn.

func TestHarmlessChangesOutlastTheirOriginsErrors(t *testing.T) {
	for seed := range uint64(12) {
		for _, kind := range []noise{steady, bursty, burstyOnANode} {
			if failure := tryHarmless(seed, []float64{5, 20, 100, 1000}[seed%4], kind); failure != "" {
				t.Errorf("seed %d, noise %d: %s", seed, kind, failure)
			}
		}
	}
}

func TestHalfOfFiftyRequestsIsEnough(t *testing.T) {
	for _, span := range []time.Duration{10 * time.Second, 10 * time.Millisecond} {
		caught := 0
		for seed := range uint64(100) {
			if tryFifty(seed, 5, span) {
				caught++
			}
		}
		if caught < 95 {
			t.Errorf("over %v: caught %d of 100", span, caught)
		}
	}
}

func TestBadChangesAreSoonUndone(t *testing.T) {
	for seed := range uint64(6) {
		for _, f := range []flaw{failsAll, failsHalf, losesRoutes, crawls} {
			if took, undone := tryBad(seed, 100, f, false); !undone || took > 3*time.Second {
				t.Errorf("seed %d: a change that %s: undone %v after %v", seed, f, undone, took)
			}
		}
		if took, undone := tryBad(seed, 100, failsHalf, true); !undone || took > 10*time.Second {
			t.Errorf("seed %d: in the soak: undone %v after %v", seed, undone, took)
		}
	}
}
