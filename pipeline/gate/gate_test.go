package gate

import (
	"math"
	"testing"
)

func TestFisherMatchesExactFractions(t *testing.T) {
	for _, c := range []struct {
		suspect, baseline share
		want              float64
	}{
		{share{4, 4}, share{0, 4}, 1.0 / 70},
		{share{3, 4}, share{1, 4}, 17.0 / 70},
		{share{200, 200}, share{0, 1}, 1.0 / 201},
		{share{5, 5}, share{}, 1},
	} {
		if got := fisher(c.suspect, c.baseline); math.Abs(got-c.want) > 1e-9 {
			t.Errorf("fisher(%v, %v) = %g, want %g", c.suspect, c.baseline, got, c.want)
		}
	}
}

func failing(errors, of uint64) Counts { return Counts{Requests: of, Errors: errors} }
func missing(misses, of uint64) Counts { return Counts{Requests: of, Misses: misses} }

func waiting(bucket int, requests uint64) Counts {
	c := Counts{Requests: requests}
	c.Waits[bucket] = requests
	return c
}

func TestSuspicion(t *testing.T) {
	for name, c := range map[string]struct {
		gate    Gate
		traffic Traffic
		want    bool
	}{
		"no traffic":               {Errors, Traffic{}, false},
		"broken":                   {Errors, Traffic{New: failing(5, 5), Old: failing(0, 40)}, true},
		"two errors":               {Errors, Traffic{New: failing(2, 2), Old: failing(0, 4000)}, false},
		"certain but slight":       {Errors, Traffic{New: failing(2000, 100000), Old: failing(0, 100000)}, false},
		"origin outage":            {Errors, Traffic{failing(100, 100), failing(400, 400), failing(0, 900)}, false},
		"outage, little traffic":   {Errors, Traffic{failing(5, 5), failing(3, 3), failing(0, 900)}, false},
		"a fix":                    {Errors, Traffic{New: failing(30, 100), Old: failing(400, 400)}, false},
		"one node: only the past":  {Errors, Traffic{New: failing(10, 10), Earlier: failing(1, 100)}, true},
		"nothing to compare with":  {Errors, Traffic{New: failing(3, 3)}, true},
		"millions":                 {Errors, Traffic{New: failing(2e6, 5e6), Old: failing(1e6, 9e6)}, true},
		"a route is gone":          {Collapse, Traffic{New: missing(30, 100), Old: missing(4, 400)}, true},
		"a few more misses":        {Collapse, Traffic{New: missing(100, 1000), Old: missing(0, 4000)}, false},
		"errors turn into misses":  {Collapse, Traffic{New: missing(100, 100), Old: failing(100, 100)}, false},
		"far slower":               {Latency, Traffic{New: waiting(3, 10), Old: waiting(0, 100)}, true},
		"slower, but still quick":  {Latency, Traffic{New: waiting(2, 100), Old: waiting(0, 100)}, false},
		"slow, as it always was":   {Latency, Traffic{New: waiting(6, 100), Old: waiting(6, 100)}, false},
		"twice as slow as it was":  {Latency, Traffic{New: waiting(4, 100), Old: waiting(3, 100)}, false},
		"eight times what it took": {Latency, Traffic{New: waiting(6, 100), Old: waiting(3, 100)}, true},
	} {
		if got := c.gate.Suspects(c.traffic); got != c.want {
			t.Errorf("%s: suspected %v, want %v", name, got, c.want)
		}
	}
}

func TestComparison(t *testing.T) {
	for name, c := range map[string]struct {
		paired Traffic
		want   Verdict
	}{
		"seven each":           {Traffic{New: failing(7, 7), Old: failing(0, 7)}, Fail},
		"five each":            {Traffic{New: failing(5, 5), Old: failing(0, 5)}, TooLittleTraffic},
		"both broken":          {Traffic{New: failing(30, 30), Old: failing(30, 30)}, Pass},
		"the burst is over":    {Traffic{New: failing(0, 30), Old: failing(0, 30)}, Pass},
		"perhaps a little":     {Traffic{New: failing(3, 30), Old: failing(0, 30)}, TooLittleTraffic},
		"a little, for a fact": {Traffic{New: failing(80, 2000), Old: failing(0, 2000)}, Pass},
	} {
		if got := Errors.Compare(c.paired, 0); got != c.want {
			t.Errorf("%s: verdict %d, want %d", name, got, c.want)
		}
	}
}

func TestEachAcquittalAsksForMoreEvidence(t *testing.T) {
	seven, twelve := Traffic{New: failing(7, 7), Old: failing(0, 7)}, Traffic{New: failing(12, 12), Old: failing(0, 12)}
	if Errors.Compare(seven, 1) == Fail || Errors.Compare(twelve, 10) != Fail {
		t.Error("want seven each to be too few after one acquittal, and twelve each enough after ten")
	}
}

func TestCondemningWithoutAComparison(t *testing.T) {
	plain := Traffic{New: failing(25, 50), Earlier: failing(0, 100)}
	for name, c := range map[string]struct {
		traffic, paired Traffic
		examined        uint64
		want            bool
	}{
		"plain":                  {plain, Traffic{}, 0, true},
		"examined before":        {plain, Traffic{}, 20, false},
		"the old one failed too": {plain, Traffic{Old: failing(1, 1)}, 0, false},
		"it has stopped failing": {plain, Traffic{New: failing(0, 10), Old: failing(0, 10)}, 0, false},
		"a flaky origin":         {Traffic{New: failing(50, 50), Earlier: failing(20, 100)}, Traffic{}, 0, false},
		"no past":                {Traffic{New: failing(25, 50)}, Traffic{}, 0, false},
	} {
		if got := Errors.Condemns(c.traffic, c.paired, c.examined); got != c.want {
			t.Errorf("%s: condemned %v, want %v", name, got, c.want)
		}
	}
}

func TestExplanationsGiveTheNumbers(t *testing.T) {
	want := "the new revision took over 200 ms for 10 of 10 requests (100%), against 0 of 40 requests (0%) for the old one"
	if got := Latency.Explain(Traffic{New: waiting(5, 10), Old: waiting(1, 40)}); got != want {
		t.Errorf("got %s", got)
	}
}

func TestSinceSurvivesACounterThatRestarted(t *testing.T) {
	if got := failing(9, 12).Since(failing(1, 10)); got != failing(2, 2) {
		t.Errorf("got %v, want no more errors than requests", got)
	}
}
