package shield

import (
	"slices"
	"time"
)

// fanOut is how many parts a set of suspects is split into, if there are seats for them.
const fanOut = 3

// Inquest is the suspects that quarantine workers serve, a part in each seat. The zero value has none.
type Inquest struct{ parts map[int]*part }

type part struct {
	suspects []Suspect
	// shared stays set when the others have left, since what they did to the worker may yet kill it.
	shared bool
	loaded time.Time // zero until its worker has loaded it
}

// Open splits new suspects among free seats. Those that find no room stay where they are, until
// another failure names them.
func (q *Inquest) Open(suspects []Suspect, free []int) {
	known := map[string]bool{}
	for _, p := range q.parts {
		for _, s := range p.suspects {
			known[s.Tenant] = true
		}
	}
	suspects = slices.DeleteFunc(slices.Clone(suspects), func(s Suspect) bool { return known[s.Tenant] })
	suspects = suspects[:min(len(suspects), MaxSuspects-len(known))]
	free = slices.DeleteFunc(slices.Clone(free), func(seat int) bool { return q.parts[seat] != nil })
	if q.parts == nil {
		q.parts = map[int]*part{}
	}
	for i, some := range split(suspects, min(fanOut, len(free))) {
		q.parts[free[i]] = &part{suspects: some, shared: len(some) > 1}
	}
}

// Loaded starts the windows of the part in a seat, unless they have begun.
func (q *Inquest) Loaded(seat int, now time.Time) {
	if p := q.parts[seat]; p != nil && p.loaded.IsZero() {
		p.loaded = now
	}
}

// Interrupted says that the worker in a seat ended through no fault of its own. Its part starts again.
func (q *Inquest) Interrupted(seat int) {
	if p := q.parts[seat]; p != nil {
		p.loaded, p.shared = time.Time{}, len(p.suspects) > 1
	}
}

// Dismiss lets the suspects in a seat go untried.
func (q *Inquest) Dismiss(seat int) { delete(q.parts, seat) }

// Failed says that the worker in a seat failed by itself. A revision that was alone there is guilty,
// and any other part is split again, between that seat and the free ones.
func (q *Inquest) Failed(seat int, free []int) (guilty Swap, ok bool) {
	p := q.parts[seat]
	if p == nil {
		return Swap{}, false
	}
	delete(q.parts, seat)
	if !p.shared {
		return p.suspects[0].Swap, true
	}
	others := slices.DeleteFunc(slices.Clone(free), func(other int) bool { return other == seat })
	q.Open(p.suspects, slices.Insert(others, 0, seat))
	return Swap{}, false
}

// Review clears the suspects that have outlived their windows, and lets go of those no longer live.
func (q *Inquest) Review(now time.Time, live func(Swap) bool) {
	for seat, p := range q.parts {
		p.suspects = slices.DeleteFunc(p.suspects, func(s Suspect) bool {
			return !live(s.Swap) || !p.loaded.IsZero() && now.Sub(p.loaded) >= s.Window
		})
		if len(p.suspects) == 0 {
			delete(q.parts, seat)
		}
	}
}

// In returns the suspects in a seat. The slice is good until the Inquest next changes.
func (q *Inquest) In(seat int) []Suspect {
	if p := q.parts[seat]; p != nil {
		return p.suspects
	}
	return nil
}
