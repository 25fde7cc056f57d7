package master

import (
	"maps"
	"syscall"
	"time"

	"lintel/cache/store"
	"lintel/node/child"
	"lintel/node/nap"
	"lintel/node/rundir"
	"lintel/node/shield"
	"lintel/proxy/shard"
)

const (
	// reviewInterval is how often windows and terms are looked at, while a quarantine seat is staffed.
	reviewInterval = 50 * time.Millisecond

	// A convict's worker is restarted no sooner than leaves it a convictShare'th of a processor.
	convictShare    = 5
	maxConvictPause = 4 * time.Second
)

// caseOf returns a tenant's, if it is in quarantine.
func (d *defence) caseOf(tenant string) (shield.Case, bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.inquest.Case(tenant)
}

// isQuarantined reports whether no ordinary worker may load a step's revision.
func (m *master) isQuarantined(s *step) bool {
	d := &m.defence
	d.mu.Lock()
	defer d.mu.Unlock()
	_, inside := d.inquest.Case(s.Tenant)
	return inside && m.isLive(s) || d.inquest.Confines(s.Tenant)
}

// inheritQuarantine notes the last master's quarantine workers, which are drained. It needs the lock.
func (m *master) inheritQuarantine() {
	for seat, s := range m.quarantine {
		if p, _ := findProcess(m.dir, s.seat); p != nil {
			forget(p)
			m.defence.inquest.Inherited(seat)
		}
	}
}

// review brings the overrides, the quarantine workers and the docket into line with the inquest. It needs the lock.
func (m *master) review() {
	d := &m.defence
	d.inquest.Review(time.Now(), m.liveNow)
	seats := map[uint64]int{}
	clear(d.held[:])
	for _, c := range d.inquest.Cases() {
		key := store.KeyOf(c.Tenant)
		if was, ok := d.seats[key]; ok && shard.WardOf(was) == shard.Convicts && c.Suspected() {
			_, _ = m.liftSignatures(m.duty, c.Tenant) // they would hide its fault from its parole; it cannot fail
		}
		seats[key] = c.Seat
		d.held[c.Seat] = append(d.held[c.Seat], c.Location)
	}
	if !maps.Equal(seats, d.seats) {
		d.seats = seats
		d.overrides.Set(seats)
		go m.settleAll() // the ordinary workers hold again the trials that have come back
	}
	for seat, s := range m.quarantine {
		if d.inquest.Staffed(seat) && !d.staffed[seat] {
			d.staffed[seat] = true
			go s.serveQuarantine()
		}
	}
	if d.staffed != [shard.QuarantineSeats]bool{} && !d.reviewing {
		d.reviewing = true
		go m.keepReviewing()
	}
	if docket, changed := d.inquest.Docket(); changed {
		if err := docket.Save(rundir.DocketOf(m.config.DataDir)); err != nil {
			m.log.Warn("the next master will not know who is in quarantine", "error", err)
		}
	}
}

// keepReviewing returns when the last quarantine worker has ended.
func (m *master) keepReviewing() {
	d := &m.defence
	var emptied [shard.QuarantineSeats]int // the worker that was dismissed when a seat's last tenant left
	for wanted := true; wanted && nap.For(m.duty, reviewInterval); {
		d.mu.Lock()
		var ready [shard.QuarantineSeats]bool
		for seat, s := range m.quarantine {
			ready[seat] = s.available() != nil && !s.leaving.Load()
			if l := s.link.Load(); l != nil && (m.warden.Doubts(l.pid) || s.leaving.Load()) {
				d.inquest.Doubt(seat, time.Now())
			}
		}
		d.inquest.Loaded(ready, time.Now())
		m.review()
		for seat, s := range m.quarantine {
			switch l, empty := s.link.Load(), len(d.held[seat]) == 0; {
			case empty && l != nil:
				emptied[seat] = l.pid
				s.dismiss(l.pid)
			case !empty && emptied[seat] != 0:
				s.hurry(emptied[seat])
				emptied[seat] = 0
			}
		}
		wanted = d.staffed != [shard.QuarantineSeats]bool{}
		d.reviewing = wanted
		d.mu.Unlock()
	}
}

// hurry cuts a dismissed worker's drain short, since connections are waiting for its successor.
func (s *slot) hurry(pid int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if p := s.occupant; p != nil && p.pid == pid {
		time.AfterFunc(child.IngressDrain+lastDrain, func() { p.signal(syscall.SIGKILL) }) // it may still be taking some
	}
}

// liveNow returns a tenant's live revision. It reads nothing if that is still the known one. It needs the lock.
func (m *master) liveNow(known shield.Swap) (shield.Swap, bool) {
	ref, ok := m.defence.entries.Find(known.Tenant)
	if !ok || ref.Location == known.Location {
		return known, ok
	}
	return m.liveAt(ref.Location)
}

// serveQuarantine is keepFilled for as long as a seat has tenants.
func (s *slot) serveQuarantine() {
	var pace backoff
	for pause, wanted := time.Duration(0), true; wanted && nap.For(s.m.duty, pause); {
		var last *link
		born, e := time.Now(), ending{asked: true}
		p, err := s.fill()
		if err == nil {
			last = s.watch(p)
			e = s.mourn(p, last)
			forget(p)
		}
		switch pause = 0; {
		case last == nil:
			pause = pace.after(0, false)
		case e.failed && shard.WardOf(s.seat.Index) == shard.Convicts:
			pause = min(convictShare*p.cpuTime()-time.Since(born), maxConvictPause)
		}
		s.m.blameWorker(s.seat, e)
		wanted = s.m.vacated(s.seat, err == nil && (last != nil || !e.failed))
	}
}

// vacated reports whether the seat of a quarantine worker that has ended needs another.
func (m *master) vacated(seat rundir.Seat, started bool) bool {
	d := &m.defence
	d.mu.Lock()
	defer d.mu.Unlock()
	if !started { // the node's trouble, and the suspects must be served somewhere
		for _, c := range d.inquest.Cases() {
			if c.Seat == seat.Index {
				d.inquest.Dismiss(c.Tenant)
			}
		}
		d.inquest.Interrupted(seat.Index)
		m.review()
	}
	d.staffed[seat.Index] = d.inquest.Staffed(seat.Index)
	return d.staffed[seat.Index]
}

// heldIn returns the revisions that a quarantine worker must keep loaded. A convict is loaded only by its requests.
func (d *defence) heldIn(seat int) []store.Location {
	if shard.WardOf(seat) == shard.Convicts {
		return nil
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.held[seat]
}
