package sim

import (
	"slices"
	"time"

	"lintel/pipeline"
	"lintel/pipeline/gate"
	"lintel/pipeline/ring"
)

const (
	// How often a node reports: while its ring bakes or it divides, while any rollout runs, and otherwise.
	bakingInterval  = 50 * time.Millisecond
	rolloutInterval = 200 * time.Millisecond
	idleInterval    = time.Second
	// divisionLapse is how long a node obeys divisions that are not renewed.
	divisionLapse = 2 * time.Second
)

// node is a machine. It serves its traffic in arrears, whenever it wakes.
type node struct {
	*world
	number     int
	name, zone string
	ring       ring.Ring
	// down and cutOff count the causes, which may overlap.
	down, cutOff int
	presumedDead bool
	crashedBy    []*revision // on disk, as the shield's notes are

	memory
	alarm       uint64        // only the last one that was set wakes it
	sendingTill time.Duration // it sends one report at a time
}

// memory is what a crash wipes.
type memory struct {
	handled, batches uint64
	handledAs        ring.Ring
	logDue           time.Duration
	servedTill       time.Duration
	holdings         []holding // by tenant
	bystanders       gate.Counts
	divisions        []pipeline.Division
	dividedAt        time.Duration
}

func (n *node) reachable() bool { return n.down+n.cutOff == 0 }

// notify tells the node that the log has grown.
func (n *node) notify() {
	if n.logDue <= n.now {
		n.logDue = n.now + n.transit(n.weather.lateLog) + n.between(0, 30*time.Millisecond)
	}
	n.wakeIn(min(n.logDue-n.now, bakingInterval))
}

func (n *node) wakeIn(wait time.Duration) {
	n.alarm++
	alarm := n.alarm
	n.after(max(wait, n.sendingTill-n.now), func() {
		if alarm == n.alarm && n.down == 0 {
			n.wake()
		}
	})
}

func (n *node) wake() {
	n.serve()
	if n.reachable() && n.now >= n.logDue && n.handled < n.index {
		n.catchUp()
	}
	if n.suffer(); n.down == 0 {
		n.report()
		n.wakeIn(n.interval())
	}
}

func (n *node) interval() time.Duration {
	switch {
	case len(n.divisions) > 0, slices.ContainsFunc(n.running, func(r *rollout) bool { return r.Reached == n.ring }):
		return bakingInterval
	case len(n.running) > 0 || n.handled < n.index:
		return rolloutInterval
	default:
		return idleInterval
	}
}

func (n *node) catchUp() {
	n.holdings = append(n.holdings, make([]holding, len(n.tenants)-len(n.holdings))...)
	for i, t := range n.tenants {
		h := &n.holdings[i]
		h.follow(t)
		if target := t.target(n.ring); target != h.serving {
			h.serving, h.since = target, n.now
			n.batches++
		}
	}
	n.handled, n.handledAs = n.index, n.ring
}

func (n *node) report() {
	to := n.leader
	if to == nil || !n.reachable() || n.chance(n.weather.lostReport) {
		return
	}
	report := pipeline.Report{Node: n.name, Handled: n.handled, Ring: n.handledAs, Batches: n.batches, Bystanders: n.bystanders}
	for i := range n.holdings {
		if h := &n.holdings[i]; h.worthTelling() {
			report.Evidence = append(report.Evidence, h.evidence)
		}
	}
	transit := n.transit(n.weather.lateReport)
	n.sendingTill = n.now + transit
	n.after(transit, func() {
		to.hear(n, report)
		n.answer(to.divisions)
	})
	if n.chance(n.weather.repeatedReport) {
		n.after(transit+n.between(0, rolloutInterval), func() { to.hear(n, report) })
	}
}

// answer brings the leader's divisions back with the reply to a report.
func (n *node) answer(divisions []pipeline.Division) {
	if len(divisions)+len(n.divisions) == 0 {
		return
	}
	n.after(n.transit(n.weather.lateDivision), func() {
		if n.reachable() {
			n.serve()
			n.divisions, n.dividedAt = divisions, n.now
		}
	})
}

// division returns the order that stands for a revision, if there is one.
func (n *node) division(r *revision) (pipeline.Division, bool) {
	for _, d := range slices.Backward(n.divisions) {
		if d.Tenant == r.tenant.name && d.Revision == r.number {
			return d, n.servedTill < n.dividedAt+divisionLapse
		}
	}
	return pipeline.Division{}, false
}

func (n *node) crash(span time.Duration) {
	n.tell("%s crashes for %v", n.name, span)
	n.down++
	n.gossip()
	n.after(span, func() {
		n.down--
		n.memory = memory{servedTill: n.now}
		n.notify()
		n.gossip()
	})
}

func (n *node) partition(span time.Duration) {
	n.tell("%s is cut off for %v", n.name, span)
	n.cutOff++
	n.gossip()
	n.after(span, func() {
		n.cutOff--
		n.gossip()
	})
}

// gossip has the cluster notice, in its own time, whether the node is there.
func (n *node) gossip() {
	n.after(n.between(500*time.Millisecond, 8*time.Second), func() {
		if n.presumedDead == n.reachable() {
			n.presumedDead = !n.presumedDead
			n.tell("%s is presumed dead: %v", n.name, n.presumedDead)
			n.assignRings()
		}
	})
}
