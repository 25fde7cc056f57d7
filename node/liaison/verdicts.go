package liaison

import (
	"context"
	"crypto/rand"

	"lintel/node/master"
	"lintel/node/nap"
	"lintel/raftfsm"
)

// maxWaitingRulings bounds the verdicts that wait for a quorum. Any more are only in the log.
const maxWaitingRulings = 256

// The states of a case.
const (
	Suspected = "suspected"
	Convicted = "convicted"
	Confined  = "confined" // by hand, and no more than that
)

// StateOf names how a case stands.
func StateOf(c master.Case) string {
	switch {
	case c.Convicted:
		return Convicted
	case c.ByHand:
		return Confined
	default:
		return Suspected
	}
}

// Counts are this node's, as of the master's last observation.
type Counts struct {
	Cases map[string]int // by state
	// Since `lintel node` started:
	Crashes, Convictions, Paroles uint64
}

// Counts is for metrics.
func (l *Liaison) Counts() Counts {
	l.mu.Lock()
	defer l.mu.Unlock()
	counts := l.counts
	counts.Cases = map[string]int{}
	for _, c := range l.cases {
		counts.Cases[StateOf(c)]++
	}
	return counts
}

// noteVerdicts needs the lock.
func (l *Liaison) noteVerdicts(before, after []master.Case) {
	was, is := convictsAmong(before), convictsAmong(after)
	for _, c := range after {
		if is[c.Tenant] && !was[c.Tenant] {
			l.counts.Convictions++
			l.record(raftfsm.Convicted, c.Tenant, c.Reason)
		}
	}
	for tenant := range was {
		if !is[tenant] && !l.justReleased(tenant) {
			l.counts.Paroles++
			l.log.Info("paroled a tenant", "tenant", tenant)
			l.record(raftfsm.Paroled, tenant, "")
		}
	}
}

func convictsAmong(cases []master.Case) map[string]bool {
	convicts := map[string]bool{}
	for _, c := range cases {
		if c.Convicted {
			convicts[c.Tenant] = true
		}
	}
	return convicts
}

// Ruling returns one of this node's, ready to be proposed.
func (l *Liaison) Ruling(kind raftfsm.RulingKind, tenant, reason string) raftfsm.Ruling {
	return raftfsm.Ruling{Node: l.name, ID: rand.Text(), Kind: kind, Tenant: tenant, Reason: reason}
}

func (l *Liaison) record(kind raftfsm.RulingKind, tenant, reason string) {
	select {
	case l.rulings <- l.Ruling(kind, tenant, reason):
	default:
		l.log.Warn("a verdict will be missing from the audit trail", "tenant", tenant, "verdict", kind)
	}
}

// keepRecording puts verdicts in the audit trail, in their order, whenever there is a quorum.
func (l *Liaison) keepRecording(ctx context.Context) {
	for ctx.Err() == nil {
		select {
		case ruling := <-l.rulings:
			for {
				if _, err := l.cluster.Propose(ctx, raftfsm.Command{Ruling: &ruling}); err == nil || !nap.For(ctx, retryPause) {
					break
				}
			}
		case <-ctx.Done():
		}
	}
}
