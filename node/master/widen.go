package master

import (
	"maps"
	"runtime"
	"sync"
	"time"

	"lintel/cache/fb"
	"lintel/cache/store"
	"lintel/cache/tenant"
	"lintel/node/child"
	"lintel/node/nap"
	"lintel/node/rundir"
	"lintel/proxy/shard"
)

const (
	widenInterval = time.Second
	// maxUsages bounds the tenants counted in a round. Far fewer already leave nobody room to widen.
	maxUsages = 1 << 14
	// maxRequestCost is the most CPU time that one request is taken to explain. A worker also loads
	// tenants, and may spin, and a bystander must not be widened for that.
	maxRequestCost = 20 * time.Millisecond
)

// widening is what the workers have reported since the last round, and where its outcome goes.
type widening struct {
	widths *shard.Widths // nil if they cannot be shared

	mu     sync.Mutex
	usages map[uint64]usage // by tenants' keys
}

type usage struct {
	requests uint64
	cpu      time.Duration
	capped   bool
}

// openWidths makes the master's shard map the same as its children's, but for quarantine.
func (m *master) openWidths(sizes shard.Sizes) {
	var err error
	if m.widening.widths, err = shard.OpenWidths(m.dir.Widths()); err != nil {
		m.log.Warn("shards cannot be widened", "error", err)
	}
	m.shards = m.shards.Sized(sizes).Widened(m.widening.widths)
	m.widening.widths.Touch() // the last master may have died between a swap and saying so
}

// learn divides a worker's CPU time among its tenants by their requests. What a limit refused earns no workers.
func (w *widening) learn(account child.Account) {
	var total uint64
	for _, t := range account.Tallies {
		if !tenant.IsShared(t.Tenant) {
			total += t.Requests + t.Limited
		}
	}
	cost := min(account.CPU/time.Duration(max(total, 1)), maxRequestCost)
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.usages == nil {
		w.usages = map[uint64]usage{}
	}
	for _, t := range account.Tallies {
		key := store.KeyOf(t.Tenant)
		if u, known := w.usages[key]; !tenant.IsShared(t.Tenant) && (known || len(w.usages) < maxUsages) {
			w.usages[key] = usage{u.requests + t.Requests, u.cpu + cost*time.Duration(t.Requests), u.capped || t.Capped}
		}
	}
}

func (w *widening) drain(elapsed time.Duration) (loads []shard.Load) {
	w.mu.Lock()
	usages := w.usages
	w.usages = nil
	w.mu.Unlock()
	for key, u := range usages {
		loads = append(loads, shard.Load{
			Key: key, Requests: float64(u.requests) / elapsed.Seconds(), Cores: u.cpu.Seconds() / elapsed.Seconds(), Barred: u.capped,
		})
	}
	return loads
}

// keepWidening fits the shards to the load until the master retires.
func (m *master) keepWidening() {
	var (
		widener shard.Widener
		widths  map[uint64]int
	)
	shards := m.shards.With(m.defence.overrides)
	for last := time.Now(); nap.For(m.duty, widenInterval); {
		if !m.takeAccounts(observePatience) && widths == nil {
			continue // a first round that missed a tenant would take away what the last master gave it
		}
		now := time.Now()
		next := widener.Step(shards, m.widening.drain(now.Sub(last)))
		m.widening.widths.Set(next)
		if !maps.Equal(next, widths) {
			m.settleAll() // a trial is held by the workers that serve it
		}
		last, widths = now, next
	}
}

// promisedSize is the shard_size of a revision that is not live yet.
type promisedSize int

func (s promisedSize) ShardSize(uint64) int { return int(s) }

// comingShard returns the workers that will serve a trial. One that is not held is loaded by the first
// alone, who is the same at any width.
func (m *master) comingShard(s *step) []int {
	shards := m.shards
	if s.hold {
		_ = m.defence.read(s.location, func(t *fb.Tenant) { // the workers will meet the error
			size := int(t.ShardSize())
			if size == 0 && len(t.Profile()) > 0 {
				size = m.defence.entries.ShardSize(store.KeyOf(string(t.Profile())))
			}
			shards = shards.Sized(promisedSize(size))
		})
	}
	return shards.Of(store.KeyOf(s.Tenant))
}

// threads is how many the slot's occupant may run at once.
func (s *slot) threads() int {
	if s.seat.Role == rundir.Ingress {
		return runtime.GOMAXPROCS(0)
	}
	if s.seat.Role == rundir.Quarantine {
		return child.QuarantineThreads(runtime.GOMAXPROCS(0))
	}
	return child.WorkerThreads(runtime.GOMAXPROCS(0), s.m.config.Workers)
}
