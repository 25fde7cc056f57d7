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
	tallies map[Trial]proxy.Tally
	deaths  []ledgerDeath
	inquest bool
}

type ledgerDeath struct {
	Death
	withheld bool // until the inquest ends
}

func newLedger() *ledger { return &ledger{tallies: map[Trial]proxy.Tally{}} }

func (l *ledger) addTallies(tallies []proxy.Tally) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, tally := range tallies {
		key := Trial{tally.Tenant, tally.Revision}
		sum, known := l.tallies[key]
		if known || len(l.tallies) < maxTallies {
			tally.Requests += sum.Requests
			tally.Errors += sum.Errors
			l.tallies[key] = tally
		}
	}
}

func (l *ledger) addDeath(death Death, whileLoading bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.deaths) == maxDeaths {
		l.deaths = slices.Delete(l.deaths, 0, 1)
	}
	l.deaths = append(l.deaths, ledgerDeath{Death: death, withheld: whileLoading && l.inquest})
}

// openInquest withholds the deaths of workers that are loading, until it is known whether the
// revisions that they were loading are to blame. Otherwise the trials that they held would be.
func (l *ledger) openInquest() (adjourn func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.inquest = true
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.inquest = false
		for i := range l.deaths {
			l.deaths[i].withheld = false
		}
	}
}

// convict makes culprit the only suspect in the withheld deaths of some processes.
func (l *ledger) convict(culprit Trial, pids []int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for i, death := range l.deaths {
		if death.withheld && slices.Contains(pids, death.PID) {
			l.deaths[i].Trials = []Trial{culprit}
		}
	}
}

func (l *ledger) drain() (seen Observation) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, tally := range l.tallies {
		seen.Tallies = append(seen.Tallies, tally)
	}
	l.tallies = map[Trial]proxy.Tally{}
	l.deaths = slices.DeleteFunc(l.deaths, func(death ledgerDeath) bool {
		if !death.withheld {
			seen.Deaths = append(seen.Deaths, death.Death)
		}
		return !death.withheld
	})
	return seen
}
