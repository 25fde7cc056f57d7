package watchdog

import (
	"strings"
	"testing"
	"time"
)

const (
	ms  = time.Millisecond
	mib = 1 << 20
)

// A conduct is what a process does in every round: its counters are what the round adds.
type conduct = reading

// play returns the first verdict on processes that keep to their conducts, or round 0 if there is none.
func play(rounds int, gap time.Duration, conducts ...conduct) (round, index int, cause string) {
	files := make([]*dossier, len(conducts))
	for i := range files {
		files[i] = &dossier{memoryLimit: 4096 * mib, countsWork: true, cores: 2, last: reading{countsBytes: true}}
	}
	for round := 1; round <= rounds; round++ {
		for i, r := range conducts {
			last := files[i].last
			r.user, r.kernel, r.memory = last.user+r.user, last.kernel+r.kernel, last.memory+r.memory
			r.work, r.bytes, r.countsBytes = last.work+r.work, last.bytes+r.bytes, true
			files[i].add(r, gap)
		}
		if index, cause := judge(files); cause != "" {
			return round, index, cause
		}
	}
	return 0, 0, ""
}

func TestVerdicts(t *testing.T) {
	well, frozen, deadlocked := conduct{answered: true}, conduct{state: stopped}, conduct{state: asleep}
	starved := conduct{state: active, restless: 2}
	for name, c := range map[string]struct {
		conducts     []conduct
		round, index int
		cause        string
	}{
		"stopped":                 {[]conduct{well, frozen, well}, 3, 1, "hung"},
		"both workers stopped":    {[]conduct{frozen, frozen}, 3, 0, "hung"},
		"stopped, others starved": {[]conduct{starved, starved, frozen}, 3, 2, "hung"},
		"deadlocked":              {[]conduct{well, deadlocked}, 4, 1, "hung"},
		"deadlocked, and alone":   {[]conduct{deadlocked}, 4, 0, "hung"},
		"asleep, and most late":   {[]conduct{starved, deadlocked, well}, 40, 1, "hung"},
		"late, state unknown":     {[]conduct{well, {}}, 40, 1, "hung"},
		"spinning":                {[]conduct{{answered: true, user: 500 * ms, restless: 2}}, 5, 0, "spun"},
		"spinning on a share":     {[]conduct{{answered: true, user: 80 * ms, restless: 2}}, 8, 0, "spun"},
		"spinning, some traffic":  {[]conduct{{answered: true, user: 250 * ms, work: 25, bytes: 25_000, restless: 2}}, 5, 0, "spun"},
		"spinning on one thread":  {[]conduct{{answered: true, user: 250 * ms, restless: 1}}, 120, 0, "spun"},
		"busy, never answering":   {[]conduct{{state: active, user: 250 * ms, work: 5000}}, 40, 0, "without answering"},
		"running away":            {[]conduct{{answered: true, memory: 125 * mib}}, 5, 0, "625 MiB more"},
		"leaking":                 {[]conduct{{answered: true, memory: 15 * mib}}, 274, 0, "more than 4096 MiB"},
		"growing with its work":   {[]conduct{{answered: true, memory: 128 * mib, bytes: 8 * mib}}, 33, 0, "more than 4096 MiB"},
	} {
		if round, index, cause := play(1000, interval, c.conducts...); round != c.round || index != c.index || !strings.Contains(cause, c.cause) {
			t.Errorf("%s: got %q for %d in round %d, want %q for %d in round %d", name, cause, index, round, c.cause, c.index, c.round)
		}
	}
}

func TestTheInnocent(t *testing.T) {
	for name, conducts := range map[string][]conduct{
		"idle":             {{answered: true}},
		"gone":             {{state: gone}},
		"starved":          {{answered: true}, {answered: true}, {state: active, restless: 2}},
		"all late":         {{}, {}, {}},
		"small requests":   {{answered: true, user: 500 * ms, work: 1000, restless: 2}},
		"RSA handshakes":   {{answered: true, user: 500 * ms, bytes: 50 * 4000, restless: 2}},
		"one long body":    {{answered: true, user: 500 * ms, bytes: 50 * mib, restless: 2}},
		"a spliced tunnel": {{answered: true, user: 100 * ms, kernel: 400 * ms, restless: 2}},
	} {
		if round, _, cause := play(1000, interval, conducts...); round != 0 {
			t.Errorf("%s: %q in round %d", name, cause, round)
		}
	}
}

func TestAStalledWatcherBlamesNobody(t *testing.T) {
	if round, _, cause := play(100, 2*stall, conduct{state: asleep}); round != 0 {
		t.Errorf("%q in round %d", cause, round)
	}
}

func TestARecoveryClearsTheRecord(t *testing.T) {
	d := dossier{countsWork: true, cores: 2}
	for round := range 100 {
		r := reading{state: stopped, answered: round%stoppedRounds == 0}
		if d.add(r, interval); d.cause(false) != "" {
			t.Fatalf("%q in round %d", d.cause(false), round)
		}
	}
}
