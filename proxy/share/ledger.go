package share

import "time"

const (
	// Nobody is the key of whatever belongs to no tenant, or not yet. It has a share like any tenant's.
	Nobody uint64 = 0
	// burst is the time that a tenant may use ahead of its allowance.
	burst = 5 * time.Millisecond
	// maxSpare bounds the accounts that are kept for reuse.
	maxSpare = 256
)

// account is what one tenant holds, owes and waits for.
type account struct {
	key      uint64
	refs     int // seats, turns, and the ledger's watch
	holdings [Time]holding
	watched  bool

	// Both are read against the ledger's earned.
	spent, spentRefusing time.Duration
	waiting, refused     line
}

func (a *account) hasLine() bool { return a.waiting.head() != nil || a.refused.head() != nil }

// ledger is all that a worker's tenants hold, owe and wait for.
type ledger struct {
	rooms    [Time]room
	accounts map[uint64]*account
	spare    []*account
	watched  []*account // those that owe time or have a line

	// allowance is the time that each tenant may use in a second, or 0 for any. earned is its sum over time.
	allowance, earned  time.Duration
	advanced           time.Time
	used, usedByNobody time.Duration // since the Scheduler last looked
}

func (l *ledger) init(b Bounds) {
	l.accounts = map[uint64]*account{}
	for cause := range Time {
		l.rooms[cause] = room{cause: cause, bound: b.Room[cause]}
	}
}

// open returns a tenant's account. close must follow.
func (l *ledger) open(key uint64) *account {
	a := l.accounts[key]
	if a == nil {
		if last := len(l.spare) - 1; last >= 0 {
			a, l.spare = l.spare[last], l.spare[:last]
		} else {
			a = &account{}
			for cause := range Time {
				a.holdings[cause].room = &l.rooms[cause]
			}
		}
		a.key, a.spent, a.spentRefusing, l.accounts[key] = key, 0, 0, a
	}
	a.refs++
	return a
}

func (l *ledger) close(a *account) {
	if a.refs--; a.refs > 0 {
		return
	}
	delete(l.accounts, a.key)
	if len(l.spare) < maxSpare {
		l.spare = append(l.spare, a)
	}
}

func (l *ledger) watch(a *account) {
	if !a.watched {
		a.watched, l.watched = true, append(l.watched, a)
		a.refs++
	}
}

// charge lets no debt grow past what takes maxWait to repay.
func (l *ledger) charge(a *account, cost time.Duration) {
	l.used += cost
	if a.key == Nobody {
		l.usedByNobody += cost
	}
	if l.allowance > 0 {
		a.spent = min(max(a.spent, l.earned)+cost, l.earned+burst+l.earnedIn(maxWait))
		l.watch(a)
	}
}

func (l *ledger) affords(spent time.Duration) bool {
	return l.allowance == 0 || spent <= l.earned+burst
}

func (l *ledger) earnedIn(d time.Duration) time.Duration {
	return time.Duration(float64(l.allowance) * d.Seconds())
}

// advance gives out the turns that have come by now.
func (l *ledger) advance(now time.Time) {
	l.earned += l.earnedIn(min(now.Sub(l.advanced), maxWait))
	l.advanced = now
	kept := l.watched[:0]
	for _, a := range l.watched {
		l.serveWaiting(a, now)
		l.serveRefused(a, now)
		owes := l.allowance > 0 && max(a.spent, a.spentRefusing) > l.earned
		if a.watched = owes || a.hasLine(); a.watched {
			kept = append(kept, a)
		} else {
			a.spent, a.spentRefusing = 0, 0
			l.close(a)
		}
	}
	clear(l.watched[len(kept):])
	l.watched = kept
}
