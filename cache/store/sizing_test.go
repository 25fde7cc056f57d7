package store

import (
	"os"
	"testing"

	flatbuffers "github.com/google/flatbuffers/go"

	"lintel/cache/fb"
)

func TestShardSizeIsTheTenantsOrElseItsProfiles(t *testing.T) {
	dir := t.TempDir()
	s := mustOpen(t, dir)
	r := mustRead(t, dir)
	set := func(name, profile string, size uint16) {
		b := flatbuffers.NewBuilder(256)
		nameAt, profileAt := b.CreateString(name), b.CreateString(profile)
		fb.TenantStart(b)
		fb.TenantAddName(b, nameAt)
		fb.TenantAddProfile(b, profileAt)
		fb.TenantAddShardSize(b, size)
		fb.FinishTenantBuffer(b, fb.TenantEnd(b))
		locations, err := s.Stage([][]byte{b.FinishedBytes()})
		check(t, err)
		check(t, s.Commit([]Swap{{Name: name, Location: locations[0]}}, nil))
	}
	want := func(size int) {
		t.Helper()
		if got := r.ShardSize(KeyOf("shop")); got != size {
			t.Errorf("the size is %d, want %d", got, size)
		}
	}
	set("profiles/p", "", 3)
	set("shop", "profiles/p", 5)
	want(5)
	set("shop", "", 0)
	want(0)
	set("shop", "profiles/p", 0)
	want(3)
	set("profiles/p", "", 7)
	want(7)
	if n := testing.AllocsPerRun(100, func() { r.ShardSize(KeyOf("shop")) }); n != 0 {
		t.Errorf("%v allocations", n)
	}

	compactAll(t, s)
	check(t, s.Close())
	check(t, os.Remove(indexPath(dir)))
	s, r = mustOpen(t, dir), mustRead(t, dir)
	want(7)
	check(t, s.Commit([]Swap{{Name: "shop"}}, nil))
	want(0)
}
