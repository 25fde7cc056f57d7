package master

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"lintel/node/child"
	"lintel/node/ipc"
	"lintel/node/nap"
	"lintel/node/rundir"
)

// helloPatience is how long a child may be out of touch, where the watchdog cannot probe it.
const helloPatience = 20 * time.Second

// slot keeps one seat filled with a child.
type slot struct {
	m        *master
	seat     rundir.Seat
	arrivals chan arrival
	link     atomic.Pointer[link] // nil unless the occupant is in touch
	leaving  atomic.Bool          // the occupant has been signalled

	mu       sync.Mutex // held while an occupant is started, so that none is missed by endChildren
	occupant *process
}

// arrival is a child that has said hello.
type arrival struct {
	pid      int
	build    child.Build
	peer     *ipc.Peer
	admitted chan bool
}

func newSlot(m *master, seat rundir.Seat) *slot {
	return &slot{m: m, seat: seat, arrivals: make(chan arrival)}
}

// keepFilled adopts or starts a child, waits for its end, and does so again until the master retires.
func (s *slot) keepFilled() {
	var pace backoff
	for first := true; ; first = false {
		born, asked := time.Now(), false
		if p, err := s.fill(); err == nil {
			if !first {
				s.m.meter.countRestart(s.seat.Role)
			}
			e := s.mourn(p, s.watch(p))
			forget(p)
			if s.seat.Role == rundir.Worker {
				s.m.blameWorker(s.seat, e)
			}
			if asked = e.asked; !e.failed && time.Since(born) >= startedLife {
				pace = backoff{}
			}
		} else if s.m.duty.Err() == nil {
			s.m.log.Error("cannot start a child", "child", s.seat, "error", err)
		}
		if !nap.For(s.m.duty, pace.after(time.Since(born), asked)) {
			return
		}
	}
}

func (s *slot) fill() (p *process, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.m.duty.Err(); err != nil {
		return nil, err
	}
	if p, err = findProcess(s.m.dir, s.seat); p == nil && err == nil {
		s.m.dir.Vacate(s.seat)
		p, err = startProcess(s.m.command(s.seat))
	}
	s.occupant = p
	s.leaving.Store(false)
	return p, err
}

// watch returns when p is gone, with its last link if it had one.
func (s *slot) watch(p *process) (last *link) {
	var absence time.Duration // summed by the pause, so that the master's own stalls do not count
	for pause := firstPoll; !p.gone(); pause = nextPoll(pause) {
		select {
		case a := <-s.arrivals:
			if a.pid != p.pid {
				a.admitted <- false // it won the seat from p, and is adopted when p has gone
				continue
			}
			last = newLink(s.m, s.seat, a.pid, a.peer)
			last.build = a.build
			s.link.Store(last)
			a.admitted <- true
			if s.seat.Role != rundir.Ingress {
				go s.m.entrust(a.peer)
				go last.settle()
			}
			if s.seat.Role == rundir.Worker && !p.adopted() {
				go s.m.warm(last)
			}
			dog := s.m.watchdog
			if s.seat.Role == rundir.Quarantine {
				dog = s.m.warden
			}
			stop := p.guard(dog, s.m.dir, s.seat, s.threads(), s.m.config.memoryLimitOf(s.seat), a.peer)
			<-a.peer.Done()
			stop()
			absence = 0
			s.link.Store(nil)
			pause = 0
		case <-p.reaped:
		case <-time.After(pause):
			if absence += pause; absence > helloPatience {
				p.condemn(s.m.dir, s.seat, "did not get in touch with its master", nil)
			}
		}
	}
	return last
}

// mourn records the end of p as a death, unless it was asked for.
func (s *slot) mourn(p *process, last *link) ending {
	e := p.autopsy(s.m.dir, s.seat)
	_, named := e.evidence.Named() // a worker that drains still serves, and may fail of what it serves
	if s.leaving.Load() && !named && !e.drained || s.m.duty.Err() != nil || s.m.tenure.Err() != nil {
		e = ending{cause: e.cause, asked: true}
	}
	if !e.asked {
		s.m.log.Warn("a child died", "child", s.seat, "pid", p.pid, "cause", e.cause)
		death := Death{Role: s.seat.Role, Index: s.seat.Index, PID: p.pid, Cause: e.cause, Started: p.started}
		if !e.failed && !e.struck {
			death.Trials = s.m.suspects(s.seat)
		}
		s.m.meter.countDeath(s.seat.Role)
		s.m.ledger.addDeath(death)
	}
	if last != nil {
		last.ended(e)
	}
	return e
}

// dismiss asks the occupant to drain and end, if it is still that process, and kills it if it does not.
func (s *slot) dismiss(pid int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if p := s.occupant; p != nil && p.pid == pid && !s.leaving.Swap(true) {
		p.signal(syscall.SIGTERM)
		time.AfterFunc(child.IngressDrain+workerPatience, func() { p.signal(syscall.SIGKILL) })
	}
}

// occupantsOf returns the processes in slots, which is final once the master has retired.
func occupantsOf(slots []*slot) (occupants []*process) {
	for _, s := range slots {
		s.mu.Lock()
		if s.occupant != nil {
			occupants = append(occupants, s.occupant)
		} else if p, _ := findProcess(s.m.dir, s.seat); p != nil { // the master retired before adopting it
			occupants = append(occupants, p)
		}
		s.mu.Unlock()
	}
	return occupants
}

// linksOf returns the children that are in touch.
func linksOf(slots []*slot) (links []*link) {
	for _, s := range slots {
		if l := s.link.Load(); l != nil {
			links = append(links, l)
		}
	}
	return links
}

func (m *master) slotOf(seat rundir.Seat) (*slot, error) {
	for _, s := range m.slots() {
		if s.seat == seat {
			return s, nil
		}
	}
	return nil, fmt.Errorf("this master has no seat %s", seat)
}

// hello admits a child, new or surviving, and gives it the listening sockets.
func (m *master) hello(ctx context.Context, peer *ipc.Peer, greeting child.Greeting) (child.Welcome, error) {
	m.sockets.offer(greeting.Descriptors)
	s, err := m.slotOf(greeting.Seat)
	if err != nil {
		return child.Welcome{}, err
	}
	a := arrival{pid: greeting.PID, build: greeting.Build, peer: peer, admitted: make(chan bool, 1)}
	select {
	case s.arrivals <- a:
	case <-ctx.Done():
		return child.Welcome{}, ctx.Err()
	}
	if !<-a.admitted {
		return child.Welcome{}, errors.New("the master has started another process for this seat")
	}
	sockets, ok := m.sockets.get()
	if !ok {
		<-ctx.Done() // the master is ending its children, this one too
		return child.Welcome{}, ctx.Err()
	}
	return child.Welcome{Descriptors: sockets}, nil
}

func (m *master) leaving(_ context.Context, _ *ipc.Peer, seat rundir.Seat) (ipc.None, error) {
	s, err := m.slotOf(seat)
	if err == nil && !s.leaving.Swap(true) { // if it was dismissed, its signal was not the group's
		m.lastLeft.Store(new(time.Now()))
	}
	return ipc.None{}, err
}
