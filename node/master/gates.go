package master

import (
	"context"
	"sync"
	"time"

	"lintel/cache/store"
	"lintel/cache/tenant"
	"lintel/node/child"
	"lintel/node/ipc"
	"lintel/node/rundir"
	"lintel/proxy"
)

const callDivide ipc.Method[[]Division, ipc.None] = "divide"

const (
	// dividePatience bounds the wait for a worker. The next renewal makes up for a lost one.
	dividePatience = 200 * time.Millisecond
	reachPatience  = proxy.ReachLimit + 500*time.Millisecond
)

// Division gives half of a live revision's requests to its predecessor, so that the two can be compared.
type Division struct {
	Tenant   string
	Revision uint64
	// Withhold gives the predecessor all of them. If there is none, they get 503.
	Withhold bool
}

// Reach is a trial whose origins are being tried, or could not be reached.
type Reach struct {
	Tenant       string
	Revision     uint64
	Pending      bool
	Unreachable  string // a clause
	WasReachable bool   // the predecessor's origins answered at that time
}

// Divide names all the divisions, which lapse two seconds after the last call. Where a revision is
// named twice the later stands, and one that is not live is passed over.
func (c *Client) Divide(ctx context.Context, divisions []Division) error {
	_, err := call(ctx, c, callDivide, divisions)
	return err
}

// gates is what the master keeps for the sake of a rollout's gates.
type gates struct {
	dividing sync.Mutex
	divided  map[rundir.Seat][]proxy.Division // what each worker was last told

	mu      sync.Mutex
	reaches map[string]*Reach // by tenant
}

func (m *master) divide(ctx context.Context, divisions []Division) (ipc.None, error) {
	m.gates.dividing.Lock()
	defer m.gates.dividing.Unlock()
	shares := map[rundir.Seat][]proxy.Division{}
	for _, d := range divisions {
		revision, live, ok := m.store.Live(d.Tenant)
		if _, elsewhere := m.defence.entries.Placed(store.KeyOf(d.Tenant)); !ok || revision != d.Revision || elsewhere {
			continue
		}
		division := proxy.Division{Succession: m.succession(d.Tenant, live), Withhold: d.Withhold}
		_, workers := m.shardOf(d.Tenant)
		if tenant.IsShared(d.Tenant) {
			workers = m.serving() // its users are everywhere
		}
		for _, l := range linksOf(workers) {
			shares[l.seat] = append(shares[l.seat], division)
		}
	}
	ctx, cancel := context.WithTimeout(ctx, dividePatience)
	defer cancel()
	var wg sync.WaitGroup
	for _, l := range linksOf(m.serving()) {
		if share := shares[l.seat]; l.responsive() && len(share)+len(m.gates.divided[l.seat]) > 0 {
			wg.Go(func() { _, _ = child.Divide.Call(ctx, l.peer, share) }) // it is renewed, or lapses
		}
	}
	wg.Wait()
	m.gates.divided = shares
	return ipc.None{}, nil
}

func (m *master) succession(tenant string, live store.Location) proxy.Succession {
	if predecessor, ok := m.predecessor(tenant); ok {
		return proxy.Succession{Live: live, Predecessor: predecessor}
	}
	return proxy.Succession{Live: live}
}

// errand is a Reach that is pending.
type errand struct {
	reach      *Reach
	succession proxy.Succession
	workers    []int // those of its shard that have not been asked
}

// startReaching has the origins of trials that have just gone live tried in the background. Of a
// big set's new tenants, which can earn only a warning, the held sample will do.
func (m *master) startReaching(trials []*step) {
	var errands []errand
	for _, s := range trials {
		if _, inside := m.defence.caseOf(s.Tenant); inside || s.first && !s.hold { // no ordinary worker may load one in quarantine
			continue
		}
		if succession := m.succession(s.Tenant, s.location); s.refusal == "" && (s.hold || succession.Predecessor != 0) {
			reach := &Reach{Tenant: s.Tenant, Revision: s.Revision, Pending: true}
			errands = append(errands, errand{reach, succession, m.shards.Of(store.KeyOf(s.Tenant))})
		}
	}
	m.gates.mu.Lock()
	if m.gates.reaches == nil {
		m.gates.reaches = map[string]*Reach{}
	}
	for _, e := range errands {
		m.gates.reaches[e.reach.Tenant] = e.reach
	}
	m.gates.mu.Unlock()
	m.sendErrands(errands)
}

// sendErrands gives each worker its share in one call, in which equal origins are tried once. What
// a worker fails to do goes to its partner, and then ends without a finding.
func (m *master) sendErrands(errands []errand) {
	shares := map[*link][]errand{}
	for _, e := range errands {
		var l *link
		for ; l == nil && len(e.workers) > 0; e.workers = e.workers[1:] {
			// One that is slow to answer is passed over only for another.
			if worker := m.workers[e.workers[0]]; len(e.workers) == 1 || worker.available() != nil {
				l = worker.link.Load()
			}
		}
		if l == nil {
			m.gates.note(e.reach, proxy.Reach{})
			continue
		}
		shares[l] = append(shares[l], e)
	}
	for l, share := range shares {
		go m.runErrands(l, share)
	}
}

func (m *master) runErrands(l *link, share []errand) {
	revisions := make([]proxy.Succession, len(share))
	for i, e := range share {
		revisions[i] = e.succession
	}
	ctx, cancel := context.WithTimeout(m.duty, reachPatience)
	defer cancel()
	found, err := child.Reach.Call(ctx, l.peer, revisions)
	if err != nil {
		m.sendErrands(share)
		return
	}
	for i, e := range share {
		m.gates.note(e.reach, found[i])
	}
}

func (g *gates) note(r *Reach, found proxy.Reach) {
	g.mu.Lock()
	defer g.mu.Unlock()
	r.Pending, r.Unreachable, r.WasReachable = false, found.Unreachable, found.WasReachable
}

// reaches lists those of the current trials that are pending or unreachable, and forgets the rest.
func (m *master) reaches() (list []Reach) {
	m.gates.mu.Lock()
	defer m.gates.mu.Unlock()
	for tenant, r := range m.gates.reaches {
		// What can only be a warning gives way, or an import with dead origins would be listed whole.
		matters := r.Pending || r.Unreachable != "" && (r.WasReachable || len(list) < maxHeld)
		if matters && m.isOnTrial(Trial{tenant, r.Revision}) {
			list = append(list, *r)
		} else {
			delete(m.gates.reaches, tenant)
		}
	}
	return list
}
