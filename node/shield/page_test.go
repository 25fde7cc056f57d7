package shield

import (
	"reflect"
	"strings"
	"testing"
	"time"

	"lintel/cache/store"
)

func epoch() time.Time { return time.Unix(1_800_000_000, 0) }

// swapOf puts a revision at the location of the same number.
func swapOf(tenant string, revision uint64, standing Standing) Swap {
	return Swap{Tenant: tenant, Revision: revision, Location: store.Location(revision), Standing: standing, At: epoch()}
}

// play runs a script of steps: t, s or g and a revision apply it on trial, soaking or good, and v vetoes it.
func play(script string, usable func(Swap) bool) Page {
	page := Page{Tenant: "shop"}
	for step := range strings.FieldsSeq(script) {
		revision := uint64(step[1] - '0')
		if step[0] == 'v' {
			page = page.WithVeto(revision, "it crashed").Revert(usable)
		} else {
			page = page.Applied(swapOf("shop", revision, Standing(strings.IndexByte("tsg", step[0]))), page.Live)
		}
	}
	return page
}

func TestWhatAVetoGoesBackTo(t *testing.T) {
	for _, c := range []struct {
		name, script string
		live         uint64
		vetoes       int
	}{
		{"the one before", "g1 t2 v2", 1, 1},
		{"never a trial", "g1 t2 t3 v3", 1, 1},
		{"one that soaks", "g1 t2 s2 t3 v3", 2, 1},
		{"further at the next veto", "g1 s2 t3 v3 v2", 1, 2},
		{"not one that was rolled back", "g1 s2 g1 t3 v3 v1", 1, 2},
		{"not one that is unusable", "g1 g9 t2 v2", 1, 1},
		{"a first trial is removed", "t1 v1", 0, 1},
		{"a first soak is removed", "t1 s1 v1", 0, 1},
		{"a first good one stays", "g1 v1", 1, 1},
		{"not past a removal", "g1 g0 t2 v2", 0, 1},
		{"another trial keeps the veto", "g1 t2 v2 t3", 3, 1},
		{"its completion drops it", "g1 t2 v2 t3 s3", 3, 0},
		{"so does a rollback", "g1 t2 v2 g1", 1, 0},
	} {
		page := play(c.script, func(s Swap) bool { return s.Revision != 9 })
		if page.Live.Revision != c.live || len(page.Vetoes) != c.vetoes {
			t.Errorf("%s: %q leaves %+v", c.name, c.script, page)
		}
	}
}

func TestARevisionFromBeforeTheJournalIsAPredecessor(t *testing.T) {
	page := Page{Tenant: "shop"}.Applied(swapOf("shop", 8, Trial), Swap{Revision: 7, Location: 7})
	if got, ok := page.Predecessor(func(Swap) bool { return true }); !ok || got != (Swap{Tenant: "shop", Revision: 7, Location: 7, Standing: Settled}) {
		t.Errorf("it is %+v", got)
	}
}

func TestAnotherCopyOfTheLiveRevisionChangesOnlyItsLocation(t *testing.T) {
	for _, script := range []string{"g1 t2", "g1 s2", "g1 g2"} {
		page := play(script, nil)
		for _, was := range []Swap{page.Live, {}} { // sound, and damaged
			repaired, want := page.Live, page
			repaired.Location, repaired.At, want.Live.Location = 77, epoch().Add(2*memory), 77
			if got := page.Applied(repaired, was); !reflect.DeepEqual(got, want) {
				t.Errorf("%q, after %+v: got %+v", script, was, got)
			}
		}
	}
	repaired := Swap{Tenant: "shop", Revision: 7, Location: 77, Standing: Settled, At: epoch()}
	for _, was := range []Swap{{Revision: 7, Location: 7}, {}} {
		if got := (Page{Tenant: "shop"}).Applied(repaired, was); !got.blank() {
			t.Errorf("a forgotten revision, after %+v: got %+v", was, got)
		}
	}
}
