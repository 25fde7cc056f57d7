package master

import (
	"slices"
	"sync"

	"lintel/node/child"
	"lintel/proxy"
)

// These bound what is kept for a node that is away. Later tallies and earlier deaths are dropped.
const (
	maxDeaths  = 32
	maxTallies = child.MaxTallies / 2
)

// ledger keeps what the next Observation will tell. It is safe for concurrent use.
type ledger struct {
	mu      sync.Mutex
	tallies map[tallyKey]proxy.Tally
	deaths  []Death
}

type tallyKey struct {
	Trial
	paired bool
}

func newLedger() *ledger { return &ledger{tallies: map[tallyKey]proxy.Tally{}} }

func (l *ledger) addTallies(tallies []proxy.Tally) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, tally := range tallies {
		key := tallyKey{Trial{tally.Tenant, tally.Revision}, tally.Paired}
		sum, known := l.tallies[key]
		if known || len(l.tallies) < maxTallies {
			tally.Add(sum)
			l.tallies[key] = tally
		}
	}
}

func (l *ledger) addDeath(death Death) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.deaths) == maxDeaths {
		l.deaths = slices.Delete(l.deaths, 0, 1)
	}
	l.deaths = append(l.deaths, death)
}

func (l *ledger) drain() (seen Observation) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, tally := range l.tallies {
		seen.Tallies = append(seen.Tallies, tally)
	}
	l.tallies = map[tallyKey]proxy.Tally{}
	seen.Deaths, l.deaths = l.deaths, nil
	return seen
}
