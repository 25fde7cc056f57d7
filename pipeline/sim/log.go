package sim

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"lintel/pipeline"
	"lintel/pipeline/ring"
)

var errEscaped = errors.New("a change that fails within the bake left the canary")

// log is the state that the nodes agree on.
type log struct {
	index   uint64
	policy  pipeline.Policy
	tenants []*tenant
	running []*rollout
	soaking []*rollout
}

type tenant struct {
	name              string
	number            int
	complete, pending *revision
	latest            uint64
	load
}

type revision struct {
	tenant  *tenant
	number  uint64
	rollout *rollout
	before  *revision // the complete one when it began
	defect
	soaking  bool
	failure  string // why it went back, if it did
	shown    time.Duration
	hasShown bool
}

type rollout struct {
	pipeline.Rollout
	members []*revision
}

func (r *revision) live() bool { return r == r.tenant.pending || r == r.tenant.complete }

// target is what a node of the ring should serve.
func (t *tenant) target(of ring.Ring) *revision {
	if t.pending != nil && of <= t.pending.rollout.Reached {
		return t.pending
	}
	return t.complete
}

func (w *world) addTenant(l load) *tenant {
	t := &tenant{name: fmt.Sprint("t", len(w.tenants)), number: len(w.tenants), latest: 1, load: l}
	t.complete = &revision{tenant: t, number: 1}
	w.tenants = append(w.tenants, t)
	return t
}

func (w *world) isLive(name string, number uint64) bool {
	t := w.tenants[slices.IndexFunc(w.tenants, func(t *tenant) bool { return t.name == name })]
	return number == t.complete.number || t.pending != nil && number == t.pending.number
}

// commit begins a log entry. The nodes hear of it a little later.
func (w *world) commit() {
	w.index++
	for _, n := range w.nodes {
		n.notify()
	}
}

func (w *world) begin() *rollout {
	w.commit()
	r := &rollout{Rollout: pipeline.NewRollout(fmt.Sprint("r", w.index), pipeline.Intent{}, w.index, w.clock())}
	w.running = append(w.running, r)
	return r
}

func (w *world) change(r *rollout, t *tenant, d defect) *revision {
	if t.pending != nil {
		t.pending.rollout.Supersede(t.name, r.ID, w.clock())
		w.dropEnded()
	}
	t.latest++
	t.pending = &revision{tenant: t, number: t.latest, rollout: r, before: t.complete, defect: d}
	r.Add(t.name)
	r.members = append(r.members, t.pending)
	w.tell("%s begins: %s revision %d, %s after %v", r.ID, t.name, t.latest, d.flaw, d.onset)
	return t.pending
}

func (w *world) dropEnded() {
	w.running = slices.DeleteFunc(w.running, func(r *rollout) bool { return r.State.Ended() })
}

func (w *world) decide(d pipeline.Decision) {
	all := slices.Concat(w.running, w.soaking)
	i := slices.IndexFunc(all, func(r *rollout) bool { return r.ID == d.Rollout })
	if i < 0 || d.Action != pipeline.Revert && !all[i].Awaits(d) {
		return
	}
	r := all[i]
	w.tell("%s in %v: %s", r.ID, r.Reached, d.Action)
	switch d.Action {
	case pipeline.Advance:
		w.checkPassage(r)
		r.Advance(d.Stage, w.index)
	case pipeline.Finish:
		w.checkPassage(r)
		w.finish(r, d.Stage)
	case pipeline.Abandon:
		for _, m := range r.members {
			w.revert(m, d.Reason)
		}
	case pipeline.Revert:
		for _, f := range d.Failures {
			w.revert(r.members[slices.IndexFunc(r.members, func(m *revision) bool { return m.tenant.name == f.Tenant })], f.Reason)
		}
	}
}

func (w *world) checkPassage(r *rollout) {
	for _, m := range r.members {
		if r.Reached >= ring.Canary && m.live() && m.withinBake {
			w.fail(errEscaped, "%s revision %d (%s after %v) in %s", m.tenant.name, m.number, m.flaw, m.onset, r.ID)
		}
	}
}

func (w *world) finish(r *rollout, passed pipeline.Stage) {
	r.Finish(passed, w.clock())
	w.dropEnded()
	for _, m := range r.members {
		if m == m.tenant.pending {
			m.tenant.complete, m.tenant.pending, m.soaking = m, nil, true
		}
	}
	if r.Soaking {
		w.soaking = append(w.soaking, r)
	}
}

func (w *world) revert(m *revision, reason string) {
	if !m.live() {
		return
	}
	w.tell("%s revision %d goes back: %s", m.tenant.name, m.number, reason)
	m.rollout.Fail(pipeline.Failure{Tenant: m.tenant.name, Revision: m.number, Reason: reason}, w.index)
	m.failure, m.soaking = reason, false
	if m == m.tenant.pending {
		m.tenant.pending = nil
		return
	}
	for m.tenant.complete.failure != "" {
		m.tenant.complete = m.tenant.complete.before
	}
}

func (w *world) endSoaks(unsure []string) {
	w.soaking = slices.DeleteFunc(w.soaking, func(r *rollout) bool {
		if w.clock().Sub(r.Ended) < time.Duration(w.policy.Soak) || slices.Contains(unsure, r.ID) {
			return false
		}
		w.commit()
		r.Soaking = false
		for _, m := range r.members {
			m.soaking = false
		}
		return true
	})
}

func (w *world) assignRings() {
	var nodes []ring.Node
	for _, n := range w.nodes {
		nodes = append(nodes, ring.Node{ID: n.name, Zone: n.zone, Ring: n.ring, Dead: n.presumedDead})
	}
	rings := ring.Assign(nodes)
	for _, n := range w.nodes {
		if n.ring != ring.None && n.ring != rings[n.name] {
			w.tell("%s moves from %v to %v", n.name, n.ring, rings[n.name])
		}
		n.ring = rings[n.name]
	}
	w.commit()
}
