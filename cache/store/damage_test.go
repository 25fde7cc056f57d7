package store

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"lintel/cache/hostmap"
)

// history is a short life of a cache: a host is dropped, a host moves, a tenant is deleted.
type history struct {
	dir     string
	files   snapshot
	indexes [][]byte // before each step, and after the last
	ends    []Location
	states  []string
	marks   []string
}

var historyHosts = []string{"a.test", "old.test", "moved.test", "b.test", "c.test", "other.test"}

func observe(r *Reader) string {
	var answers []string
	for _, host := range historyHosts {
		answers = append(answers, served(r, host))
	}
	return strings.Join(answers, " ")
}

func newHistory(t *testing.T, segmentSize int) *history {
	h := &history{dir: t.TempDir()}
	s, r := mustOpenWith(t, h.dir, segmentSize, checkpointInterval), mustRead(t, h.dir)
	for _, step := range []func(){
		func() {},
		func() { put(t, s, "a", 1, "a.test", "old.test", "moved.test") },
		func() { put(t, s, "c", 1, "c.test") },
		func() { put(t, s, "a", 2, "a.test", "moved.test") },
		func() { check(t, s.Commit([]Swap{{Name: "c"}}, []byte("deleted"))) },
		func() { put(t, s, "b", 1, "b.test", "moved.test") },
	} {
		step()
		h.indexes, h.ends = append(h.indexes, readFile(t, indexPath(h.dir))), append(h.ends, s.log.end)
		h.states, h.marks = append(h.states, observe(r)), append(h.marks, string(s.Mark()))
	}
	check(t, s.Close())
	check(t, r.Close())
	h.files = takeSnapshot(t, h.dir)
	return h
}

// repair does what a node does when the mark is nil, and checks that this is enough.
func (h *history) repair(t *testing.T, s *Store, r *Reader) {
	t.Helper()
	if s.Mark() == nil {
		swaps := []Swap{{Name: "c"}}
		for _, want := range []revision{{"a", 2, []string{"a.test", "moved.test"}, 0}, {"b", 1, []string{"b.test", "moved.test"}, 0}} {
			at, ok := cachedIn(s, want.name, want.number, digestOf(want.number))
			if !ok {
				at = stage(t, s, want.name, want.number, want.hosts...).Location
			}
			swaps = append(swaps, Swap{Name: want.name, Location: at})
		}
		check(t, s.Commit(swaps, []byte("b@1")))
	}
	wantMark(t, s, "b@1")
	if got, want := observe(r), h.states[len(h.states)-1]; got != want || s.Tenants() != 2 {
		t.Fatalf("%d tenants serve %q, want %q", s.Tenants(), got, want)
	}
}

// each restores the files, damages them at every step-th offset of size, and examines the result.
func (h *history) each(t *testing.T, size, step int, damage func(offset int), examine func(offset int, s *Store, r *Reader)) {
	offset := 0
	defer func() {
		if t.Failed() {
			t.Logf("at offset %d", offset)
		}
	}()
	for ; offset < size; offset += step {
		h.files.restore(t, h.dir)
		damage(offset)
		s, r := mustOpen(t, h.dir), mustRead(t, h.dir)
		examine(offset, s, r)
		crash(t, s)
		check(t, r.Close())
	}
}

