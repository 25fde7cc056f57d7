package hostmap

import (
	"fmt"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"

	"golang.org/x/sys/unix"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newIndex(t *testing.T, room Room) (*Writer, *Reader) {
	dir := t.TempDir()
	w, err := Build(dir, room, (*os.File).Sync, func(*Writer) ([]byte, error) { return nil, nil })
	check(t, err)
	r, err := OpenReader(dir)
	check(t, err)
	t.Cleanup(func() { r.Close(); check(t, w.Close()) })
	return w, r
}

func bind(host string, location uint64) Binding {
	kind, key := HostKey([]byte(host))
	return Binding{Kind: kind, Key: key, Value: Value{Location: location}}
}

func wantHost(t *testing.T, r *Reader, host string, want uint64) {
	t.Helper()
	if value, ok := r.Host([]byte(host)); ok != (want != 0) || ok && value.Location != want {
		t.Fatalf("%s gives %v, %v; want %d", host, value, ok, want)
	}
}

func TestCollidingHostsKeepTheirOwnValues(t *testing.T) {
	w, r := newIndex(t, Room{})
	// Two hosts with the same tag and nearly the same hash: only their keys tell them apart.
	seen := map[uint64]string{}
	var first, second string
	for n := 0; first == ""; n++ {
		second = fmt.Sprint("host-", n)
		likeness := w.hash(Exact, []byte(second)) & (0xFFF<<52 | tagMask)
		first, seen[likeness] = seen[likeness], second
	}
	check(t, w.Apply([]Binding{bind(first, 1)}))
	wantHost(t, r, second, 0)
	check(t, w.Apply([]Binding{bind(second, 2)}))
	wantHost(t, r, first, 1)
	check(t, w.Apply([]Binding{bind(first, 0)}))
	wantHost(t, r, second, 2)
}

func TestDamagedHostDoesNotFallToAWildcard(t *testing.T) {
	w, r := newIndex(t, Room{})
	exact := bind("a.test", 1)
	check(t, w.Apply([]Binding{exact, bind("*.test", 2)}))
	at, err := w.probe(w.hash(Exact, exact.Key), Exact, exact.Key)
	check(t, err)
	slot := w.data[slotsAt+8*at.index:][:8]
	for _, part := range [][]byte{slot, w.data[at.offset:][:keyAt+len(exact.Key)]} {
		for bit := range 8 * len(part) {
			part[bit/8] ^= 1 << (bit % 8)
			wantHost(t, r, "a.test", 0)
			part[bit/8] ^= 1 << (bit % 8)
		}
	}
	wantHost(t, r, "a.test", 1)
	clear(slot)
	wantHost(t, r, "a.test", 0)
}

func TestHostNeverMissesBetweenExactAndWildcard(t *testing.T) {
	const flips = 100_000
	w, r := newIndex(t, Room{cells: flips, bytes: flips * 40})
	turns := [][]Binding{{bind("*.test", 1), bind("a.test", 0)}, {bind("a.test", 2), bind("*.test", 0)}}
	check(t, w.Apply(turns[1]))
	var finished atomic.Bool
	misses := make(chan int)
	go func() {
		count := 0
		for !finished.Load() {
			if _, ok := r.Host([]byte("a.test")); !ok {
				count++
			}
		}
		misses <- count
	}()
	var err error
	for i := 0; i < flips && err == nil; i++ {
		err = w.Apply(turns[i%2])
	}
	finished.Store(true)
	if count := <-misses; count > 0 || err != nil {
		t.Errorf("%d misses, %v", count, err)
	}
}

func TestReaderStaysWithAFileThatWasRetiredButNotReplaced(t *testing.T) {
	w, r := newIndex(t, Room{})
	check(t, w.Apply([]Binding{bind("a.test", 1)}))
	check(t, w.Retire())
	wantHost(t, r, "a.test", 1)
	next, err := OpenWriter(filepath.Dir(w.path), w.sync)
	check(t, err)
	defer next.Close()
	if !next.Reachable() {
		t.Error("the next writer left the file retired")
	}
}

func TestApplyingAgainWritesNothing(t *testing.T) {
	w, r := newIndex(t, Room{})
	bindings := []Binding{bind("a.test", 1), bind("a.test", 0), bind("a.test", 2)}
	check(t, w.Apply(bindings))
	next, err := OpenWriter(filepath.Dir(w.path), w.sync)
	check(t, err)
	defer next.Close()
	check(t, unix.Mprotect(next.data, unix.PROT_READ)) // a write, which a reader might see, now fails
	check(t, next.Apply(bindings))
	wantHost(t, r, "a.test", 2)
}
