package shield

import (
	"cmp"
	"slices"
	"time"

	"lintel/cache/store"
)

const (
	minWindow = 2 * time.Second
	maxWindow = 2 * time.Minute
)

// Evidence is what a process left behind when it failed by itself.
type Evidence struct {
	Running []store.Location
	Held    map[store.Location]time.Duration
	// Profiles has what those of Running were linked with. One of each pair must be chosen.
	Profiles map[store.Location]store.Location
}

// Named returns the one revision that the process was running for, if there was just one.
func (e Evidence) Named() (store.Location, bool) {
	if len(e.Running) == 0 || slices.Min(e.Running) != slices.Max(e.Running) {
		return 0, false
	}
	return e.Running[0], true
}

// Suspect is a revision that is tried apart. It is cleared if nothing fails within Window.
type Suspect struct {
	Swap
	Window time.Duration
}

// WindowAfter returns the Window for a revision that a process had held for so long when it failed.
func WindowAfter(held time.Duration) time.Duration {
	return min(max(held+held/2, minWindow), maxWindow)
}

// Held returns the recent revisions that a process held, those that it got last first.
func (j *Journal) Held(e Evidence, now time.Time) (suspects []Suspect) {
	for l, held := range e.Held {
		page, ok := j.recentAt(l, now)
		if _, vetoed := page.Vetoed(page.Live.Revision); ok && !vetoed {
			suspects = append(suspects, Suspect{page.Live, WindowAfter(held)})
		}
	}
	LatestFirst(suspects, e)
	return suspects
}

// LatestFirst sorts suspects by how long a process had held them.
func LatestFirst(suspects []Suspect, e Evidence) {
	slices.SortFunc(suspects, func(a, b Suspect) int {
		return cmp.Or(cmp.Compare(e.Held[a.Location], e.Held[b.Location]), cmp.Compare(a.Tenant, b.Tenant))
	})
}

// split cuts suspects into n even parts, or fewer if there are not so many.
func split[S Suspect | *Case](suspects []S, n int) (parts [][]S) {
	n = min(n, len(suspects))
	for i := range n {
		parts = append(parts, slices.Clone(suspects[i*len(suspects)/n:(i+1)*len(suspects)/n]))
	}
	return parts
}
