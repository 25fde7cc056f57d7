package master

import (
	"slices"
	"time"

	"lintel/cache/fb"
	"lintel/cache/store"
	"lintel/cache/tenant"
	"lintel/node/rundir"
	"lintel/node/shield"
)

// blameWorker acts on the end of a worker, in quarantine or not.
func (m *master) blameWorker(seat rundir.Seat, e ending) {
	m.amend(func(*shield.Inquest) { m.weigh(seat, e) })
	if e.failed {
		m.noteSignature(e)
	}
}

// weigh tells the inquest how a worker ended, and carries out its ruling. It needs the lock.
func (m *master) weigh(seat rundir.Seat, e ending) {
	d, at := &m.defence, shield.Ordinary
	if seat.Role == rundir.Quarantine {
		at = seat.Index
	}
	if e.failed {
		d.noteCrash(seat, e)
	}
	e.evidence = m.narrow(e.evidence)
	f := m.failureOf(at, e)
	switch {
	case e.failed && (len(f.Running) > 0 || len(e.evidence.Running) == 0):
		m.carryOut(d.inquest.Failed(f, time.Now()), at, e)
	case !e.failed && !e.asked:
		d.inquest.Killed(at, time.Now())
	case at != shield.Ordinary: // it was asked to end, or failed of what is no longer live
		d.inquest.Interrupted(at)
	}
}

// failureOf needs the lock.
func (m *master) failureOf(seat int, e ending) shield.Failure {
	f := shield.Failure{Seat: seat, How: e.how}
	_, f.Named = e.evidence.Named()
	for _, l := range e.evidence.Running {
		if s, live := m.liveAt(l); live {
			f.Running = append(f.Running, s)
		}
	}
	for l, held := range e.evidence.Held {
		// A shared thing would take all its users with it, which only a way back is worth.
		if s, live := m.liveAt(l); live && (!tenant.IsShared(s.Tenant) || seat != shield.Ordinary || m.mayVeto(s)) {
			f.Held = append(f.Held, shield.Suspect{Swap: s, Window: shield.WindowAfter(held)})
		}
	}
	shield.LatestFirst(f.Held, e.evidence)
	return f
}

// liveAt returns the revision at l, if it is live. One that the journal has forgotten is settled. It needs the lock.
func (m *master) liveAt(l store.Location) (s shield.Swap, live bool) {
	s = shield.Swap{Location: l, Standing: shield.Settled}
	err := m.defence.read(l, func(t *fb.Tenant) { s.Tenant, s.Revision = string(t.Name()), t.Revision() })
	if err != nil || !m.isLiveAt(s.Tenant, l) {
		return shield.Swap{}, false
	}
	if known := m.defence.journal.Page(s.Tenant).Live; known.Location == l {
		s = known
	}
	return s, true
}

// mayVeto needs the lock.
func (m *master) mayVeto(s shield.Swap) bool {
	return m.defence.journal.Page(s.Tenant).MayVeto(s, time.Now(), m.defence.usable)
}

// carryOut needs the lock.
func (m *master) carryOut(r shield.Ruling, seat int, e ending) {
	d := &m.defence
	m.purge(r.Purge)
	guilty, found := m.liveAt(r.Guilty.Location)
	if !found {
		return
	}
	if seat != shield.Ordinary && !slices.Contains(e.evidence.Running, guilty.Location) {
		if profile, live := m.culprit(guilty, e.evidence); !live || profile.Location != guilty.Location && m.mayVeto(profile) {
			d.inquest.Dismiss(guilty.Tenant)
			if guilty = profile; !live {
				return
			}
		}
	}
	if guilty.Standing == shield.Settled {
		d.inquest.Convict(guilty.Tenant, r.Reason, time.Now())
		m.review() // so that what is logged is on the disk
		m.log.Warn("convicted a tenant", "tenant", guilty.Tenant, "revision", guilty.Revision, "reason", r.Reason)
	}
	if m.mayVeto(guilty) {
		m.veto(guilty, r.Reason)
	}
}

// purge has the ordinary workers that hold some revisions replaced, before those can kill them.
func (m *master) purge(swaps []shield.Swap) {
	if len(swaps) == 0 {
		return
	}
	m.log.Warn("putting revisions in quarantine", "suspects", len(swaps))
	locations := make([]store.Location, len(swaps))
	for i, s := range swaps {
		locations[i] = s.Location
	}
	m.review() // first, or a worker could load one after it has been asked
	for _, l := range linksOf(m.workers) {
		go l.abandon(locations...)
	}
}
