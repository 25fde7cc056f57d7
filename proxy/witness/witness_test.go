package witness

import (
	"errors"
	"maps"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"testing"

	"lintel/cache/store"
)

// pathVariable makes the test binary a process that dies in mid-work, with its record at this path.
const pathVariable = "LINTEL_TEST_WITNESS"

func TestMain(m *testing.M) {
	path := os.Getenv(pathVariable)
	if path == "" {
		os.Exit(m.Run())
	}
	r, err := Create(path)
	if err != nil {
		panic(err)
	}
	for l := range store.Location(4) {
		r.Loaded(l)
	}
	r.Released(2)
	r.Enter(1).Leave()
	r.Enter(3)
	r.Enter(3)
	r.Enter(3).Leave()
	_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
	select {}
}

func newRecord(t testing.TB) (*Record, string) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "witness")
	r, err := Create(path)
	if err != nil {
		t.Fatal(err)
	}
	return r, path
}

func expect(t *testing.T, path string, running, held []store.Location) Testimony {
	t.Helper()
	got, err := Read(path)
	if err != nil || !slices.Equal(got.Running, running) || !slices.Equal(slices.Sorted(maps.Keys(got.Held)), held) {
		t.Fatalf("got %v, %v; want %v running and %v held", got, err, running, held)
	}
	return got
}

func TestTestimonyOutlivesItsProcess(t *testing.T) {
	predecessor, path := newRecord(t)
	cmd := exec.CommandContext(t.Context(), os.Args[0])
	cmd.Env = append(os.Environ(), pathVariable+"="+path)
	if output, err := cmd.CombinedOutput(); err == nil || len(output) > 0 {
		t.Fatalf("it ended with %v: %s", err, output)
	}
	predecessor.Enter(9)
	got := expect(t, path, []store.Location{3}, []store.Location{1, 3})
	if got.Held[3] <= 0 || got.Held[1] < got.Held[3] {
		t.Errorf("the ages are %v", got.Held)
	}
}

func TestAFullRecordKeepsTheNewest(t *testing.T) {
	r, path := newRecord(t)
	var all []store.Location
	for l := range store.Location(maxHeld + 1) {
		all = append(all, l+1)
		r.Loaded(l + 1)
	}
	expect(t, path, nil, all[1:])
	r.Released(all[maxHeld])
	r.Loaded(1) // it takes the free slot, and not the oldest
	expect(t, path, nil, all[:maxHeld])
}

func TestMarksLeaveNothingBehind(t *testing.T) {
	r, path := newRecord(t)
	r.Enter(99)
	var callers sync.WaitGroup
	for l := range store.Location(8) {
		callers.Go(func() {
			marks := make([]Mark, maxRunning) // together, more than fit
			for i := range marks {
				marks[i] = r.Enter(l + 1)
			}
			for _, m := range marks {
				m.Leave()
			}
		})
	}
	callers.Wait()
	expect(t, path, []store.Location{99}, nil)
	if got := testing.AllocsPerRun(100, func() { r.Enter(1).Leave() }); got != 0 {
		t.Errorf("a mark takes %v allocations", got)
	}
}

func TestOtherFilesAreRefused(t *testing.T) {
	path := filepath.Join(t.TempDir(), "witness")
	for _, size := range []int{0, fileSize - 1, fileSize} {
		if err := os.WriteFile(path, make([]byte, size), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := Read(path); !errors.Is(err, errFormat) {
			t.Errorf("%d zeros: got %v", size, err)
		}
	}
}

func BenchmarkMark(b *testing.B) {
	r, _ := newRecord(b)
	client, method, path := netip.MustParseAddr("192.0.2.1"), []byte("GET"), []byte("/assets/images/product-1234.jpg")
	for b.Loop() {
		mark := r.Enter(1)
		mark.Serving(client, method, path)
		mark.Leave()
	}
}

func TestAFavouredRevisionOutlastsAScan(t *testing.T) {
	path := filepath.Join(t.TempDir(), "witness")
	record, err := Create(path)
	if err != nil {
		t.Fatal(err)
	}
	record.Loaded(1)
	record.Loaded(2)
	record.Favour(1)
	for i := range store.Location(2 * maxHeld) {
		record.Loaded(10 + i)
	}
	testimony, err := Read(path)
	_, favoured := testimony.Held[1]
	_, other := testimony.Held[2]
	if err != nil || !favoured || other {
		t.Errorf("the favoured one is held: %t; the other: %t; error: %v", favoured, other, err)
	}
}
