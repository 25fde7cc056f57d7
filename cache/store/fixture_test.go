package store

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	flatbuffers "github.com/google/flatbuffers/go"

	"lintel/cache/fb"
	"lintel/cache/hostmap"
)

// tester is what testing.T, testing.B and rapid.T share.
type tester interface {
	Helper()
	Fatalf(format string, args ...any)
	Cleanup(func())
}

func check(t tester, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

func digestOf(revision uint64) string { return fmt.Sprintf("%064x", revision) }

func flatOf(name string, revision uint64, hosts ...string) []byte {
	b := flatbuffers.NewBuilder(256)
	offsets := make([]flatbuffers.UOffsetT, len(hosts))
	for i, host := range hosts {
		offsets[i] = b.CreateString(host)
	}
	hostsAt, nameAt, digestAt := b.CreateVectorOfTables(offsets), b.CreateString(name), b.CreateString(digestOf(revision))
	fb.TenantStart(b)
	fb.TenantAddName(b, nameAt)
	fb.TenantAddRevision(b, revision)
	fb.TenantAddDigest(b, digestAt)
	fb.TenantAddHosts(b, hostsAt)
	fb.FinishTenantBuffer(b, fb.TenantEnd(b))
	return b.FinishedBytes()
}

func mustOpen(t tester, dir string) *Store {
	t.Helper()
	return mustOpenWith(t, dir, segmentTarget, checkpointInterval)
}

func mustOpenWith(t tester, dir string, segmentSize, maxTail int) *Store {
	t.Helper()
	tuned := testTuning()
	tuned.segmentSize, tuned.maxTail = segmentSize, maxTail
	return mustOpenTuned(t, dir, tuned)
}

// testTuning does not wait for the disk: the test of power cuts decides for itself what is durable.
func testTuning() tuning {
	tuned := usualTuning()
	tuned.reserveSize, tuned.sync = 4096, func(*os.File) error { return nil }
	return tuned
}

// compactAll compacts at once, as if every grace had run out.
func compactAll(t tester, s *Store, needed ...Location) {
	t.Helper()
	s.grace = 0
	pace := newPacer(context.Background(), 0)
	_, err := s.compact(pace, slices.Values(needed), wholeLog)
	check(t, err)
	check(t, s.redraft(pace))
}

func mustOpenTuned(t tester, dir string, tuned tuning) *Store {
	t.Helper()
	s, err := open(dir, tuned)
	check(t, err)
	t.Cleanup(func() { crash(t, s) })
	return s
}

// crash leaves the files as kill -9 would.
func crash(t tester, s *Store) {
	if s.lock != nil {
		check(t, s.release())
	}
}

func mustRead(t tester, dir string) *Reader {
	t.Helper()
	r, err := OpenReader(dir)
	check(t, err)
	t.Cleanup(func() { check(t, r.Close()) })
	return r
}

func stage(t tester, s *Store, name string, revision uint64, hosts ...string) Swap {
	t.Helper()
	locations, err := s.Stage([][]byte{flatOf(name, revision, hosts...)})
	check(t, err)
	return Swap{Name: name, Location: locations[0]}
}

// put makes a revision live, with the mark "name@revision".
func put(t tester, s *Store, name string, revision uint64, hosts ...string) Location {
	t.Helper()
	swap := stage(t, s, name, revision, hosts...)
	check(t, s.Commit([]Swap{swap}, fmt.Appendf(nil, "%s@%d", name, revision)))
	return swap.Location
}

func nameOf(n int) string { return fmt.Sprintf("tenant-%d", n) }
func hostOf(n int) string { return nameOf(n) + ".example.com" }

// populate makes the tenants from..to-1 live, with one commit.
func populate(t tester, s *Store, from, to int) {
	t.Helper()
	var flats [][]byte
	for n := from; n < to; n++ {
		flats = append(flats, flatOf(nameOf(n), 1, hostOf(n)))
	}
	locations, err := s.Stage(flats)
	check(t, err)
	swaps := make([]Swap, len(flats))
	for i, at := range locations {
		swaps[i] = Swap{Name: nameOf(from + i), Location: at}
	}
	check(t, s.Commit(swaps, []byte("populated")))
}

// served tells what a request for host would get: "name@revision", "miss" or an error.
func served(r *Reader, host string) string {
	ref, ok := r.Lookup([]byte(host))
	if !ok {
		return "miss"
	}
	entry, err := r.Open(ref.Location)
	if err != nil {
		return err.Error()
	}
	defer entry.Release()
	tenant := fb.GetRootAsTenant(entry.Bytes(), 0)
	if ref.Key != KeyOf(string(tenant.Name())) {
		return "another tenant's key"
	}
	return fmt.Sprintf("%s@%d", tenant.Name(), tenant.Revision())
}

func wantServed(t tester, r *Reader, host, want string) {
	t.Helper()
	if got := served(r, host); got != want {
		t.Fatalf("%s serves %q, want %q", host, got, want)
	}
}

func wantMark(t tester, s *Store, want string) {
	t.Helper()
	if got := s.Mark(); string(got) != want || want == "" && got != nil {
		t.Fatalf("mark is %q, want %q", got, want)
	}
}

func indexPath(dir string) string { return filepath.Join(dir, hostmap.FileName) }

func readFile(t tester, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	check(t, err)
	return data
}

func stat(t tester, path string) os.FileInfo {
	t.Helper()
	info, err := os.Stat(path)
	check(t, err)
	return info
}

// overwrite changes a file in place, so that mappings of it see the change.
func overwrite(t tester, path string, offset int, data []byte) {
	t.Helper()
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	check(t, err)
	_, err = file.WriteAt(data, int64(offset))
	check(t, err)
	check(t, file.Close())
}

func flipBit(t tester, path string, offset int) {
	t.Helper()
	overwrite(t, path, offset, []byte{readFile(t, path)[offset] ^ 1<<(offset/8%8)})
}

// snapshot is a directory's files, by name.
type snapshot map[string][]byte

func takeSnapshot(t tester, dir string) snapshot {
	t.Helper()
	files, err := os.ReadDir(dir)
	check(t, err)
	s := snapshot{}
	for _, file := range files {
		s[file.Name()] = readFile(t, filepath.Join(dir, file.Name()))
	}
	return s
}

func (s snapshot) restore(t tester, dir string) {
	t.Helper()
	check(t, os.RemoveAll(dir))
	check(t, os.Mkdir(dir, 0o700))
	for name, data := range s {
		check(t, os.WriteFile(filepath.Join(dir, name), data, 0o600))
	}
}

func (s snapshot) size() (size int) {
	for _, data := range s {
		size += len(data)
	}
	return size
}

func sameMark(a, b []byte) bool { return bytes.Equal(a, b) && (a == nil) == (b == nil) }