func TestTornWriteLeavesTheLastCommit(t *testing.T) {
	t.Parallel()
	h := newHistory(t, segmentTarget)
	segment := h.ends[1].segment().path(h.dir)
	whole := readFile(t, segment)
	committed := func(size int) int {
		return slices.IndexFunc(h.ends, func(end Location) bool { return end.offset() > size }) - 1
	}
	h.each(t, len(whole)-segmentHeaderSize, 13, func(offset int) {
		size := segmentHeaderSize + offset
		check(t, os.Truncate(segment, int64(size)))
		if offset%2 == 1 { // the file's size reached the disk, and its data did not
			overwrite(t, segment, size, []byte(strings.Repeat("\xff", 100)))
		}
		overwrite(t, indexPath(h.dir), 0, h.indexes[committed(size)])
	}, func(offset int, s *Store, r *Reader) {
		step := committed(segmentHeaderSize + offset)
		wantMark(t, s, h.marks[step])
		if got := observe(r); got != h.states[step] {
			t.Fatalf("serving %q, want %q", got, h.states[step])
		}
		put(t, s, "next", 1, "next.test")
		crash(t, s)
		check(t, os.Remove(indexPath(h.dir)))
		wantMark(t, mustOpen(t, h.dir), "next@1") // the torn bytes are not taken for a loss
	})
}

func TestTruncatedLogIsALossAndReusesNoLocation(t *testing.T) {
	t.Parallel()
	h := newHistory(t, segmentTarget)
	end := h.ends[len(h.ends)-1]
	h.each(t, end.offset(), 24, func(offset int) {
		check(t, os.Truncate(end.segment().path(h.dir), int64(offset)))
		if offset%16 == 0 { // as after kill -9
			overwrite(t, indexPath(h.dir), 0, h.indexes[len(h.indexes)-1])
		}
		check(t, mustOpen(t, h.dir).Close())
	}, func(_ int, s *Store, r *Reader) {
		wantMark(t, s, "")
		if got := observe(r); !slices.Contains(h.states, got) {
			t.Fatalf("%q was never committed", got)
		}
		if at := stage(t, s, "next", 1).Location; at < end {
			t.Fatalf("location %#x may have been used before", at)
		}
		h.repair(t, s, r)
	})
}

func TestFlippedBitInTheLog(t *testing.T) {
	t.Parallel()
	h := newHistory(t, 600)
	for name, data := range h.files {
		if name == hostmap.FileName || name == reserveName {
			continue
		}
		h.each(t, len(data), 11, func(offset int) {
			flipBit(t, filepath.Join(h.dir, name), offset)
			check(t, os.Remove(indexPath(h.dir)))
		}, func(_ int, s *Store, r *Reader) {
			wantMark(t, s, "")
			h.repair(t, s, r)
		})
	}
}

func TestMissingSegment(t *testing.T) {
	t.Parallel()
	h := newHistory(t, 300)
	ids, err := listSegments(h.dir)
	check(t, err)
	for _, indexToo := range []bool{false, true} {
		h.each(t, len(ids), 1, func(n int) {
			check(t, os.Remove(ids[n].path(h.dir)))
			if indexToo {
				check(t, os.Remove(indexPath(h.dir)))
			}
		}, func(n int, s *Store, r *Reader) {
			if indexToo && n == len(ids)-1 { // nothing shows that there was more, and the mark fits what is left
				if step := slices.Index(h.marks, string(s.Mark())); step < 0 || observe(r) != h.states[step] {
					t.Fatalf("mark %q does not fit %q", s.Mark(), observe(r))
				}
				return
			}
			check(t, s.Scrub(t.Context()))
			h.repair(t, s, r)
		})
	}
}

func TestFlippedBitInTheIndex(t *testing.T) {
	t.Parallel()
	h := newHistory(t, segmentTarget)
	index := h.files[hostmap.FileName]
	var offsets []int // in what is in use, but of the many empty slots only a few
	for offset := 0; offset < len(index); offset += 5 {
		if word := strings.Trim(string(index[offset&^7:][:8]), "\x00"); word != "" && (word != "\xa5" || offset%625 == 0) {
			offsets = append(offsets, offset)
		}
	}
	want := strings.Fields(h.states[len(h.states)-1])
	h.each(t, len(offsets), 1, func(n int) { flipBit(t, indexPath(h.dir), offsets[n]) }, func(_ int, s *Store, r *Reader) {
		for i, host := range historyHosts {
			if got := served(r, host); got != want[i] && got != "miss" {
				t.Fatalf("%s serves %q, want %q", host, got, want[i])
			}
		}
		check(t, s.Scrub(t.Context()))
		wantMark(t, s, "b@1")
		h.repair(t, s, r)
	})
}

