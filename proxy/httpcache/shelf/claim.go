package shelf

import (
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// A winner renews its claim while it lives, so a dead or stopped one's lapses after claimTerm,
	// and a stuck one's after maxClaim.
	claimTerm    = time.Second
	claimRenewal = claimTerm / 4
	maxClaim     = 30 * time.Second

	// A worker looks at another's claim after a sixteenth of the time that it has waited, within these bounds.
	pollShare = 16
	minPoll   = 100 * time.Microsecond
	maxPoll   = 5 * time.Millisecond
)

// ticket is a claim in the table: some of the key's hash, a number that tells its holders apart, and
// the low bits of the millisecond at which it lapses.
type ticket uint64

const (
	lapseBits  = 32
	holderBits = 12
)

func (t ticket) tag() uint64    { return uint64(t >> (lapseBits + holderBits)) }
func (t ticket) holder() uint64 { return uint64(t >> lapseBits) }

func (t ticket) renewed() ticket {
	return ticket(t.holder()<<lapseBits | uint64(uint32(time.Now().Add(claimTerm).UnixMilli())))
}

func (t ticket) live() bool {
	left := uint32(t) - uint32(time.Now().UnixMilli())
	return t != 0 && left <= uint32(claimTerm.Milliseconds())
}

// flights are the keys that this worker is filling, or is waiting for another to fill.
type flights struct {
	mu    sync.Mutex
	byKey map[Key]*flight
}

type flight struct {
	all   *flights
	key   Key
	began time.Time
	done  chan struct{}

	// The rest is under all.mu.
	word    *atomic.Uint64 // nil unless the claim is in the table, and this worker's
	ticket  ticket
	renewal *time.Timer
}

// Claim is the right to fill a key, or a place behind whoever has it.
type Claim struct {
	flight *flight
	won    bool
}

// Claim lets one of those who miss a key at the same time win, in whichever worker. The winner must
// call Release, after its Put. The others may Wait, and then look again.
func (s *Shelf) Claim(k Key) (c Claim, won bool) {
	t := s.table()
	s.flights.mu.Lock()
	defer s.flights.mu.Unlock()
	if f := s.flights.byKey[k]; f != nil {
		return Claim{flight: f}, false
	}
	if s.flights.byKey == nil {
		s.flights.byKey = map[Key]*flight{}
	}
	f := &flight{all: &s.flights, key: k, began: time.Now(), done: make(chan struct{})}
	s.flights.byKey[k] = f
	if t != nil && s.config.Disk > 0 && !f.enter(t) { // without a disk, another worker's fill is of no use
		return Claim{flight: f}, false
	}
	f.renewal = time.AfterFunc(claimRenewal, f.renew)
	return Claim{flight: f, won: true}, true
}

// enter puts the claim in the table. If another worker has the key, it follows that one and returns false.
func (f *flight) enter(t *table) bool {
	hash := t.spread(f.key)
	word := &t.claims[hash%claimWords]
	mine := ticket(hash ^ rand.Uint64N(1<<holderBits)<<lapseBits).renewed()
	for {
		switch found := ticket(word.Load()); {
		case !found.live():
			if word.CompareAndSwap(uint64(found), uint64(mine)) {
				f.word, f.ticket = word, mine
				return true
			}
		case found.tag() == mine.tag():
			go f.follow(word, found.holder())
			return false
		default: // another key has the word, so this one is collapsed only within each worker
			return true
		}
	}
}

// follow watches another worker's claim, for all who wait in this one.
func (f *flight) follow(word *atomic.Uint64, holder uint64) {
	for t := ticket(word.Load()); t.holder() == holder && t.live(); t = ticket(word.Load()) {
		time.Sleep(min(max(time.Since(f.began)/pollShare, minPoll), maxPoll))
	}
	f.end()
}

func (f *flight) renew() {
	if time.Since(f.began) >= maxClaim {
		f.end()
		return
	}
	f.all.mu.Lock()
	defer f.all.mu.Unlock()
	if f.all.byKey[f.key] != f {
		return
	}
	if next := f.ticket.renewed(); f.word != nil && f.word.CompareAndSwap(uint64(f.ticket), uint64(next)) {
		f.ticket = next
	}
	f.renewal.Reset(claimRenewal)
}

func (f *flight) end() {
	f.all.mu.Lock()
	defer f.all.mu.Unlock()
	if f.all.byKey[f.key] != f {
		return
	}
	delete(f.all.byKey, f.key)
	if f.word != nil {
		f.word.CompareAndSwap(uint64(f.ticket), 0)
	}
	if f.renewal != nil {
		f.renewal.Stop()
	}
	close(f.done)
}

// Release ends a claim that was won. For any other, or a second time, it does nothing.
func (c Claim) Release() {
	if c.won {
		c.flight.end()
	}
}

// Wait returns when the winner's claim has ended or lapsed, when gone is closed, or after limit.
func (c Claim) Wait(gone <-chan struct{}, limit time.Duration) {
	timer := time.NewTimer(limit)
	defer timer.Stop()
	select {
	case <-c.flight.done:
	case <-gone:
	case <-timer.C:
	}
}
