package master

import (
	"context"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"lintel/cache/fb"
	"lintel/cache/store"
	"lintel/cache/warm"
	"lintel/node/child"
	"lintel/node/nap"
	"lintel/node/rundir"
	"lintel/proxy"
)

const (
	// learnInterval is how often the master takes the workers' accounts, if the node does not.
	learnInterval = time.Second
	// savePausePerTenant spaces the saves, so that a long list is written about once a minute.
	savePausePerTenant = 15 * time.Millisecond

	// warmGroup is how many tenants a worker warms in one call.
	warmGroup = 16
	// After each call, warming rests for warmRest times as long as it took, and for maxWarmPause at most.
	warmRest     = 3
	maxWarmPause = 100 * time.Millisecond
)

// warming is the node's warm list, which the master learns from the workers' tallies.
type warming struct {
	// turn is held while a worker warms a group, so that a tenant that kills one never reaches the other.
	turn    chan struct{}
	loaded  chan struct{} // closed once list is set
	counted atomic.Bool   // accounts have been taken since the last learnInterval

	mu      sync.Mutex
	list    *warm.List
	epoch   time.Time
	changed bool
	saved   time.Time
	pause   time.Duration // between saves
}

func (w *warming) learn(tallies []proxy.Tally) {
	if len(tallies) == 0 || !closed(w.loaded) {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	now := time.Since(w.epoch)
	for _, tally := range tallies {
		w.list.Saw(tally.Tenant, now)
	}
	w.changed = true
}

// keepLearning loads the warm list, and keeps it and its file up to date until the master retires.
func (m *master) keepLearning() {
	w := &m.warming
	list, err := warm.Load(rundir.WarmListOf(m.config.DataDir), warm.Size)
	if err != nil {
		m.log.Warn("starting with an empty warm list", "error", err)
	}
	w.list, w.epoch = list, time.Now()
	close(w.loaded)
	for nap.For(m.duty, learnInterval) {
		if !w.counted.Swap(false) {
			m.takeAccounts(observePatience)
		}
		m.saveWarmList(false)
	}
}

func (m *master) saveWarmList(atOnce bool) {
	w := &m.warming
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.changed || !atOnce && time.Since(w.saved) < w.pause || m.tenure.Err() != nil {
		return
	}
	snapshot := w.list.Snapshot(time.Since(w.epoch))
	w.changed, w.saved, w.pause = false, time.Now(), time.Duration(len(snapshot.Tenants))*savePausePerTenant
	if err := snapshot.Save(rundir.WarmListOf(m.config.DataDir)); err != nil {
		m.log.Warn("cannot save the warm list", "error", err)
		w.pause = warm.Size * savePausePerTenant
	}
}

// warm has a new worker load the hottest tenants of its shards, and then waits for its end.
func (m *master) warm(l *link) {
	w := &m.warming
	select {
	case <-w.loaded:
	case <-m.duty.Done():
		return
	}
	w.mu.Lock()
	tenants := w.list.Hottest(time.Since(w.epoch))
	w.mu.Unlock()
	tenants = slices.DeleteFunc(tenants, func(tenant string) bool { return !m.shards.Has(store.KeyOf(tenant), l.seat.Index) })

	var warmed []string
	for group := range slices.Chunk(tenants, warmGroup) {
		if !await(m.duty, helloPatience, func() bool { return l.settled.Load() && l.responsive() || l.peer.Err() != nil }) {
			break
		}
		if warmed = append(warmed, group...); !m.warmInTurn(l, group) {
			break
		}
	}
	if len(warmed) == 0 {
		return
	}
	select {
	case <-l.gone:
		if l.ending.failed {
			m.cool(l.ending, warmed)
		}
	case <-m.duty.Done():
	}
}

// warmInTurn reports whether the worker can take more.
func (m *master) warmInTurn(l *link, group []string) bool {
	m.warming.turn <- struct{}{}
	defer func() { <-m.warming.turn }()
	if l.peer.Err() != nil {
		return false
	}
	if group = slices.DeleteFunc(slices.Clone(group), m.staysCold); len(group) == 0 {
		return true
	}
	began := time.Now()
	ctx, cancel := context.WithTimeout(m.duty, verdictPatience)
	defer cancel()
	room, err := child.Warm.Call(ctx, l.peer, group)
	if err == nil {
		return nap.For(m.duty, min(warmRest*time.Since(began), maxWarmPause)) && room
	}
	// Even a kill from outside counts here: it is how the kernel ends a load that takes all memory.
	ended := l.peer.Err() != nil && await(m.duty, lastLoadPatience, func() bool { return closed(l.gone) })
	if ended && !l.ending.asked {
		m.cool(l.ending, group)
	} else if !ended && m.duty.Err() == nil {
		m.cool(ending{}, group)
	}
	return false
}

// staysCold reports whether a tenant is gone, or has ever been thought a danger as it is now.
func (m *master) staysCold(tenant string) bool {
	revision, _, live := m.store.Live(tenant)
	d, w := &m.defence, &m.warming
	d.mu.Lock()
	_, vetoed := d.journal.Vetoed(tenant, revision)
	_, suspect := d.inquest.Case(tenant)
	d.mu.Unlock()
	w.mu.Lock()
	defer w.mu.Unlock()
	return !live || vetoed || suspect || !w.list.Wants(tenant, revision)
}

// cool makes sure that warming does not repeat a worker's end. A revision that the end names is barred.
// If it names none, all that may have caused it are warmed again only after new traffic.
func (m *master) cool(e ending, tenants []string) {
	var (
		guilty   string
		revision uint64
	)
	if at, named := e.evidence.Named(); named {
		_ = m.defence.read(at, func(t *fb.Tenant) { guilty, revision = string(t.Name()), t.Revision() }) // or it names none
	}
	w := &m.warming
	w.mu.Lock()
	if slices.Contains(tenants, guilty) {
		w.list.Bar(guilty, revision)
	} else if guilty == "" || strings.Contains(guilty, "/") { // any of them may use a shared thing
		for _, tenant := range tenants {
			w.list.Forget(tenant)
		}
	}
	w.changed = true
	w.mu.Unlock()
	m.saveWarmList(true)
}
