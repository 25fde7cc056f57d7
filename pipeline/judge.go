package pipeline

import (
	"fmt"
	"time"

	"lintel/pipeline/gate"
)

const (
	// fatalDeaths is how many deaths condemn a revision. One may be chance, and
	// only starts the bake again.
	fatalDeaths = 2
	// confirmation is how long a revision that fails its gate is watched before
	// it is condemned: long enough for every node's count of the same moments.
	confirmation = 400 * time.Millisecond
)

// judge holds one rollout's members against the gates.
type judge struct {
	members map[string]*member
}

// member is what the judge remembers of one.
type member struct {
	window    gate.Window // the traffic being compared
	deaths    int
	suspected time.Time   // when it failed its gate, if it is being confirmed
	afterward gate.Window // the traffic since then
	condemned string
}

// ruling is the outcome of one look at all the members.
type ruling struct {
	failures []Failure
	died     bool // a process has died since the last look
	unsure   bool // a failure is being confirmed
	served   gate.Counts
	verdict  gate.Verdict // Pass if any member had the traffic to show it
}

// newWindow starts every comparison afresh. The nodes that serve the old
// revision change from ring to ring, so older counts are of other seconds.
func (j *judge) newWindow(found findings) {
	for tenant, f := range found {
		m := j.member(tenant)
		m.window = m.window.Next(f.traffic)
	}
}

func (j *judge) member(tenant string) *member {
	if j.members == nil {
		j.members = map[string]*member{}
	}
	if j.members[tenant] == nil {
		j.members[tenant] = &member{}
	}
	return j.members[tenant]
}

func (j *judge) rule(found findings, now time.Time) ruling {
	var r ruling
	for _, tenant := range found.tenants() {
		f, m := found[tenant], j.member(tenant)
		r.died = r.died || f.deaths > m.deaths
		m.deaths = f.deaths

		traffic := m.window.Of(f.traffic)
		verdict := gate.Judge(traffic)
		m.weigh(f, verdict, now)
		if m.condemned != "" {
			r.failures = append(r.failures, Failure{Tenant: tenant, Reason: m.condemned})
			continue
		}
		r.unsure = r.unsure || !m.suspected.IsZero()
		r.served = r.served.Plus(traffic.New)
		if verdict == gate.Pass {
			r.verdict = gate.Pass
		}
	}
	return r
}

func (m *member) weigh(f finding, verdict gate.Verdict, now time.Time) {
	switch {
	case m.condemned != "":
	case f.refusal != "":
		m.condemned = f.refusal
	case f.deaths >= fatalDeaths:
		m.condemned = fmt.Sprintf("%d processes died while they held the new revision; the last was %s", f.deaths, f.death)
	case verdict != gate.Fail:
		m.suspected = time.Time{}
	case m.suspected.IsZero():
		m.suspected, m.afterward = now, m.window.Next(f.traffic)
	case now.Sub(m.suspected) < confirmation:
	case gate.Acquits(m.afterward.Of(f.traffic)):
		m.suspected, m.window = time.Time{}, m.afterward
	default:
		traffic := m.window.Of(f.traffic)
		m.condemned = fmt.Sprintf("the new revision failed %s, against %s for the old one", traffic.New, traffic.Baseline())
	}
}

// note says in words how a ring passed.
func (r ruling) note() string {
	if r.verdict == gate.Pass {
		return fmt.Sprintf("passed on %d requests, with %d errors", r.served.Requests, r.served.Errors)
	}
	return fmt.Sprintf("loaded and held; too little traffic to compare (%d requests, %d errors)", r.served.Requests, r.served.Errors)
}
