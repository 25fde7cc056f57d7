package shield

import (
	"slices"
	"time"

	"lintel/cache/store"
)

const (
	// memory is how long a swap counts as recent, unless it is still on trial.
	memory = 24 * time.Hour
	// maxEarlier and maxVetoes bound what is kept of one tenant.
	maxEarlier = 3
	maxVetoes  = 8
)

// Standing is how far a revision has proved itself.
type Standing uint8

// The standings, from the least proved.
const (
	Trial Standing = iota
	Soaking
	Settled
)

// Swap is a revision that was made live. One with no Location is the tenant's removal.
type Swap struct {
	Tenant   string
	Revision uint64
	Location store.Location
	Standing Standing
	At       time.Time
}

func (s Swap) recent(now time.Time) bool {
	return s.Location != 0 && (s.Standing == Trial || now.Sub(s.At) < memory)
}

// Veto is a revision that the node refuses to serve.
type Veto struct {
	Tenant   string
	Revision uint64
	Reason   string
}

// Page is all that the journal knows of one tenant.
type Page struct {
	Tenant  string
	Live    Swap   `json:",omitzero"`
	Earlier []Swap `json:",omitempty"` // served off trial, the latest first
	Vetoes  []Veto `json:",omitempty"`
}

// Vetoed returns why a revision is vetoed, if it is.
func (p Page) Vetoed(revision uint64) (reason string, ok bool) {
	for _, veto := range p.Vetoes {
		if veto.Revision == revision {
			return veto.Reason, true
		}
	}
	return "", false
}

// Applied returns the page after next has been applied. Of was, which the cache had live until then,
// only the revision and its location are needed.
func (p Page) Applied(next, was Swap) Page {
	if next.Standing != Trial {
		p.Vetoes = nil
	}
	switch {
	case next.Location == 0:
		return Page{Tenant: p.Tenant, Vetoes: p.Vetoes}
	case next.Location == p.Live.Location, p.repairedBy(next, was):
		p.Live.Location, p.Live.Standing = next.Location, next.Standing
		return p
	case was.Location == p.Live.Location:
		was = p.Live
	default:
		was.Tenant, was.Standing = p.Tenant, Settled
	}
	earlier := slices.Clone(p.Earlier)
	if was.Location != 0 && was.Standing != Trial {
		earlier = slices.Insert(earlier, 0, was)
	}
	// To go back to a revision is to give up those that came after it.
	if i := slices.IndexFunc(earlier, func(s Swap) bool { return s.Revision == next.Revision }); i >= 0 {
		if next.Standing == Settled {
			next.At = earlier[i].At
		}
		earlier = earlier[i+1:]
	}
	p.Live, p.Earlier = next, earlier[:min(len(earlier), maxEarlier)]
	return p
}

// repairedBy reports whether next is only another copy of the live revision, whose entry may be lost.
func (p Page) repairedBy(next, was Swap) bool {
	return next.Revision == p.Live.Revision && next.Standing >= p.Live.Standing && (was.Location == 0 || was.Revision == next.Revision)
}

// Predecessor returns the last revision that was served off trial, is not vetoed, and is usable.
func (p Page) Predecessor(usable func(Swap) bool) (Swap, bool) {
	for _, earlier := range p.Earlier {
		if _, vetoed := p.Vetoed(earlier.Revision); !vetoed && usable(earlier) {
			return earlier, true
		}
	}
	return Swap{}, false
}

// MayVeto reports whether the live revision is unproved, or is recent and has a predecessor.
func (p Page) MayVeto(live Swap, now time.Time, usable func(Swap) bool) bool {
	if live.Standing != Settled {
		return true
	}
	_, ok := p.Predecessor(usable)
	return ok && p.Live.Location == live.Location && p.Live.recent(now)
}

// WithVeto returns the page with a revision vetoed. Revert says what takes its place.
func (p Page) WithVeto(revision uint64, reason string) Page {
	if _, vetoed := p.Vetoed(revision); !vetoed {
		kept := p.Vetoes[max(0, len(p.Vetoes)+1-maxVetoes):]
		p.Vetoes = append(slices.Clone(kept), Veto{p.Tenant, revision, reason})
		p.Earlier = slices.DeleteFunc(slices.Clone(p.Earlier), func(s Swap) bool { return s.Revision == revision })
	}
	return p
}

// Revert returns the page with the predecessor live. With none, an unproved revision is removed, and
// a settled one stays: it has served well, and the tenant would otherwise have nothing.
func (p Page) Revert(usable func(Swap) bool) Page {
	if earlier, ok := p.Predecessor(usable); ok {
		p.Live, p.Earlier = earlier, p.Earlier[slices.Index(p.Earlier, earlier)+1:]
	} else if p.Live.Standing != Settled {
		return Page{Tenant: p.Tenant, Vetoes: p.Vetoes}
	}
	return p
}

// blank reports whether the page holds nothing that could be acted on.
func (p Page) blank() bool {
	return len(p.Vetoes) == 0 && (p.Live.Location == 0 || p.Live.Standing == Settled && len(p.Earlier) == 0)
}
