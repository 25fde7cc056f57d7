package shield

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"lintel/cache/store"
)

const (
	// memory is how long a swap counts as recent, unless it is still on trial.
	memory = 24 * time.Hour
	// maxTenants bounds the journal. Those furthest from a trial are forgotten first.
	maxTenants = 1 << 17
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
	Strikes int    `json:",omitempty"` // failures that have named Live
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
	case next.Location == p.Live.Location:
		p.Live.Standing = next.Standing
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
	p.Live, p.Earlier, p.Strikes = next, earlier[:min(len(earlier), maxEarlier)], 0
	return p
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
		p.Live, p.Earlier, p.Strikes = earlier, p.Earlier[slices.Index(p.Earlier, earlier)+1:], 0
	} else if p.Live.Standing != Settled {
		return Page{Tenant: p.Tenant, Vetoes: p.Vetoes}
	}
	return p
}

// blank reports whether the page holds nothing that could be acted on.
func (p Page) blank() bool {
	return len(p.Vetoes) == 0 && (p.Live.Location == 0 || p.Live.Standing == Settled && len(p.Earlier) == 0)
}

func (p Page) recent(now time.Time) bool {
	return p.Live.Location != 0 && (p.Live.Standing == Trial || now.Sub(p.Live.At) < memory)
}

// Journal is a node's recent swaps and its vetoes. The zero value is empty.
type Journal struct {
	pages    map[string]Page
	vetoed   map[string]bool
	nameless []time.Time // the latest failures that named nothing
}

// Page returns what is known of a tenant, which may be nothing.
func (j *Journal) Page(tenant string) Page {
	page := j.pages[tenant]
	page.Tenant = tenant
	return page
}

// Put replaces a tenant's page, and reports whether that changed anything.
func (j *Journal) Put(page Page) (changed bool) {
	if j.pages == nil {
		j.pages, j.vetoed = map[string]Page{}, map[string]bool{}
	}
	old, known := j.pages[page.Tenant]
	delete(j.vetoed, page.Tenant)
	if page.blank() {
		delete(j.pages, page.Tenant)
		return known
	}
	if j.pages[page.Tenant] = page; len(page.Vetoes) > 0 {
		j.vetoed[page.Tenant] = true
	}
	return old.Live != page.Live || old.Strikes != page.Strikes || !slices.Equal(old.Vetoes, page.Vetoes)
}

// Vetoes lists them all, by tenant.
func (j *Journal) Vetoes() (vetoes []Veto) {
	for _, tenant := range slices.Sorted(maps.Keys(j.vetoed)) {
		vetoes = append(vetoes, j.pages[tenant].Vetoes...)
	}
	return vetoes
}

// prune forgets what is no longer recent, and what exceeds limit. A veto is never forgotten.
func (j *Journal) prune(now time.Time, limit int) {
	var swaps []Swap
	for tenant, page := range j.pages {
		switch {
		case j.vetoed[tenant]:
		case page.recent(now):
			swaps = append(swaps, page.Live)
		default:
			delete(j.pages, tenant)
		}
	}
	slices.SortFunc(swaps, func(a, b Swap) int { return cmp.Or(cmp.Compare(a.Standing, b.Standing), b.At.Compare(a.At)) })
	for _, swap := range swaps[min(len(swaps), limit):] {
		delete(j.pages, swap.Tenant)
	}
}
