package share

import (
	"io"
	"time"
)

// Seat is one connection's share. It begins among the Arrivals, as Nobody's, and settles among the
// Connections of its first tenant. To evict it closes the socket. A nil Seat does nothing.
type Seat struct {
	scheduler *Scheduler
	socket    io.Closer

	// The Scheduler's mutex guards the rest.
	account     *account // nil once it has left
	place, head claim
	settled     bool
	turns       int
}

// Arrive seats a new connection, for which the longest waiting of the heaviest tenant's makes room.
// Leave must follow.
func (s *Scheduler) Arrive(socket io.Closer) *Seat {
	seat := &Seat{scheduler: s, socket: socket}
	seat.place, seat.head = claim{owner: seat, idle: true}, claim{owner: seat, idle: true}
	s.mu.Lock()
	defer s.mu.Unlock()
	seat.account = s.ledger.open(Nobody)
	if !seat.account.holdings[Arrivals].take(&seat.place, 1) {
		seat.evict(Arrivals)
	}
	return seat
}

// with runs change under the mutex, unless the seat has been given up.
func (s *Seat) with(change func()) {
	if s == nil {
		return
	}
	s.scheduler.mu.Lock()
	defer s.scheduler.mu.Unlock()
	if s.account != nil {
		change()
	}
}

// Name says whose handshake this is.
func (s *Seat) Name(key uint64) { s.with(func() { s.move(key) }) }

// move is for an arrival, which finds the room that it has just left.
func (s *Seat) move(key uint64) {
	l, from := &s.scheduler.ledger, s.account
	s.account = l.open(key)
	s.place.release()
	s.head.release()
	s.account.holdings[Arrivals].take(&s.place, 1)
	l.close(from)
}

// Settle follows a handshake. If there is no room, each request tries again, and is shed if it fails.
func (s *Seat) Settle() { s.with(func() { s.settle(s.account.key) }) }

func (s *Seat) settle(key uint64) bool {
	if s.settled || s.account == nil {
		return s.settled
	}
	if s.account.key != key {
		s.move(key)
	}
	s.place.release()
	if s.settled = s.account.holdings[Connections].take(&s.place, 1); !s.settled {
		s.account.holdings[Arrivals].take(&s.place, 1)
	}
	s.place.setIdle(s.turns == 0 || !s.settled)
	return s.settled
}

func (s *Seat) use(change int) {
	if s == nil {
		return
	}
	if s.turns += change; s.settled {
		s.place.setIdle(s.turns == 0)
	}
}

// Tunnel says that the connection is busy from now on, and has one to an origin for itself.
func (s *Seat) Tunnel() {
	s.with(func() {
		if s.use(1); !s.settled || !s.place.holding.take(&s.place, 1) {
			s.evict(Connections)
		}
	})
}

// HoldHead sets the memory that is held for a head that is slow to come.
func (s *Seat) HoldHead(bytes int) {
	s.with(func() {
		if s.head.release(); bytes > 0 && !s.account.holdings[Memory].take(&s.head, bytes) {
			s.evict(Memory)
		}
	})
}

// Pace charges for what was read from the connection, and pauses if its tenant is over its allowance.
func (s *Seat) Pace(cost time.Duration) {
	var pause time.Duration
	s.with(func() {
		l := &s.scheduler.ledger
		if !l.affords(s.account.spent) {
			pause = min(maxWait, time.Duration(float64(s.account.spent-l.earned-burst+cost)/l.allowance.Seconds()))
		}
		l.charge(s.account, cost)
		s.scheduler.rouse()
	})
	time.Sleep(pause)
}

// Leave gives the seat up, if it has not been evicted.
func (s *Seat) Leave() { s.with(s.leave) }

func (s *Seat) leave() {
	s.place.release()
	s.head.release()
	s.scheduler.ledger.close(s.account)
	s.account = nil
}

func (s *Seat) evict(cause Cause) {
	s.leave()
	go func() { // Close waits for the socket's reader
		s.scheduler.config.Closed(cause)
		_ = s.socket.Close()
	}()
}
