package master

import (
	"slices"
	"time"

	"lintel/node/shield"
	"lintel/node/watchdog"
	"lintel/proxy/witness"
)

const (
	// patrolInterval lets a stuck worker be noticed before the next such request finds its partner.
	patrolInterval = 25 * time.Millisecond
	// maxStuck is the most tenants that one worker's lateness moves. More are victims of something else.
	maxStuck = 3
)

// sentry looks at an ordinary worker's witness while it lives, for a tenant that it is stuck in.
type sentry struct {
	link    *link
	process *process
	lookout *witness.Lookout

	seen    []witness.Stretch // at the last look
	stuck   []witness.Stretch // at every look since glance was taken
	glance  *watchdog.Glance
	alarmed bool
}

// patrol keeps the sentries of all the ordinary workers on one timer, until the master retires.
func (m *master) patrol() {
	sentries := make([]sentry, len(m.workers))
	ticker := time.NewTicker(patrolInterval)
	defer ticker.Stop()
	for m.duty.Err() == nil {
		<-ticker.C
		for i, s := range m.workers {
			if l := s.link.Load(); l != sentries[i].link {
				sentries[i].lookout.Close()
				sentries[i] = s.post(l)
			}
			sentries[i].look()
		}
	}
}

func (s *slot) post(l *link) sentry {
	s.mu.Lock()
	defer s.mu.Unlock()
	if l == nil || s.occupant == nil || s.occupant.pid != l.pid {
		return sentry{link: l}
	}
	lookout, _ := witness.Watch(s.m.dir.Witness(s.seat)) // without one, the watchdog will do
	return sentry{link: l, process: s.occupant, lookout: lookout}
}

// look asks the kernel only about a worker that has been in one stretch since the last look. That alone
// proves nothing, as it may be waiting for a processor.
func (s *sentry) look() {
	now := s.lookout.Stretches()
	over := func(old witness.Stretch) bool { return !slices.Contains(now, old) }
	if s.stuck = slices.DeleteFunc(s.stuck, over); len(s.stuck) == 0 {
		if s.stuck, s.alarmed = slices.DeleteFunc(s.seen, over), false; len(s.stuck) > 0 {
			s.glance = watchdog.NewGlance(s.link.pid)
		}
	}
	if s.seen = now; s.alarmed || len(s.stuck) == 0 || len(s.stuck) > maxStuck {
		return
	}
	// An honest load may take as much time and memory as a glance finds suspicious.
	if stopped, astray := s.glance.Again(); stopped || astray && slices.ContainsFunc(s.stuck, witness.Stretch.IsRequest) {
		s.alarmed = true
		go s.link.m.late(s.link, s.process, slices.Clone(s.stuck), stopped)
	}
}

// late moves the tenants that a worker is stuck in. A stopped worker is ended at once, which gives the
// connections that wait for it to its partners.
func (m *master) late(l *link, p *process, stuck []witness.Stretch, stopped bool) {
	moved := false
	m.amend(func(q *shield.Inquest) {
		for _, stretch := range stuck {
			if s, live := m.liveAt(stretch.Location); live {
				m.log.Warn("a worker is stuck in a tenant", "child", l.seat, "tenant", s.Tenant, "stopped", stopped)
				q.Late(s, time.Now())
				moved = true
			}
		}
	})
	if moved && stopped && m.duty.Err() == nil {
		p.condemn(m.dir, l.seat, watchdog.Hung, l.peer)
	}
}
