package pipeline

import (
	"fmt"
	"time"

	"lintel/pipeline/gate"
)

const (
	// fatalDeaths is how often a revision's processes may be killed. Once may be
	// chance, and only starts the bake again.
	fatalDeaths = 2
	// A window that has this many requests, and is this old, gives way to the
	// next, so that a long healthy start cannot hide what shows later.
	windowRequests = 200
	windowAge      = time.Second
	// A comparison is given up when it has had no request for comparisonSilence,
	// or has lasted maxComparison.
	comparisonSilence = 1500 * time.Millisecond
	maxComparison     = 20 * time.Second
	// soakEvidence is how many bad requests it takes to serve the old revision
	// again, even in turn, once a rollout is complete.
	soakEvidence = 10
	// soakComparison is the least that an acquittal takes then. Nodes report
	// seldom, and the one that saw the errors may be the last to hear of it.
	soakComparison = 1500 * time.Millisecond
	// An acquittal during an outage leaves a baseline that excuses anything. So a
	// revision that still fails a third of its requests is compared again,
	// after a recheck for each acquittal so far.
	recheck    = 5 * time.Second
	maxRecheck = time.Minute
)

// member is what the judge remembers of one tenant's revision.
type member struct {
	window   gate.Window // the traffic that can raise a suspicion
	opened   time.Time
	paired   gate.Window // the traffic that can confirm one
	examined uint64      // blemishes when a comparison was last given up; it takes more to start another

	suspicion  *suspicion
	acquittals int
	acquitted  time.Time // the last time
	proven     bool      // it has served enough, and was not worse
	deaths     int
	condemned  string
	failed     Check
	grounds    *gate.Traffic // nil unless it was condemned by its traffic
}

// suspicion is a comparison under way.
type suspicion struct {
	gate         gate.Gate
	began, heard time.Time
	requests     uint64 // when last heard
}

func (m *member) condemn(failed Check, reason string) { m.failed, m.condemned = failed, reason }

func (m *member) condemnOn(grounds gate.Traffic, g gate.Gate, preface string) {
	reason := preface + g.Explain(grounds)
	if g == gate.Collapse {
		reason += "; if that is meant, send the change again with ?expect=errors"
	}
	m.condemn(CheckOf(g), reason)
	m.grounds = &grounds
}

func (m *member) openWindow(e Evidence, now time.Time) {
	m.window, m.opened, m.examined = m.window.Next(e.Traffic), now, 0
}

func (m *member) weigh(e Evidence, soaking bool, now time.Time) {
	if m.window.Outruns(e.Traffic) {
		m.openWindow(e, now)
	}
	if m.paired.Outruns(e.Paired) {
		m.paired = gate.From(e.Paired)
	}
	switch {
	case m.condemned != "":
	case e.Vetoed:
		m.condemn(Crashes, e.Refusal)
	case e.Refusal != "":
		m.condemn(Loading, e.Refusal)
	case e.Deaths >= fatalDeaths && !soaking:
		m.condemn(Crashes, fmt.Sprintf("processes died %d times while they held the new revision; the last time %s", e.Deaths, e.Death))
	case !e.Comparable:
	case e.WasReachable && !soaking:
		m.condemn(Origins, e.Unreachable+", while the old revision's origins answer")
	case m.suspicion != nil:
		m.compare(e, soaking, now)
	default:
		m.look(e, soaking, now)
	}
}

// look raises a suspicion if the window's traffic calls for one.
func (m *member) look(e Evidence, soaking bool, now time.Time) {
	traffic := m.window.Of(e.Traffic)
	for _, g := range gate.Gates() {
		suspect := g.Suspects(traffic) || g == gate.Errors && m.stillFails(traffic, now)
		if suspect && g.Bad(traffic) > m.examined && (!soaking || m.mayReopen(g, traffic)) {
			m.suspicion = &suspicion{gate: g, began: now, heard: now}
			return
		}
	}
	m.proven = m.proven || !soaking && traffic.New.Requests >= gate.Enough
	if traffic.New.Requests >= windowRequests && now.Sub(m.opened) >= windowAge {
		m.proven = true
		m.openWindow(e, now)
	}
}

func (m *member) stillFails(t gate.Traffic, now time.Time) bool {
	wait := min(time.Duration(m.acquittals)*recheck, maxRecheck)
	return m.acquittals > 0 && now.Sub(m.acquitted) >= wait && t.Old.Requests < gate.Enough &&
		t.New.Errors >= soakEvidence && 3*t.New.Errors >= t.New.Requests
}

// mayReopen is wary, since any client can cause misses and slow requests, and
// would get a revision served again that everyone takes to be gone.
func (m *member) mayReopen(g gate.Gate, traffic gate.Traffic) bool {
	return g.Bad(traffic) >= soakEvidence && (g == gate.Errors || !m.proven && traffic.Baseline().Requests >= gate.Enough)
}

func (m *member) compare(e Evidence, soaking bool, now time.Time) {
	s, paired, traffic := m.suspicion, m.paired.Of(e.Paired), m.window.Of(e.Traffic)
	// Requests that are not paired count too: the division may only be late.
	if requests := e.Traffic.New.Requests + e.Paired.Old.Requests; requests != s.requests {
		s.requests, s.heard = requests, now
	}
	switch verdict := s.gate.Compare(paired, m.acquittals); {
	case verdict == gate.Fail:
		m.condemnOn(paired, s.gate, "served in turn on the same nodes, ")
	case verdict == gate.Pass && (!soaking || now.Sub(s.began) >= soakComparison):
		m.suspicion, m.proven, m.paired = nil, true, gate.From(e.Paired)
		m.acquittals, m.acquitted = m.acquittals+1, now
		m.openWindow(e, now)
	case now.Sub(s.heard) < comparisonSilence && now.Sub(s.began) < maxComparison:
	// Never in the soak, where a client that knows a failing path has minutes to try it.
	case m.acquittals == 0 && !soaking && s.gate.Condemns(traffic, paired, m.examined):
		m.condemnOn(traffic, s.gate, "")
	default:
		m.suspicion, m.examined = nil, s.gate.Bad(traffic)
	}
}
