package store

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"lintel/cache/hostmap"
	"lintel/cache/store/disk"
)

func TestLookup(t *testing.T) {
	dir := t.TempDir()
	s, r := mustOpen(t, dir), mustRead(t, dir)
	put(t, s, "exact", 1, "a.example.com")
	put(t, s, "wild", 1, "*.example.com")
	stage(t, s, "staged", 1, "staged.test")
	for host, want := range map[string]string{
		"a.example.com": "exact@1", "b.example.com": "wild@1", "example.com": "miss", ".example.com": "miss",
		"a.b.example.com": "miss", "staged.test": "miss", "exact": "miss", "": "miss", strings.Repeat("a", 70000): "miss",
	} {
		wantServed(t, r, host, want)
		asked := []byte(host)
		if n := testing.AllocsPerRun(10, func() { r.Lookup(asked) }); n != 0 {
			t.Errorf("looking up %.20q allocates %v times", host, n)
		}
	}
}

func TestBadInputChangesNothing(t *testing.T) {
	dir := t.TempDir()
	s := mustOpen(t, dir)
	at := put(t, s, "a", 1, "a.test")
	good := stage(t, s, "a", 2, "a.test")
	before := takeSnapshot(t, dir)
	staging := func(flat []byte) error { _, err := s.Stage([][]byte{flatOf("ok", 1), flat}); return err }
	_, locked := Open(dir)
	for want, err := range map[string]error{
		"not a tenant's FlatBuffer": staging([]byte("nonsense")),
		"name must have":            staging(flatOf("", 1)),
		"host of tenant \"b\"":      staging(flatOf("b", 1, strings.Repeat("h", 256))),
		"belongs to \"a\"":          s.Commit([]Swap{good, {Name: "b", Location: at}}, nil),
		"tenant \"b\" is damaged":   s.Commit([]Swap{good, {Name: "b", Location: at + 1}}, nil),
		"mark has 257 bytes":        s.Commit([]Swap{good}, make([]byte, MaxMarkSize+1)),
		"in use by another writer":  locked,
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	if _, ok := cachedIn(s, "a", 1, digestOf(2)); ok {
		t.Error("a revision is cached under another digest")
	}
	if !reflect.DeepEqual(before, takeSnapshot(t, dir)) {
		t.Error("the files changed")
	}
}

func TestMarksAndRepeatedCommitsTakeNoSpace(t *testing.T) {
	dir := t.TempDir()
	s := mustOpen(t, dir)
	swaps := []Swap{{Name: "a", Location: put(t, s, "a", 1, "a.test")}, {Name: "absent"}}
	size := takeSnapshot(t, dir).size()
	for i := range 1000 {
		check(t, s.Commit(swaps[:i%3], fmt.Append(nil, i)))
	}
	crash(t, s)
	wantMark(t, mustOpen(t, dir), "999")
	if got := takeSnapshot(t, dir).size(); got != size {
		t.Errorf("the files grew from %d to %d bytes", size, got)
	}
}

func TestRestartsAddNoSegments(t *testing.T) {
	dir := t.TempDir()
	for revision := range uint64(4) {
		s := mustOpen(t, dir)
		put(t, s, "a", revision, "a.test")
		if revision%2 == 0 {
			check(t, s.Close())
		}
		crash(t, s)
	}
	if ids, err := listSegments(dir); err != nil || len(ids) != 1 {
		t.Errorf("segments are %v, %v", ids, err)
	}
}

func TestOpenReadsOnlyTheTail(t *testing.T) {
	dir := t.TempDir()
	s := mustOpenWith(t, dir, segmentTarget, 1000)
	populate(t, s, 0, 100)
	old := s.log.end
	put(t, s, "late", 1, "late.test")
	crash(t, s)
	overwrite(t, old.segment().path(dir), segmentHeaderSize, make([]byte, old.offset()-segmentHeaderSize))

	s = mustOpen(t, dir)
	wantMark(t, s, "late@1") // it would be nil had Open seen the zeros
	check(t, s.Scrub(t.Context()))
	wantMark(t, s, "")
}

func TestEntryOutlivesItsTenantAndReader(t *testing.T) {
	for _, hosts := range [][]string{{"a.test"}, slices.Repeat([]string{strings.Repeat("h", 200)}, minMappedSize/200)} {
		dir := t.TempDir()
		s, r := mustOpen(t, dir), mustRead(t, dir)
		at := put(t, s, "a", 1, hosts...)
		entry, err := r.Open(at)
		check(t, err)
		if mapped := entry.mapping != nil; mapped != (len(hosts) > 1) {
			t.Errorf("an entry of %d bytes is mapped: %v", len(entry.Bytes()), mapped)
		}
		check(t, s.Commit([]Swap{{Name: "a"}}, nil))
		put(t, s, "b", 1, "b.test")
		compactAll(t, s)
		if _, err := r.Open(at); !errors.Is(err, ErrDamaged) {
			t.Errorf("the entry was kept: %v", err)
		}
		check(t, r.Close())
		wantServed(t, r, "b.test", "miss")
		if !bytes.Equal(entry.Bytes(), flatOf("a", 1, hosts...)) {
			t.Error("the entry changed")
		}
		entry.Release()
		entry.Release()
	}
}

func TestRenewHasEverythingStagedAgain(t *testing.T) {
	dir := t.TempDir()
	s, r := mustOpen(t, dir), mustRead(t, dir)
	put(t, s, "a", 1, "a.test")
	put(t, s, "profiles/p", 1)
	check(t, s.Renew())
	for range 2 {
		wantMark(t, s, "")
		wantServed(t, r, "a.test", "a@1")
		if _, ok := cachedIn(s, "a", 1, digestOf(1)); ok || s.Tenants() != 1 {
			t.Fatalf("cached: %v, with %d tenants", ok, s.Tenants())
		}
		crash(t, s)
		s = mustOpen(t, dir)
	}
	at := put(t, s, "a", 1, "a.test")
	if got, _ := cachedIn(s, "a", 1, digestOf(1)); got != at || s.Previous("a") != nil {
		t.Errorf("cached at %#x, want %#x; before it %v", got, at, s.Previous("a"))
	}
}

func TestNewerFormatIsLeftAlone(t *testing.T) {
	for _, magic := range []string{"LINTELHM", segmentFormat.Magic} {
		dir := t.TempDir()
		s := mustOpen(t, dir)
		path := put(t, s, "a", 1, "a.test").segment().path(dir)
		check(t, s.Close())
		if magic != segmentFormat.Magic {
			path = indexPath(dir)
		}
		overwrite(t, path, 0, disk.Format{Magic: magic, Version: 2}.Seal(nil))
		before := takeSnapshot(t, dir)
		if _, err := Open(dir); !errors.Is(err, ErrNewerFormat) || !strings.Contains(err.Error(), path) {
			t.Errorf("%s: got %v", magic, err)
		}
		if !reflect.DeepEqual(before, takeSnapshot(t, dir)) {
			t.Errorf("%s: the files changed", magic)
		}
		check(t, os.MkdirAll(dir+".newer/earlier", 0o700))
		aside, err := SetAside(dir)
		check(t, err)
		if !reflect.DeepEqual(before, takeSnapshot(t, aside)) || mustOpen(t, dir).Tenants() != 0 {
			t.Errorf("%s: the cache was not set aside whole", magic)
		}
	}
}

func TestFailedGrowthLeavesTheStoreUsable(t *testing.T) {
	dir := t.TempDir()
	s, r := mustOpen(t, dir), mustRead(t, dir)
	put(t, s, "a", 1, "a.test")
	obstacle := indexPath(dir) + ".tmp"
	check(t, os.MkdirAll(obstacle+"/"+hostmap.FileName, 0o700))
	hosts := make([]string, 2000)
	for n := range hosts {
		hosts[n] = hostOf(n)
	}
	big := []Swap{stage(t, s, "a", 2, hosts...)}
	if err := s.Commit(big, []byte("big")); err == nil {
		t.Fatal("the index grew with nowhere to go")
	}
	wantServed(t, r, "a.test", "a@1")
	wantMark(t, s, "a@1")
	check(t, os.RemoveAll(obstacle))
	check(t, s.Commit(big, nil))
	wantServed(t, r, hosts[999], "a@2")
}

func cachedIn(s *Store, name string, revision uint64, digest string) (Location, bool) {
	at := s.Cached(Sought{name, revision, digest})[0]
	return at, at != 0
}
