package pipeline

import (
	"fmt"
	"time"

	"lintel/pipeline/gate"
)

// maxWarnings bounds those that one ring adds to a rollout.
const maxWarnings = 20

// judge holds one rollout's members against the gates.
type judge struct {
	members map[string]*member
}

// ruling is the outcome of one look at all the members.
type ruling struct {
	failures   []Failure
	divisions  []Division
	warnings   []string
	died       bool // a process has been killed since the last look
	unsure     bool // a member is under suspicion
	withheld   bool // a member is being kept from its traffic
	acquittals int
	paired     gate.Traffic
	served     gate.Counts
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

// newRing starts every comparison afresh. The nodes that serve the old revision
// change from ring to ring, so older counts are of other seconds.
func (j *judge) newRing(found findings, now time.Time) {
	for tenant, e := range found {
		j.member(tenant).openWindow(e, now)
	}
}

func (j *judge) rule(found findings, soaking bool, now time.Time) ruling {
	var r ruling
	for _, e := range found.inOrder() {
		m := j.member(e.Tenant)
		r.died = r.died || e.Deaths > m.deaths
		m.deaths = e.Deaths
		if m.weigh(e, soaking, now); m.condemned != "" {
			r.failures = append(r.failures, Failure{Tenant: e.Tenant, Revision: e.Revision, Reason: m.condemned})
			continue
		}
		if m.suspicion != nil {
			r.divisions = append(r.divisions, Division{Tenant: e.Tenant, Revision: e.Revision})
		}
		if e.Unreachable != "" && len(r.warnings) < maxWarnings {
			r.warnings = append(r.warnings, e.Tenant+": "+e.Unreachable)
		}
		r.unsure = r.unsure || e.Unsure || m.suspicion != nil
		r.served, r.acquittals = r.served.Plus(e.Traffic.New), r.acquittals+m.acquittals
		r.paired = r.paired.Plus(e.Paired)
	}
	return r
}

// note says in words how a ring passed.
func (r ruling) note() string {
	if r.acquittals > 0 {
		return fmt.Sprintf("suspected, and cleared when served in turn: %d errors in %d requests, against %d in %d for the old revision",
			r.paired.New.Errors, r.paired.New.Requests, r.paired.Old.Errors, r.paired.Old.Requests)
	}
	if r.served.Requests >= gate.Enough {
		return fmt.Sprintf("passed on %s so far, with %s", several(r.served.Requests, "request"), several(r.served.Errors, "error"))
	}
	return fmt.Sprintf("loaded and held; too little traffic to compare (%s, %s)", several(r.served.Requests, "request"), several(r.served.Errors, "error"))
}

func several(n uint64, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}
