package shield

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"lintel/proxy/shard"
)

const (
	// fanOut is how many parts a set of suspects is split into, if there are seats for them.
	fanOut = 4
	// MaxSuspects bounds the tenants under inquest.
	MaxSuspects = 4096
)

// Case is a tenant in quarantine. A suspect is cleared if nothing fails within its Window. A Case
// with no Window is a convict's, or is there by an operator's order alone.
type Case struct {
	Suspect
	Convicted, ByHand bool
	Reason            string // a clause
	Since, Until      time.Time
	Seat              int

	background bool      // it may fail with no request, in any worker that holds it
	points     int       // towards a conviction
	cohort     *clue     // the failure that nominated it among others, if one did
	tried      time.Time // zero until its worker has loaded it
}

// Suspected reports whether the tenant is being tried.
func (c Case) Suspected() bool { return c.Window > 0 }

// Inquest is who is in quarantine on a node, in which seat and why, and what is remembered of earlier failures.
type Inquest struct {
	cases map[string]*Case
	// guests counts those that a seat's worker has been given. It includes those that have left, since
	// what they did to the worker may yet kill it.
	guests [shard.QuarantineSeats]int

	docket  Docket
	changed bool // the docket, since it was last taken

	clues  []*clue
	losses []loss
	named  map[string]int       // how often a tenant has been nominated by name
	heard  map[string]time.Time // the latest conviction of a tenant on another node
}

// NewInquest takes up a docket. Its tenants return to quarantine at the first Review.
func NewInquest(d Docket) *Inquest {
	q := &Inquest{cases: map[string]*Case{}, named: map[string]int{}, heard: map[string]time.Time{}}
	q.docket = Docket{Sentences: map[string]Sentence{}, Orders: map[string]string{}}
	maps.Copy(q.docket.Sentences, d.Sentences)
	maps.Copy(q.docket.Orders, d.Orders)
	return q
}

// Case returns a tenant's, if it is in quarantine.
func (q *Inquest) Case(tenant string) (Case, bool) {
	if c := q.cases[tenant]; c != nil {
		return *c, true
	}
	return Case{}, false
}

// Cases lists them all, by tenant.
func (q *Inquest) Cases() (cases []Case) {
	for _, c := range q.where(func(*Case) bool { return true }) {
		cases = append(cases, *c)
	}
	return cases
}

func (q *Inquest) where(wanted func(*Case) bool) (cases []*Case) {
	for _, c := range q.cases {
		if wanted(c) {
			cases = append(cases, c)
		}
	}
	slices.SortFunc(cases, func(a, b *Case) int { return cmp.Compare(a.Tenant, b.Tenant) })
	return cases
}

func (q *Inquest) in(seat int) []*Case { return q.where(func(c *Case) bool { return c.Seat == seat }) }

// Staffed reports whether a seat has a worker, or needs one.
func (q *Inquest) Staffed(seat int) bool { return q.guests[seat] > 0 }

// Inherited says that a seat has a worker of an earlier master's, which has held nobody knows whom.
func (q *Inquest) Inherited(seat int) { q.guests[seat]++ }

// seat gives cases the seat of a ward that has had the fewest guests.
func (q *Inquest) seat(ward shard.Ward, cases ...*Case) {
	first, end := ward.Seats()
	seat := first + slices.Index(q.guests[first:end], slices.Min(q.guests[first:end]))
	q.guests[seat] += len(cases)
	for _, c := range cases {
		c.Seat, c.tried = seat, time.Time{}
		_, c.ByHand = q.docket.Orders[c.Tenant]
		q.cases[c.Tenant] = c
	}
}

// spread splits suspects among seats.
func (q *Inquest) spread(cases []*Case) {
	for _, part := range split(cases, fanOut) {
		q.seat(shard.Suspects, part...)
	}
}

// Loaded starts the windows of the suspects in the seats whose workers are ready.
func (q *Inquest) Loaded(ready [shard.QuarantineSeats]bool, now time.Time) {
	for _, c := range q.cases {
		if ready[c.Seat] && c.tried.IsZero() {
			c.tried = now
		}
	}
}

// Doubt says that the worker in a seat may be failing. Its suspects wait for the verdict.
func (q *Inquest) Doubt(seat int, now time.Time) {
	for _, c := range q.cases {
		if c.Seat == seat && c.Suspected() && !c.tried.IsZero() {
			c.Window = max(c.Window, min(now.Sub(c.tried)+minWindow, maxWindow))
		}
	}
}

// Interrupted says that the worker in a seat has ended, and that this proves nothing. Its part starts again.
func (q *Inquest) Interrupted(seat int) {
	part := q.in(seat)
	q.guests[seat] = len(part)
	for _, c := range part {
		c.tried = time.Time{}
	}
}

// Dismiss lets a suspect go untried.
func (q *Inquest) Dismiss(tenant string) {
	if c := q.cases[tenant]; c != nil && c.Suspected() {
		q.clear(c)
	}
}

func (q *Inquest) clear(c *Case) {
	delete(q.cases, c.Tenant)
	for _, clue := range q.clues {
		delete(clue.held, c.Tenant)
	}
	if s, ok := q.docket.Sentences[c.Tenant]; ok && !s.Spent {
		s.Spent = true
		q.docket.Sentences[c.Tenant], q.changed = s, true
	}
}

// Review clears the suspects that have outlived their windows, paroles, and follows changes of
// revision. live returns a tenant's live revision, given the last that is known of it.
func (q *Inquest) Review(now time.Time, live func(Swap) (Swap, bool)) {
	for tenant, c := range q.cases {
		current, ok := live(c.Swap)
		_, ordered := q.docket.Orders[tenant]
		switch {
		case !ok, current.Revision != c.Revision, c.Convicted && !now.Before(c.Until), !c.Convicted && !c.Suspected() && !ordered:
			delete(q.cases, tenant)
		case c.Suspected() && !c.tried.IsZero() && now.Sub(c.tried) >= c.Window:
			q.clear(c)
		default:
			c.Location, c.ByHand = current.Location, ordered
		}
	}
	q.enforce(now, live)
}
