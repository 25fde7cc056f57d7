package store

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
)

func nothingNeeded(func(Location) bool) {}

func kept(r *Reader, at Location) bool {
	entry, err := r.Open(at)
	if err == nil {
		entry.Release()
	}
	return err == nil
}

func TestFilesLevelOff(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	s := mustOpen(t, dir)
	s.minWaste = 64 << 10
	put(t, s, "quiet", 1, "quiet.test")
	for change := range 10_000 {
		n := change % 5
		put(t, s, nameOf(n), uint64(change), hostOf(n), fmt.Sprint("once-", change, ".test"))
		if change%200 == 199 {
			check(t, s.Tidy(t.Context(), nothingNeeded))
			if files := takeSnapshot(t, dir); len(files) > 6 || files.size() > 400<<10 {
				t.Fatalf("%d files of %d bytes after %d changes", len(files), files.size(), change)
			}
		}
	}
	crash(t, s)
	check(t, os.Remove(indexPath(dir)))
	wantMark(t, mustOpen(t, dir), "tenant-4@9999")
	r := mustRead(t, dir)
	for host, want := range map[string]string{"quiet.test": "quiet@1", "once-9999.test": "tenant-4@9999", "once-9994.test": "miss", "once-0.test": "miss"} {
		wantServed(t, r, host, want)
	}
}

func TestALargeLogLevelsOffByItsYoungEnd(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	s := mustOpenWith(t, dir, 100<<10, checkpointInterval)
	s.minWaste = 16 << 10
	populate(t, s, 0, 10_000)
	check(t, s.Commit([]Swap{{Name: nameOf(0)}}, nil))
	before := logSize(dir)
	for change := range uint64(1000) {
		put(t, s, "busy", change+1, "busy.test")
		if change%50 == 49 {
			check(t, s.Tidy(t.Context(), nothingNeeded))
		}
	}
	if grown := logSize(dir) - before; grown > 3*s.minWaste {
		t.Errorf("the log of %d bytes has grown by %d", before, grown)
	}
	crash(t, s)
	check(t, os.Remove(indexPath(dir)))
	wantMark(t, mustOpen(t, dir), "busy@1000")
	r := mustRead(t, dir)
	wantServed(t, r, hostOf(0), "miss")
	wantServed(t, r, hostOf(9999), nameOf(9999)+"@1")
}

func TestWhatCompactionKeeps(t *testing.T) {
	dir := t.TempDir()
	s, r := mustOpen(t, dir), mustRead(t, dir)
	at := map[string]Location{"deleted": put(t, s, "gone", 1, "gone.test")}
	check(t, s.Commit([]Swap{{Name: "gone"}}, nil))
	for i, what := range []string{"superseded", "needed", "handed out", "older", "previous", "live"} {
		at[what] = put(t, s, "a", uint64(i+1), "a.test")
	}
	at["staged"] = stage(t, s, "a", 7, "a.test").Location
	want := func(dropped ...string) {
		t.Helper()
		for what, l := range at {
			if kept(r, l) == slices.Contains(dropped, what) {
				t.Errorf("the %s entry is kept: %v", what, kept(r, l))
			}
		}
	}
	pace := newPacer(t.Context(), 0)
	_, err := s.compact(pace, func(yield func(Location) bool) {
		cachedIn(s, "a", 3, digestOf(3))
		yield(at["needed"])
	}, wholeLog)
	check(t, err)
	check(t, s.redraft(pace))
	want("superseded")
	if got, _ := cachedIn(s, "gone", 1, digestOf(1)); got != at["deleted"] {
		t.Error("undoing the deletion would need a translation")
	}
	if got, _ := cachedIn(s, "a", 7, digestOf(7)); got != at["staged"] {
		t.Error("the staged revision is not found")
	}
	compactAll(t, s)
	want("superseded", "needed", "handed out", "staged", "deleted")
}

func TestSegmentThatIsMostlyLiveIsLeftAndItsRemovalsStay(t *testing.T) {
	dir := t.TempDir()
	s := mustOpenWith(t, dir, 1000, checkpointInterval)
	populate(t, s, 0, 100)
	_, at, _ := s.Live(nameOf(0))
	before := stat(t, at.segment().path(dir))
	check(t, s.Commit([]Swap{{Name: nameOf(0)}}, nil))
	compactAll(t, s)
	compactAll(t, s)
	if !os.SameFile(before, stat(t, at.segment().path(dir))) {
		t.Error("one change had a whole segment rewritten")
	}
	crash(t, s)
	check(t, os.Remove(indexPath(dir)))
	s = mustOpen(t, dir)
	wantMark(t, s, "populated")
	wantServed(t, mustRead(t, dir), hostOf(0), "miss")
}

func TestChangesWhileTidying(t *testing.T) {
	dir := t.TempDir()
	s, r := mustOpenWith(t, dir, 20<<10, checkpointInterval), mustRead(t, dir)
	s.minWaste = 1
	const tenants, rounds = 700, 8
	populate(t, s, 0, tenants)
	done := make(chan struct{})
	var tidying sync.WaitGroup
	tidying.Go(func() {
		for {
			select {
			case <-done:
				return
			default:
			}
			if err := s.Tidy(t.Context(), nothingNeeded); err != nil {
				t.Error(err)
			}
		}
	})
	stop := sync.OnceFunc(func() { close(done); tidying.Wait() })
	defer stop()
	for revision := uint64(2); revision <= rounds; revision++ {
		for n := range tenants {
			wantServed(t, r, hostOf(n), fmt.Sprint(nameOf(n), "@", revision-1))
			put(t, s, nameOf(n), revision, hostOf(n))
		}
	}
	stop()
	check(t, s.Renew())
	for n := range tenants {
		if wantServed(t, r, hostOf(n), fmt.Sprint(nameOf(n), "@", rounds)); len(s.Previous(nameOf(n))) != 2 {
			t.Fatalf("%s has %v before it", nameOf(n), s.Previous(nameOf(n)))
		}
	}
}

func TestFlippedBitInACompactedSegment(t *testing.T) {
	t.Parallel()
	const tenants = 2 * rowsPerRead
	dir := t.TempDir()
	s, r := mustOpen(t, dir), mustRead(t, dir)
	for range 2 {
		populate(t, s, 0, tenants)
	}
	compactAll(t, s)
	_, at, _ := s.Live(nameOf(0))
	path := at.segment().path(dir)
	middle := tableAt + tenants/2*rowSize
	for _, offset := range []int{0, 8, 16, segmentHeaderSize + 8, segmentHeaderSize + 16, tableAt - 1, tableAt, tableAt + 4, middle + 2, middle + 3, 50_000} {
		flipBit(t, path, offset)
		lost := 0
		for n := range tenants {
			if got := served(r, hostOf(n)); strings.HasSuffix(got, ErrDamaged.Error()) {
				lost++
			} else if got != nameOf(n)+"@1" {
				t.Fatalf("offset %d: %s serves %q", offset, hostOf(n), got)
			}
		}
		if lost > 2 || lost > 0 && offset < tableAt {
			t.Errorf("offset %d: %d tenants are lost", offset, lost)
		}
		flipBit(t, path, offset)
	}
}

func TestCompactionDoesNotHideALostCommit(t *testing.T) {
	dir := t.TempDir()
	s := mustOpen(t, dir)
	for revision := range uint64(9) {
		put(t, s, "a", revision, "a.test")
	}
	flipBit(t, s.log.end.segment().path(dir), s.log.end.offset()-1)
	compactAll(t, s)
	crash(t, s)
	check(t, os.Remove(indexPath(dir)))
	wantMark(t, mustOpen(t, dir), "")
}
