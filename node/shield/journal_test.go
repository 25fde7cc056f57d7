package shield

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"syscall"
	"testing"
	"time"

	"lintel/cache/store"
)

func tenantAt(l store.Location) (string, bool) { return fmt.Sprint("t", l), true }

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, dir string) *Journal {
	t.Helper()
	j, err := Open(dir, tenantAt)
	check(t, err)
	t.Cleanup(func() { _ = j.table.medium.(io.Closer).Close() })
	return j
}

func write(t *testing.T, j *Journal, pages ...Page) {
	t.Helper()
	check(t, j.Write(epoch(), pages...))
}

// fallback is how far a member's predecessor is from it.
const fallback = 1 << 30

// members returns the pages of an import that changes n tenants.
func members(first, n int, standing Standing) (pages []Page) {
	for l := uint64(first); len(pages) < n; l++ {
		tenant, _ := tenantAt(store.Location(l))
		pages = append(pages, Page{Tenant: tenant, Live: swapOf(tenant, l, standing), Earlier: []Swap{swapOf(tenant, l+fallback, Settled)}})
	}
	return pages
}

func sizeOf(t *testing.T, dir string) (size int64) {
	t.Helper()
	files, err := os.ReadDir(dir)
	check(t, err)
	for _, file := range files {
		info, err := file.Info()
		check(t, err)
		size += info.Size()
	}
	return size
}

func TestEveryMemberOfABigImportCanBeBlamedAfterARestart(t *testing.T) {
	dir, pages := t.TempDir(), members(10, 25_000, Trial) // four levels
	write(t, open(t, dir), pages...)

	j := open(t, dir)
	for _, page := range pages {
		found, recent := j.recentAt(page.Live.Location, epoch())
		if !recent || found.Live != page.Live || !slices.Equal(found.Earlier, page.Earlier) {
			t.Fatalf("%s: found %+v", page.Tenant, found)
		}
	}
	if len(j.unsaved)+len(j.vetoed) > 0 {
		t.Errorf("%d pages are in the heap", len(j.unsaved)+len(j.vetoed))
	}
	kept := slices.Sorted(j.Fallbacks(epoch()))
	if !slices.EqualFunc(kept, pages, func(l store.Location, p Page) bool { return l == p.Earlier[0].Location }) {
		t.Errorf("%d fallbacks for %d members", len(kept), len(pages))
	}
}

func TestTheFilesLevelOff(t *testing.T) {
	dir := t.TempDir()
	j := open(t, dir)
	const perDay, days = 500, 20
	var largest int64
	for day := range days {
		now := epoch().Add(time.Duration(day) * memory)
		pages := members(10+day*perDay, perDay, Settled)
		for i := range pages {
			pages[i].Live.At = now
		}
		check(t, j.Write(now, pages...))
		check(t, j.Write(now, Page{Tenant: "shop"}.WithVeto(1, string(make([]byte, reserve/50))), Page{Tenant: "shop"}))
		if got := len(slices.Collect(j.Fallbacks(now))); got != perDay {
			t.Fatalf("day %d has %d fallbacks", day, got)
		}
		largest = max(largest, sizeOf(t, dir))
	}
	if limit := int64(reserve + 5*firstBuckets*bucketSize); largest > limit { // two levels
		t.Errorf("they grew to %d bytes", largest)
	}
	if vetoes := open(t, dir).Vetoes(); len(vetoes) > 0 {
		t.Errorf("lifted vetoes came back: %d", len(vetoes))
	}
}

// fullDisk refuses all writes.
type fullDisk struct{ *os.File }

func (fullDisk) WriteAt([]byte, int64) (int, error) { return 0, syscall.ENOSPC }

func TestAVetoNeedsNoFreeSpace(t *testing.T) {
	dir, pages := t.TempDir(), members(10, 2, Trial)
	j := open(t, dir)
	write(t, j, pages[0])
	size := sizeOf(t, dir)
	j.table.medium = fullDisk{j.table.medium.(*os.File)}
	if j.Write(epoch(), pages[1]) == nil {
		t.Error("a refused write was not reported")
	}
	found, recent := j.recentAt(pages[1].Live.Location, epoch())
	if !recent {
		t.Fatal("the page that the disk refused was forgotten")
	}
	vetoed := found.WithVeto(11, "it crashed").Revert(func(Swap) bool { return true })
	_ = j.Write(epoch(), vetoed) // the table refuses it
	again := open(t, dir)
	if got := again.Page("t11"); got.Live.Revision != 11+fallback || !slices.Equal(again.Vetoes(), vetoed.Vetoes) || sizeOf(t, dir) != size {
		t.Errorf("read back as %+v, from %d bytes that were %d", got, sizeOf(t, dir), size)
	}
}

func TestDamageCostsOnlyWhatItTouches(t *testing.T) {
	dir, pages := t.TempDir(), members(10, 3000, Trial)
	j := open(t, dir)
	write(t, j, append(pages, Page{Tenant: "blog"}.WithVeto(4, "it crashed"))...)
	_, at, err := j.table.find(keyOf("t10"), epoch())
	check(t, err)
	check(t, writeAt(filepath.Join(dir, "swaps"), 0, []byte{0xff}, int(at)+swapsAt, false))
	check(t, writeAt(j.file.path, 0, []byte("\n"+`{"Tenant":"blog","Li`), j.file.end, false))

	write(t, open(t, dir), Page{Tenant: "shop"}.WithVeto(2, "it hung"))
	j = open(t, dir)
	if got := j.Vetoes(); !slices.Equal(got, []Veto{{"blog", 4, "it crashed"}, {"shop", 2, "it hung"}}) {
		t.Errorf("vetoes: %+v", got)
	}
	pages[0] = Page{Tenant: "t10"}
	for _, want := range pages {
		if got := j.Page(want.Tenant); !reflect.DeepEqual(got, want) {
			t.Fatalf("got %+v, want %+v", got, want)
		}
	}
}

func TestTheOldestVetoGivesWay(t *testing.T) {
	dir, pages := t.TempDir(), members(10, maxVetoed+1, Trial)
	for i := range pages {
		pages[i] = pages[i].WithVeto(1, "it crashed")
	}
	write(t, open(t, dir), pages...)
	j := open(t, dir)
	if _, kept := j.Vetoed("t10", 1); kept || len(j.Vetoes()) != maxVetoed {
		t.Errorf("there are %d, and the oldest is kept: %v", len(j.Vetoes()), kept)
	}
}