func TestDamagedEntryHarmsOneTenant(t *testing.T) {
	dir := t.TempDir()
	s, r := mustOpen(t, dir), mustRead(t, dir)
	at := put(t, s, "a", 1, "a.test", "dropped.test")
	put(t, s, "wild", 1, "*.test")
	flipBit(t, at.segment().path(dir), at.offset()+40)

	if got := served(r, "a.test"); !strings.HasSuffix(got, ErrDamaged.Error()) {
		t.Errorf("a.test serves %q", got)
	}
	wantServed(t, r, "b.test", "wild@1")
	if _, ok := cachedIn(s, "a", 1, digestOf(1)); ok {
		t.Error("the damaged entry is offered")
	}
	if got := s.Damaged(); !slices.Equal(got, []string{"a"}) {
		t.Errorf("damaged: %q", got)
	}
	put(t, s, "b", 1, "b.test")
	wantMark(t, s, "") // another tenant's commit does not hide the loss
	crash(t, s)
	s = mustOpen(t, dir)
	wantMark(t, s, "")
	if _, _, ok := s.Live("a"); ok {
		t.Error("the damaged entry counts as live")
	}

	put(t, s, "a", 2, "a.test")
	wantMark(t, s, "a@2")
	wantServed(t, r, "a.test", "a@2")
	wantServed(t, r, "dropped.test", "wild@1")
}

func TestFilesTruncatedUnderTheirUsers(t *testing.T) {
	dir := t.TempDir()
	s, r := mustOpen(t, dir), mustRead(t, dir)
	at := put(t, s, "a", 1, "a.test")
	check(t, os.Truncate(indexPath(dir), 0))
	wantServed(t, r, "a.test", "miss")
	if _, got, _ := s.Live("a"); got != at {
		t.Errorf("a is live at %#x, want %#x", got, at)
	}
	wantServed(t, r, "a.test", "a@1")

	check(t, os.Truncate(at.segment().path(dir), 0))
	if _, err := r.Open(at); !errors.Is(err, ErrDamaged) {
		t.Errorf("got %v", err)
	}
	put(t, s, "b", 1, "b.test")
	wantServed(t, r, "b.test", "b@1")
	wantMark(t, s, "") // the commit that found the loss does not hide it
	put(t, s, "a", 1, "a.test")
	wantMark(t, s, "a@1")
}

func TestReaderLeavesADeletedIndex(t *testing.T) {
	dir := t.TempDir()
	s, r := mustOpen(t, dir), mustRead(t, dir)
	check(t, os.Remove(indexPath(dir)))
	put(t, s, "a", 1, "a.test")
	wantServed(t, r, "a.test", "a@1")

	crash(t, s)
	check(t, os.Remove(indexPath(dir)))
	wantServed(t, r, "a.test", "a@1")
	put(t, mustOpen(t, dir), "a", 2, "a.test")
	for deadline := time.Now().Add(time.Minute); served(r, "a.test") == "a@1" && time.Now().Before(deadline); {
		time.Sleep(time.Millisecond)
	}
	wantServed(t, r, "a.test", "a@2")
}

func TestLostCommitLeavesNoHostOnAnOldRevision(t *testing.T) {
	dir := t.TempDir()
	s := mustOpen(t, dir)
	put(t, s, "a", 1, "a.test", "dropped.test")
	put(t, s, "a", 2, "a.test")
	lost := s.log.end
	put(t, s, "a", 3, "a.test")
	crash(t, s)
	flipBit(t, lost.segment().path(dir), lost.offset()-1)

	wantMark(t, mustOpen(t, dir), "")
	r := mustRead(t, dir)
	wantServed(t, r, "a.test", "a@3")
	wantServed(t, r, "dropped.test", "miss")
}
