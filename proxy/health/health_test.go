package health

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"pgregory.net/rapid"
)

const url = "http://origin.test:80"

func mustOpen(t *testing.T, path string) *Table {
	t.Helper()
	table, err := Open(path)
	if err != nil {
		t.Fatal(err)
	}
	return table
}

func newPath(t *testing.T) string { return filepath.Join(t.TempDir(), "health") }

func markDown(r *Record, now time.Time) {
	for range fall {
		r.Probed(now, 503)
	}
}

func TestVerdicts(t *testing.T) {
	// p and P are a failed and a good probe; r and R, a failed and an answered request.
	for events, want := range map[string]string{
		"pPpPppp":  "^^^^^vv",
		"ppPpPP":   "^vvvv^",
		"rRrRrrR":  "^^^^^v^",
		"ppRR":     "^vvv",
		"rrPP":     "^vv^",
		"rrpR":     "^vvv",
		"rrPrPP":   "^vvvv^",
		"ppPPpPrR": "^vv^^^^^",
	} {
		r, got := (*Table)(nil).Record("shop", "default", url, "", time.Second), ""
		for _, event := range events {
			now := time.Now()
			switch event {
			case 'p':
				r.Probed(now, 500)
			case 'P':
				r.Probed(now, 0)
			case 'r':
				r.Failed(now, Refused)
			case 'R':
				r.Replied()
			}
			got += map[bool]string{false: "^", true: "v"}[r.State(now).Down]
		}
		if got != want {
			t.Errorf("%s: got %s, want %s", events, got, want)
		}
	}
}

func TestStateSurvivesPacking(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		word := rapid.Uint64().Draw(t, "word")
		if got := unpack(word).pack(); got != word {
			t.Fatalf("%x became %x", word, got)
		}
	})
}

func TestTrialsBackOff(t *testing.T) {
	r, now := mustOpen(t, newPath(t)).Record("shop", "default", url, "", 0), time.Now()
	r.Failed(now, Refused)
	r.Failed(now, Refused)
	var trials []int
	for second := range 32 {
		at := now.Add(time.Duration(second) * time.Second)
		if seen := r.State(at); seen.TrialDue(at, false) {
			if !r.BeginTrial(at, seen) || r.BeginTrial(at, seen) {
				t.Fatal("a trial did not go to exactly one request")
			}
			trials = append(trials, second)
		}
	}
	if got := fmt.Sprint(trials); got != "[1 3 7 15 23 31]" {
		t.Fatalf("trials at %s", got)
	}
}

func TestWhoSharesAVerdict(t *testing.T) {
	path, now := newPath(t), time.Now()
	first := mustOpen(t, path).Record("shop", "default", url, "old", time.Second)
	markDown(first, now)
	table := mustOpen(t, path)
	if s := table.Record("shop", "default", url, "old", time.Second).State(now); !s.Down || s.Reason != 503 || s.TrialDue(now.Add(time.Hour), true) {
		t.Errorf("another worker sees %+v", s)
	}
	if table.Record("blog", "default", url, "old", time.Second).State(now).Down {
		t.Error("another tenant shares the verdict")
	}
	if table.Record("shop", "api", url, "its own probe", time.Second).State(now).Down {
		t.Error("another group, with another probe, shares the verdict")
	}

	changed := table.Record("shop", "default", url, "new", time.Second)
	if !changed.State(now).Down {
		t.Error("a change brought the origin back")
	}
	unprobed := table.Record("shop", "default", url, "none", 0)
	if s := unprobed.State(now); !s.Down || !s.TrialDue(now.Add(firstBackoff), true) {
		t.Errorf("without its probe the origin is %+v", s)
	}
	if changed.Probed(now, 0); changed.State(now).Down || !first.State(now).Down {
		t.Error("a good probe did not bring back the new settings, and only those")
	}

	later := now.Add(time.Minute)
	first.Probed(later, 503)
	if !changed.State(later).Down {
		t.Error("going back to earlier settings brought the origin back")
	}
}

func TestOneLeaseAnInterval(t *testing.T) {
	path, now := newPath(t), time.Now()
	mustOpen(t, path).Record("shop", "default", url, "", time.Second).Measured(now, 1)
	// The last is a clock that has stepped back.
	for _, offset := range []time.Duration{0, time.Second, -time.Hour} {
		var granted atomic.Int32
		var workers sync.WaitGroup
		for range 8 {
			r := mustOpen(t, path).Record("shop", "default", url, "", time.Second)
			workers.Go(func() {
				if ok, _ := r.Lease(now.Add(offset), time.Second); ok {
					granted.Add(1)
				}
			})
		}
		if workers.Wait(); granted.Load() != 1 {
			t.Errorf("at %v there were %d leases", offset, granted.Load())
		}
	}
}

func TestFullBucket(t *testing.T) {
	table, now := mustOpen(t, newPath(t)), time.Now()
	record := func(i int) *Record {
		r := table.Record(fmt.Sprint("tenant", i), "default", url, "", 0)
		r.own.bucket = &table.shared.buckets[0]
		return r
	}
	for i := range bucketSlots {
		record(i).Measured(now, time.Second)
	}
	extra := record(bucketSlots)
	if extra.Measured(now, time.Minute); extra.Latency() != time.Minute || record(0).Latency() != time.Second {
		t.Error("a record without room lost what it knew, or took another's place")
	}
	late := record(bucketSlots + 1)
	late.Lease(now.Add(forgetAfter), time.Second)
	if late.own.private.Load() != nil || late.Latency() != 0 || record(0).Latency() != 0 {
		t.Error("a forgotten slot was not handed on empty")
	}
}

func TestForeignFileIsReplaced(t *testing.T) {
	path, now := newPath(t), time.Now()
	if err := os.WriteFile(path, bytes.Repeat([]byte("junk"), 1000), 0o600); err != nil {
		t.Fatal(err)
	}
	markDown(mustOpen(t, path).Record("shop", "default", url, "", time.Second), now)
	if !mustOpen(t, path).Record("shop", "default", url, "", time.Second).State(now).Down {
		t.Error("the new file is not shared")
	}
}
