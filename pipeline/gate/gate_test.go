package gate

import (
	"math"
	"math/rand/v2"
	"testing"
)

func TestFisherMatchesExactFractions(t *testing.T) {
	for _, c := range []struct {
		suspect, baseline Counts
		want              float64
	}{
		{Counts{4, 4}, Counts{4, 0}, 1.0 / 70},
		{Counts{4, 3}, Counts{4, 1}, 17.0 / 70},
		{Counts{200, 200}, Counts{1, 0}, 1.0 / 201},
		{Counts{5, 5}, Counts{}, 1},
	} {
		if got := fisher(c.suspect, c.baseline); math.Abs(got-c.want) > 1e-9 {
			t.Errorf("fisher(%v, %v) = %g, want %g", c.suspect, c.baseline, got, c.want)
		}
	}
}

func TestJudge(t *testing.T) {
	for name, c := range map[string]struct {
		traffic Traffic
		want    Verdict
	}{
		"no traffic":              {Traffic{}, TooLittleTraffic},
		"healthy":                 {Traffic{New: Counts{100, 0}, Old: Counts{400, 0}}, Pass},
		"broken":                  {Traffic{New: Counts{5, 5}, Old: Counts{40, 0}}, Fail},
		"two errors":              {Traffic{New: Counts{2, 2}, Old: Counts{4000, 0}}, TooLittleTraffic},
		"certain but slight":      {Traffic{New: Counts{100000, 2000}, Old: Counts{100000, 0}}, Pass},
		"origin outage":           {Traffic{New: Counts{100, 100}, Old: Counts{400, 400}, Earlier: Counts{900, 0}}, Pass},
		"outage, little traffic":  {Traffic{New: Counts{5, 5}, Old: Counts{3, 3}, Earlier: Counts{900, 0}}, TooLittleTraffic},
		"a fix":                   {Traffic{New: Counts{100, 30}, Old: Counts{400, 400}}, Pass},
		"one node: only the past": {Traffic{New: Counts{10, 10}, Earlier: Counts{100, 1}}, Fail},
		"a new tenant":            {Traffic{New: Counts{500, 500}}, TooLittleTraffic},
		"millions":                {Traffic{New: Counts{5e6, 2e6}, Old: Counts{9e6, 1e6}}, Fail},
	} {
		if got := Judge(c.traffic); got != c.want {
			t.Errorf("%s: verdict %d, want %d", name, got, c.want)
		}
	}
}

func TestErrorRatesOfTheGateItself(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	sample := func(requests uint64, rate float64) Counts {
		counts := Counts{Requests: requests}
		for range requests {
			if random.Float64() < rate {
				counts.Errors++
			}
		}
		return counts
	}
	failures := func(newRate, oldRate float64) (failed int) {
		for range 10000 {
			if Judge(Traffic{New: sample(50, newRate), Old: sample(200, oldRate)}) == Fail {
				failed++
			}
		}
		return failed
	}
	if failed := failures(0.2, 0.2); failed > 10 {
		t.Errorf("failed %d of 10000 harmless changes at 20%% background errors", failed)
	}
	if failed := failures(0.5, 0.01); failed < 9900 {
		t.Errorf("caught %d of 10000 changes that break half the requests", failed)
	}
}

func TestSinceSurvivesACounterThatRestarted(t *testing.T) {
	if got := (Counts{12, 9}).Since(Counts{10, 1}); got != (Counts{2, 2}) {
		t.Errorf("got %v, want no more errors than requests", got)
	}
}
