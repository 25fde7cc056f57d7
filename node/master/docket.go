package master

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"lintel/cache/store"
	"lintel/node/ipc"
	"lintel/node/rundir"
	"lintel/node/shield"
)

const (
	maxCrashes = 100
	maxCases   = 1024
	// maxHeldNames bounds a Crash's Held, and maxEvidenceNames that of one in a Case.
	maxHeldNames     = 256
	maxEvidenceNames = 16
	maxEvidence      = 4
)

// noteCrash needs the lock.
func (d *defence) noteCrash(seat rundir.Seat, e ending) {
	held := slices.SortedFunc(maps.Keys(e.evidence.Held), func(a, b store.Location) int { return int(e.evidence.Held[a] - e.evidence.Held[b]) })
	crash := Crash{
		At: time.Now(), Role: seat.Role, Index: seat.Index, Cause: e.cause,
		Running: d.namesAt(e.evidence.Running), Held: d.namesAt(held), HeldCount: len(held),
	}
	d.crashes = append(d.crashes[max(0, len(d.crashes)+1-maxCrashes):], crash)
	d.untold = min(d.untold+1, maxCrashes)
	// Each case keeps its own, since one convict can fill the list in seconds.
	maps.DeleteFunc(d.evidence, func(tenant string, _ []Crash) bool { _, ok := d.seats[store.KeyOf(tenant)]; return !ok })
	for _, tenant := range slices.Concat(crash.Running, crash.Held) {
		if _, inside := d.inquest.Case(tenant); inside {
			d.evidence[tenant] = d.evidenceFor(tenant)
		}
	}
}

// evidenceFor returns the first failure that a tenant was in, and the latest. It needs the lock.
func (d *defence) evidenceFor(tenant string) []Crash {
	evidence := slices.Clone(d.evidence[tenant])
	for _, crash := range d.crashes {
		known := len(evidence) > 0 && !crash.At.After(evidence[len(evidence)-1].At)
		if known || !slices.Contains(crash.Running, tenant) && !slices.Contains(crash.Held, tenant) {
			continue
		}
		crash.Held = crash.Held[:min(len(crash.Held), maxEvidenceNames)]
		if evidence = append(evidence, crash); len(evidence) > maxEvidence {
			evidence = slices.Delete(evidence, 1, 2)
		}
	}
	return evidence
}

func (d *defence) namesAt(locations []store.Location) (names []string) {
	for _, l := range locations[:min(len(locations), maxHeldNames)] {
		if name, ok := d.nameAt(l); ok && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

// listCases leaves out suspects first, if there are too many. It needs the lock.
func (d *defence) listCases() []Case {
	var lasting, suspects []Case
	for _, c := range d.inquest.Cases() {
		listed := Case{
			Tenant: c.Tenant, Revision: c.Revision, Convicted: c.Convicted, ByHand: c.ByHand,
			Reason: c.Reason, Since: c.Since, Until: c.Until, Worker: c.Seat,
		}
		if c.Suspected() {
			suspects = append(suspects, listed)
		} else {
			lasting = append(lasting, listed)
		}
	}
	return append(lasting, suspects[:min(len(suspects), maxCases)]...)
}

// news returns the cases, and the failures since it was last called.
func (d *defence) news() (cases []Case, crashes []Crash) {
	d.mu.Lock()
	defer d.mu.Unlock()
	crashes, d.untold = slices.Clone(d.crashes[len(d.crashes)-d.untold:]), 0
	return d.listCases(), crashes
}

func (m *master) cases(context.Context, ipc.None) ([]Case, error) {
	d := &m.defence
	d.mu.Lock()
	defer d.mu.Unlock()
	cases := d.listCases()
	for i := range cases {
		cases[i].Evidence = d.evidenceFor(cases[i].Tenant)
	}
	return cases, nil
}

func (m *master) crashes(context.Context, ipc.None) ([]Crash, error) {
	m.defence.mu.Lock()
	defer m.defence.mu.Unlock()
	return slices.Clone(m.defence.crashes), nil
}

// amend changes the inquest, and carries that out.
func (m *master) amend(change func(*shield.Inquest)) {
	m.defence.mu.Lock()
	defer m.defence.mu.Unlock()
	change(m.defence.inquest)
	m.review()
}

func (m *master) confine(_ context.Context, orders []Order) (ipc.None, error) {
	if len(orders) > shield.MaxOrders {
		return ipc.None{}, fmt.Errorf("a node keeps at most %d tenants in quarantine by order, not %d", shield.MaxOrders, len(orders))
	}
	reasons := make(map[string]string, len(orders))
	for _, order := range orders {
		reasons[order.Tenant] = order.Reason
	}
	m.amend(func(q *shield.Inquest) { q.Order(reasons) })
	return ipc.None{}, nil
}

func (m *master) release(_ context.Context, tenant string) (ipc.None, error) {
	m.amend(func(q *shield.Inquest) { q.Release(tenant) })
	return ipc.None{}, nil
}

func (m *master) hear(_ context.Context, h Hearsay) (ipc.None, error) {
	if h.Node == "" {
		return ipc.None{}, errors.New("the hearsay does not say which node it is from")
	}
	m.amend(func(q *shield.Inquest) {
		for _, c := range h.Cases {
			if s, live := m.liveNow(shield.Swap{Tenant: c.Tenant}); c.Convicted && live && s.Revision == c.Revision {
				q.HearConviction(h.Node, s, c.Since, time.Now())
			}
		}
		for _, crash := range h.Crashes {
			if crash.Role == rundir.Worker && len(crash.Running) != 1 {
				m.purge(q.HearFailure(h.Node, crash.At, crash.Held, time.Now()))
			}
		}
	})
	return ipc.None{}, nil
}
