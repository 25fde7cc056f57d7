package shield

import (
	"fmt"
	"slices"
	"time"

	"lintel/proxy/shard"
)

const (
	// A suspect gets a point for being named and a point for failing alone. Each worker that has died
	// without it within noiseSpan adds one to pointsToConvict, so that what strikes workers at random
	// cannot catch up.
	pointsToConvict = 3
	noiseSpan       = time.Minute
	maxLosses       = 256

	// Ordinary is the Seat of a worker that is not in quarantine.
	Ordinary = -1
)

// Failure is the end of a worker that failed by itself.
type Failure struct {
	Seat int
	How  string // completes "a worker …"
	// Running and Held have only live revisions. Named says that the one in Running was all that ran.
	Running []Swap
	Named   bool
	Held    []Suspect
}

func (f Failure) involves(tenant string) bool {
	return slices.ContainsFunc(f.Held, func(s Suspect) bool { return s.Tenant == tenant }) ||
		slices.ContainsFunc(f.Running, func(s Swap) bool { return s.Tenant == tenant })
}

// Ruling is what a failure comes to, beside the moves that the Inquest has made.
type Ruling struct {
	// Guilty is to be vetoed, or convicted, or both. Its Tenant is empty if nobody is.
	Guilty Swap
	Reason string
	// Purge is what the ordinary workers must be rid of, since it may kill them with no request.
	Purge []Swap
}

// loss is the death of a worker, as a measure of how often workers die. One that was killed has only a Seat.
type loss struct {
	Failure
	at time.Time
}

func (q *Inquest) lose(f Failure, now time.Time) {
	q.losses = append(q.losses[max(0, len(q.losses)+1-maxLosses):], loss{f, now})
}

// noise counts the late deaths that a tenant cannot have caused, and those of them that were failures.
// A quarantine seat counts once, since another culprit may be dying there over and over.
func (q *Inquest) noise(tenant string, now time.Time) (deaths, failures int) {
	q.losses = slices.DeleteFunc(q.losses, func(l loss) bool { return now.Sub(l.at) > noiseSpan })
	var counted [shard.QuarantineSeats]bool
	for _, l := range q.losses {
		if l.involves(tenant) || l.Seat != Ordinary && counted[l.Seat] {
			continue
		}
		if l.Seat != Ordinary {
			counted[l.Seat] = true
		}
		if deaths++; l.How != "" {
			failures++
		}
	}
	return deaths, failures
}

// Killed says that a worker was ended from outside.
func (q *Inquest) Killed(seat int, now time.Time) {
	q.lose(Failure{Seat: seat}, now)
	if seat != Ordinary {
		q.Interrupted(seat)
	}
}

// Failed weighs a worker's failure.
func (q *Inquest) Failed(f Failure, now time.Time) (r Ruling) {
	switch {
	case f.Seat == Ordinary:
		r = q.failedInCompany(f, now)
	case shard.WardOf(f.Seat) == shard.Ordered:
		r = q.failedInCompany(f, now)
		q.Interrupted(f.Seat)
	case shard.WardOf(f.Seat) == shard.Convicts:
		part := q.in(f.Seat)
		q.guests[f.Seat] = len(part)
		for _, c := range part[min(1, len(part)):] { // a seat may have come free
			q.guests[f.Seat]--
			q.seat(shard.Convicts, c)
		}
		return Ruling{}
	default:
		r = q.failedOnTrial(f, now)
	}
	if r.Guilty.Tenant != "" {
		q.solve(r.Guilty.Tenant)
	} else if !f.Named {
		q.lose(f, now)
	}
	return r
}

// failedInCompany nominates. It finds only an unproved revision guilty, which loses little by it.
func (q *Inquest) failedInCompany(f Failure, now time.Time) Ruling {
	var likely, known bool // to be a delayed effect of somebody who has left for quarantine
	for _, s := range f.Held {
		if c := q.cases[s.Tenant]; c != nil && c.background && (!f.Named || s.Tenant != f.Running[0].Tenant) {
			likely, known = true, known || c.Convicted
		}
	}
	if known && !f.Named {
		return Ruling{}
	}
	if f.Named && !likely && q.failsItsTrial(f.Running[0], now) {
		return Ruling{Guilty: f.Running[0], Reason: fmt.Sprintf("a worker %s while running it", f.How)}
	}
	if len(f.Running) <= fanOut {
		for _, s := range f.Running {
			q.nominate(s, fmt.Sprintf("a worker %s while running it", f.How), now)
		}
	}
	return Ruling{Purge: q.correlate(q.note(f, now), now)}
}

// failsItsTrial reports whether to be named once is enough. For a revision in its soak it is not, while
// workers are failing of something else.
func (q *Inquest) failsItsTrial(named Swap, now time.Time) bool {
	_, failures := q.noise(named.Tenant, now)
	return named.Standing == Trial || named.Standing == Soaking && failures == 0
}

// failedOnTrial splits a part, or holds the failure against a suspect that was alone.
func (q *Inquest) failedOnTrial(f Failure, now time.Time) Ruling {
	part, alone := q.in(f.Seat), q.guests[f.Seat] == 1
	if !slices.ContainsFunc(part, func(c *Case) bool { return f.involves(c.Tenant) }) {
		q.Interrupted(f.Seat)
		return Ruling{}
	}
	isNamed := func(c *Case) bool { return f.Named && f.Running[0].Tenant == c.Tenant }
	q.reckon(f, part)
	if !alone {
		q.guests[f.Seat] = 0
		if i := slices.IndexFunc(part, isNamed); i >= 0 {
			part[i].points = max(part[i].points, 1)
			q.seat(shard.Suspects, part[i])
			part = slices.Delete(part, i, i+1)
		}
		q.spread(part)
		return Ruling{}
	}

	c := part[0]
	q.Interrupted(f.Seat)
	r := Ruling{Reason: fmt.Sprintf("a worker %s while holding it alone, in quarantine", f.How)}
	if c.points++; isNamed(c) {
		c.points++
		r.Reason = fmt.Sprintf("a worker %s while running it alone, in quarantine", f.How)
	} else if !c.background {
		c.background, r.Purge = true, []Swap{c.Swap}
	}
	if c.points >= q.pointsNeeded(c.Swap, now) || isNamed(c) && q.failsItsTrial(c.Swap, now) {
		r.Guilty = c.Swap
	}
	return r
}

// pointsNeeded is fewer for an unproved revision: it loses only a change, and each further point may
// cost its fault's whole delay. One in its soak counts as that only while no worker has died without it.
func (q *Inquest) pointsNeeded(s Swap, now time.Time) int {
	deaths, _ := q.noise(s.Tenant, now)
	if s.Standing == Trial || s.Standing == Soaking && deaths == 0 {
		return 1 + deaths
	}
	return pointsToConvict + deaths
}

// reckon learns from a part's failure how long the fault takes to show. The others that were nominated
// with it need wait little longer than that, and the part itself no less.
func (q *Inquest) reckon(f Failure, part []*Case) {
	window := minWindow
	for _, s := range f.Held {
		window = max(window, s.Window)
		if c := q.cases[s.Tenant]; c != nil && c.Revision == s.Revision {
			c.Standing = s.Standing
		}
	}
	for _, c := range q.cases {
		switch {
		case c.Seat == f.Seat:
			c.Window = max(c.Window, window)
		case c.cohort != nil && c.cohort == part[0].cohort && c.points == 0:
			c.Window = min(c.Window, window)
		}
	}
}
