package raftfsm

import (
	"errors"
	"time"
)

// applier carries out one Command. Several share a transaction, so each checks
// all that could refuse it before it writes anything.
type applier struct {
	View
	index  uint64
	now    time.Time
	author string
	part   int // State.part
}

func (s *State) apply(t *txn, index uint64, c Command) Result {
	a := &applier{View: View{t}, index: index, now: c.Time, author: c.Author, part: s.part}
	var result Result
	switch {
	case c.Enrol != nil:
		result = a.enrol(*c.Enrol)
	case c.Move != nil:
		result = a.moveNode(*c.Move)
	case c.Rings != nil:
		a.assignRings(c.Rings)
	case c.Policy != nil:
		policies.put(t, []byte(policyKey), a.Policy().With(*c.Policy))
		a.tell(Event{Type: "policy", Message: a.Policy().String()})
		a.noteACMEPolicy(c.Policy)
	case c.ACME != nil:
		result = a.stepACME(*c.ACME)
	case c.Authority != nil:
		if a.Authority() == nil {
			secrets.put(t, []byte(authorityKey), c.Authority)
		}
	case c.Change != nil:
		if result = a.change(*c.Change); !result.Refused {
			a.restorePolicy(c.Change.Policy)
		}
	case c.Stage != nil:
		result = a.stage(*c.Stage)
	case c.FilePart != nil:
		result = a.storePart(*c.FilePart)
	case c.EndLeases != nil:
		a.endLeases(c.EndLeases)
	case c.Discard != "":
		a.discard(c.Discard)
	case c.Decisions != nil:
		for _, decision := range c.Decisions {
			a.decide(decision)
		}
	case c.Sweep != "":
		a.sweepOn(c.Sweep)
	case c.Soaked != nil:
		a.endSoaks(c.Soaked)
	case c.Ripen != nil:
		a.ripen(*c.Ripen)
	case c.Steer != nil:
		result = a.steer(*c.Steer)
	case c.Grant != nil:
		result = a.grant(*c.Grant)
	case c.Revoke != nil:
		a.revoke(*c.Revoke)
	case c.Backup != nil:
		a.noteBackup(*c.Backup)
	case c.Drill != nil:
		a.noteDrill(*c.Drill)
	case c.Rotation:
		a.tell(Event{Type: "secret", Message: "a rotation of the cluster secret began"})
	case c.Upgrade != nil:
		result = a.stepUpgrade(*c.Upgrade)
	case c.Purge != nil:
		result = a.purge(*c.Purge)
	case c.Ruling != nil:
		result = a.rule(*c.Ruling)
	default:
		t.check(errors.New("it asks for nothing that this build knows"))
	}
	if needed := c.format(); needed > firstFormat && needed > a.Format() {
		a.setCounter(formatKey, uint64(needed))
	}
	result.Index = index
	return result
}

func (a *applier) setCounter(name string, value uint64) {
	counters.put(a.txn, []byte(name), number(value))
}

func (a *applier) count(counter string, by int) {
	a.setCounter(counter, a.counter(counter)+uint64(by))
}

// next returns the next number of a sequence.
func (a *applier) next(counter string) uint64 {
	a.count(counter, 1)
	return a.counter(counter)
}
