package share

import "time"

// What work is taken to cost. Only the proportions matter much, since the allowance follows the delay.
const (
	RequestCost   = 50 * time.Microsecond
	HandshakeCost = 400 * time.Microsecond
)

// Holder is the work that a Turn is for.
type Holder interface {
	// Evict breaks the work off, because its room has gone to another. It runs on a goroutine of its
	// own, even after End.
	Evict(Cause)
}

// Need is what a piece of work takes.
type Need struct {
	Holder Holder
	Seat   *Seat // its connection, if that has one
	Cost   time.Duration
	Slots  int // of Requests
	Memory int // more than 0
}

// Turn is one request's or handshake's share. Scheduler.Prepare makes it ready for one use. Its methods
// are for one goroutine, except Hold.
type Turn struct {
	scheduler *Scheduler
	charged   time.Duration
	begun     bool

	// The Scheduler's mutex guards the rest.
	account       *account
	need          Need
	slot, memory  claim
	early         int // bytes held before Begin
	waiter        *waiter
	shed, evicted bool
	cause         Cause
}

// Verdict is how the wait for a turn ended.
type Verdict struct {
	Shed   bool
	Cause  Cause
	Waited time.Duration
}

// Prepare makes t one of s's.
func (s *Scheduler) Prepare(t *Turn) { t.scheduler = s }

// Begin waits for the tenant's turn. End must follow, whatever the verdict.
func (t *Turn) Begin(key uint64, need Need, now time.Time) Verdict {
	s := t.scheduler
	if t.begun = true; key != Nobody {
		s.board.post(key, now)
	}
	s.mu.Lock()
	var v Verdict
	woken := s.ledger.begin(t, key, need, now)
	s.rouse()
	if woken != nil {
		s.mu.Unlock()
		select {
		case <-woken:
		case <-s.stopped:
		}
		v.Waited = time.Since(now)
		s.mu.Lock()
		if t.waiter != nil {
			t.waiter.wake()
		}
	}
	v.Shed, v.Cause = t.shed, t.cause
	s.mu.Unlock()
	return v
}

// Charge bills the tenant for CPU time that was spent on this turn. Its later turns wait the longer.
func (t *Turn) Charge(cost time.Duration) { t.charged += cost }

// Bill is Charge at once, for work so costly that the tenant's next turns must not begin in ignorance of it.
func (t *Turn) Bill(cost time.Duration) {
	s := t.scheduler
	if s == nil || cost <= 0 {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ledger.charge(t.account, cost)
	s.rouse()
}

// Hold adds to the memory that the turn holds until it ends. If there is none for it, it is evicted.
func (t *Turn) Hold(bytes int) {
	s := t.scheduler
	if s == nil || bytes <= 0 {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	t.hold(bytes)
}

func (t *Turn) hold(bytes int) {
	if h := t.memory.holding; h == nil {
		t.early += bytes
	} else if !h.take(&t.memory, bytes) {
		t.evict(Memory)
	}
}

// End gives back what the turn holds. It reports whether its Holder was told to Evict, or will be.
func (t *Turn) End() (evicted bool) {
	if !t.begun {
		return false
	}
	s := t.scheduler
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ledger.end(t)
	return t.evicted
}

func (t *Turn) shedFor(cause Cause) { t.shed, t.cause = true, cause }

func (t *Turn) evict(cause Cause) {
	t.slot.release()
	t.memory.release()
	if t.shedFor(cause); t.waiter != nil {
		t.waiter.wake()
		return
	}
	t.evicted = true
	go t.need.Holder.Evict(cause)
}
