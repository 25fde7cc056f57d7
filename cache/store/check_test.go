package store

import (
	"bytes"
	"errors"
	"os"
	"slices"
	"testing"
)

func TestTheOwnerOfAnUnreadableEntryIsFound(t *testing.T) {
	dir := t.TempDir()
	s, r := mustOpen(t, dir), mustRead(t, dir)
	populate(t, s, 0, 3*stepSize)
	sound, damaged := put(t, s, "a", 1, "a.test"), put(t, s, "b", 1, "b.test")
	flipBit(t, damaged.segment().path(dir), damaged.offset()+40)

	_, err := r.Open(damaged)
	entry, ok := errors.AsType[*EntryError](err)
	if !ok || !errors.Is(err, ErrDamaged) {
		t.Fatalf("opening it gave %v", err)
	}
	check(t, errors.Join(s.Examine(sound), s.Examine(entry.Location)))
	if got := s.Damaged(); !slices.Equal(got, []string{"b"}) {
		t.Errorf("damaged: %v", got)
	}
}

func TestAReaderTellsOfADamagedHostmapOnce(t *testing.T) {
	dir := t.TempDir()
	s, r := mustOpen(t, dir), mustRead(t, dir)
	put(t, s, "a", 1, "a.test")
	if r.Lookup([]byte("unknown.test")); r.MetDamage() {
		t.Error("an unknown host counts as damage")
	}
	flipBit(t, indexPath(dir), bytes.Index(readFile(t, indexPath(dir)), []byte("a.test")))
	if _, found := r.Lookup([]byte("a.test")); found || !r.MetDamage() || r.MetDamage() {
		t.Errorf("found: %v; the damage was not told exactly once", found)
	}
}

func TestADeletedDirectoryIsMadeAndLockedAgain(t *testing.T) {
	dir := t.TempDir()
	s := mustOpen(t, dir)
	check(t, s.Commit([]Swap{stage(t, s, "a", 1, "a.test")}, []byte("mark")))
	check(t, os.RemoveAll(dir))
	check(t, s.Check())
	if s.Mark() != nil || s.Tenants() != 0 {
		t.Errorf("it still has the mark %q, and %d tenants", s.Mark(), s.Tenants())
	}
	if _, err := Open(dir); !errors.Is(err, ErrLocked) {
		t.Errorf("a second writer got %v", err)
	}
}
