package shield

import (
	"cmp"
	"slices"
	"time"

	"lintel/cache/store"
)

const (
	// A failure keeps happening when it has been seen streak times within streakSpan. Two are not
	// enough, since both workers of a shard may die of one event.
	streak     = 3
	streakSpan = 10 * time.Minute
	// strikesToVeto is how many failures must name a settled revision.
	strikesToVeto = 2
	// MaxSuspects bounds the revisions under inquest.
	MaxSuspects = 4096

	minWindow = 2 * time.Second
	maxWindow = 2 * time.Minute
)

// Evidence is what a process left behind when it failed by itself.
type Evidence struct {
	Running []store.Location
	Held    map[store.Location]time.Duration
	// Profiles has what those of Running were linked with. Blame wants one of each pair chosen first.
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

// Finding is what a failure comes to. With neither field set, the recent revisions are innocent.
type Finding struct {
	// Named has a strike more than the journal's page.
	Named    *Page
	Suspects []Suspect
}

// Guilty reports whether the named revision is to be vetoed.
func (f Finding) Guilty() bool {
	return f.Named != nil && (f.Named.Live.Standing != Settled || f.Named.Strikes >= strikesToVeto)
}

// Blame weighs a worker's failure.
func (j *Journal) Blame(e Evidence, now time.Time) Finding {
	var running []Page
	for _, l := range e.Running {
		if page, ok := j.recentAt(l, now); ok {
			running = append(running, page)
		}
	}
	if len(e.Running) > 0 && len(running) == 0 {
		return Finding{}
	}
	if _, named := e.Named(); named {
		running[0].Strikes++
		return Finding{Named: &running[0]}
	}

	j.nameless = append(j.nameless[max(0, len(j.nameless)+1-streak):], now)
	held := j.Held(e, now)
	unproved := slices.DeleteFunc(slices.Clone(held), func(s Suspect) bool { return s.Standing == Settled })
	if len(unproved) > 0 || len(j.nameless) < streak || now.Sub(j.nameless[0]) > streakSpan {
		return Finding{Suspects: unproved}
	}
	return Finding{Suspects: held}
}

// Held returns the recent revisions that a process held, those that it got last first.
func (j *Journal) Held(e Evidence, now time.Time) (suspects []Suspect) {
	for l, held := range e.Held {
		page, ok := j.recentAt(l, now)
		if _, vetoed := page.Vetoed(page.Live.Revision); ok && !vetoed {
			suspects = append(suspects, Suspect{page.Live, min(max(held+held/2, minWindow), maxWindow)})
		}
	}
	slices.SortFunc(suspects, func(a, b Suspect) int {
		return cmp.Or(cmp.Compare(e.Held[a.Location], e.Held[b.Location]), cmp.Compare(a.Tenant, b.Tenant))
	})
	return suspects
}

// split cuts suspects into n even parts, or fewer if there are not so many.
func split(suspects []Suspect, n int) (parts [][]Suspect) {
	n = min(n, len(suspects))
	for i := range n {
		parts = append(parts, slices.Clone(suspects[i*len(suspects)/n:(i+1)*len(suspects)/n]))
	}
	return parts
}
