package master

import (
	"context"
	"fmt"
	"slices"
	"time"

	"lintel/cache/store"
	"lintel/node/shield"
)

// reviewInterval is how often suspects' windows are looked at, while there are any.
const reviewInterval = 50 * time.Millisecond

// freeSeats needs the lock.
func (d *defence) freeSeats() (free []int) {
	for seat, staffed := range d.staffed {
		if !staffed {
			free = append(free, seat)
		}
	}
	return free
}

func (d *defence) isSuspect(tenant string) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	_, ok := d.suspects[tenant]
	return ok
}

// review clears suspects, and brings the overrides and the quarantine workers into line with the
// inquest. It needs the lock.
func (m *master) review() {
	d := &m.defence
	d.inquest.Review(time.Now(), func(s shield.Swap) bool {
		page := d.journal.Page(s.Tenant)
		_, vetoed := page.Vetoed(s.Revision)
		return page.Live.Location == s.Location && !vetoed
	})
	suspects, seats := map[string]Trial{}, map[uint64]int{}
	moved := false
	for seat := range m.quarantine {
		for _, s := range d.inquest.In(seat) {
			key := store.KeyOf(s.Tenant)
			suspects[s.Tenant], seats[key] = Trial{s.Tenant, s.Revision}, seat
			now, ok := d.overrides.Seat(key)
			moved = moved || !ok || now != seat
			m.staff(seat)
		}
	}
	if moved || len(suspects) != len(d.suspects) {
		d.overrides.Set(seats)
		go m.settleAll() // the ordinary workers hold again the trials that have come back
	}
	d.suspects = suspects
}

// endLastQuarantine sends the last master's suspects home. A guilty one will be named again.
func (m *master) endLastQuarantine() {
	m.defence.overrides.Set(nil)
	for seat, s := range m.quarantine {
		if p, _ := findProcess(m.dir, s.seat); p != nil {
			forget(p)
			m.staff(seat)
		}
	}
}

// staff needs the lock.
func (m *master) staff(seat int) {
	if !m.defence.staffed[seat] {
		m.defence.staffed[seat] = true
		go m.quarantine[seat].serveSuspects()
	}
}

// serveSuspects is keepFilled for as long as a seat has suspects. Each part gets a new process.
func (s *slot) serveSuspects() {
	ctx, cancel := context.WithCancel(s.m.duty)
	defer cancel()
	go func() {
		for sleep(ctx, reviewInterval) {
			s.reviewSeat()
		}
	}()
	for wanted := true; wanted && ctx.Err() == nil; {
		var last *link
		e := ending{asked: true}
		if p, err := s.fill(); err == nil {
			last = s.watch(p)
			e = s.mourn(p, last)
			forget(p)
		}
		wanted = s.m.blameQuarantine(s.seat.Index, e, last != nil)
	}
}

func (s *slot) reviewSeat() {
	d := &s.m.defence
	d.mu.Lock()
	defer d.mu.Unlock()
	if s.available() != nil {
		d.inquest.Loaded(s.seat.Index, time.Now())
	}
	s.m.review()
	if l := s.link.Load(); l != nil && len(d.inquest.In(s.seat.Index)) == 0 {
		s.dismiss(l.pid)
	}
}

// blameQuarantine acts on the end of a quarantine worker, and reports whether its seat needs another.
func (m *master) blameQuarantine(seat int, e ending, served bool) bool {
	d := &m.defence
	d.mu.Lock()
	defer d.mu.Unlock()
	var finding shield.Finding
	e.evidence = m.narrow(e.evidence)
	if _, named := e.evidence.Named(); named {
		finding = d.journal.Blame(e.evidence, time.Now())
	}
	had := slices.ContainsFunc(d.inquest.In(seat), func(s shield.Suspect) bool {
		_, held := e.evidence.Held[s.Location]
		return held || slices.Contains(e.evidence.Running, s.Location)
	})
	switch {
	case !served: // the node's trouble, and the suspects must be served somewhere
		d.inquest.Dismiss(seat)
	case finding.Guilty():
		m.punish(finding, e)
		d.inquest.Interrupted(seat)
	case !had:
		d.inquest.Interrupted(seat)
	default:
		guilty, alone := d.inquest.Failed(seat, d.freeSeats())
		if alone {
			guilty, alone = m.culprit(guilty, e.evidence)
		}
		if alone {
			m.veto(guilty, fmt.Sprintf("a worker %s while holding it alone, in quarantine", e.how))
		}
	}
	m.review()
	d.staffed[seat] = len(d.inquest.In(seat)) > 0
	return d.staffed[seat]
}

// suspectsIn returns the revisions that a quarantine worker must keep loaded.
func (d *defence) suspectsIn(seat int) (locations []store.Location) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, s := range d.inquest.In(seat) {
		locations = append(locations, s.Location)
	}
	return locations
}
