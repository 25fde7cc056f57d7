package share

import "time"

const (
	// maxWait is the longest that a turn is waited for.
	maxWait = 2 * time.Second
	// maxRefusalWait is the longest from arrival to a refusal. Refusals are paced too, or a flood would
	// come straight back.
	maxRefusalWait = 5 * time.Second
	// refusalCost has them go out at half the rate at which requests are served.
	refusalCost = 2 * RequestCost
)

// waiter is a place in a line. It outlives a Turn that was evicted from it.
type waiter struct {
	turn  *Turn // nil once it is decided
	cost  time.Duration
	since time.Time
	woken chan struct{}
}

func (w *waiter) wake() {
	w.turn.waiter, w.turn = nil, nil
	close(w.woken)
}

// line is one tenant's waiters, oldest first. The memory that their turns hold bounds it.
type line struct {
	waiters []*waiter
	cost    time.Duration
}

func (q *line) push(w *waiter) { q.waiters, q.cost = append(q.waiters, w), q.cost+w.cost }

func (q *line) pop() {
	q.cost -= q.waiters[0].cost
	if q.waiters[0], q.waiters = nil, q.waiters[1:]; len(q.waiters) == 0 {
		q.waiters = nil
	}
}

func (q *line) head() *waiter {
	for ; len(q.waiters) > 0; q.pop() {
		if w := q.waiters[0]; w.turn != nil {
			return w
		}
	}
	return nil
}

// begin starts or sheds t. If it can do neither yet, it returns what is closed when it has.
func (l *ledger) begin(t *Turn, key uint64, need Need, now time.Time) <-chan struct{} {
	a := l.open(key)
	t.account, t.need, t.slot.owner, t.memory.owner = a, need, t, t
	seated := need.Seat == nil || need.Slots == 0 || need.Seat.settle(key)
	need.Seat.use(1)
	switch {
	case !a.holdings[Memory].take(&t.memory, need.Memory+t.early):
		t.shedFor(Memory) // at once, since to wait takes memory
		l.charge(a, need.Cost)
		return nil
	case !seated:
		t.shedFor(Connections)
	case a.waiting.head() == nil && l.start(t):
		return nil
	case l.allowance > 0 && a.waiting.cost > l.earnedIn(maxWait):
		t.shedFor(Time)
	}
	t.waiter = &waiter{turn: t, cost: need.Cost, since: now, woken: make(chan struct{})}
	if l.watch(a); t.shed {
		a.refused.push(t.waiter)
	} else {
		a.waiting.push(t.waiter)
	}
	return t.waiter.woken
}

// start reports whether there is both time and room for t, and if so gives it them.
func (l *ledger) start(t *Turn) bool {
	a := t.account
	if !l.affords(a.spent) || t.need.Slots > 0 && !a.holdings[Requests].take(&t.slot, t.need.Slots) {
		return false
	}
	l.charge(a, t.need.Cost)
	return true
}

func (l *ledger) serveWaiting(a *account, now time.Time) {
	for w := a.waiting.head(); w != nil; w = a.waiting.head() {
		switch {
		case l.start(w.turn):
			w.wake()
			continue
		case now.Sub(w.since) < maxWait:
			return
		case l.affords(a.spent):
			w.turn.shedFor(Requests)
		default:
			w.turn.shedFor(Time)
		}
		a.waiting.pop()
		a.refused.push(w)
	}
}

func (l *ledger) serveRefused(a *account, now time.Time) {
	for w := a.refused.head(); w != nil; w = a.refused.head() {
		// One from the other line came here up to maxWait late, and may be behind younger ones.
		if l.affords(a.spentRefusing) {
			a.spentRefusing = max(a.spentRefusing, l.earned) + refusalCost
		} else if now.Sub(w.since) < maxRefusalWait-maxWait {
			return
		}
		w.wake()
	}
}

func (l *ledger) end(t *Turn) {
	t.slot.release()
	t.memory.release()
	t.need.Seat.use(-1)
	if t.charged > 0 {
		l.charge(t.account, t.charged)
	}
	l.close(t.account)
	t.account = nil
}
