package proxy

import (
	"cmp"
	"errors"
	"net/http"
	"net/netip"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"lintel/cache/fb"
	"lintel/proxy/exchange"
	"lintel/proxy/limit"
	"lintel/proxy/telemetry"
)

const (
	// clientBits of an IPv6 address name a client, since one subscriber has a whole network.
	clientBits = 64
	// busyRetry is the Retry-After where nobody knows when there will be room.
	busyRetry = time.Second
)

// limits are a revision's. The counters that they are held against are the tenant's, whatever its revision.
type limits struct {
	total, perClient allowance

	naming                          sync.Once // a revision that is only rehearsed never needs the table
	requests, connections, inFlight limit.Key
}

// allowance sets no limit where it has 0.
type allowance struct {
	rate                  limit.Rate
	connections, inFlight int64
}

// limitsOf returns nil for a tenant that has none.
func limitsOf(t *fb.Tenant) *limits {
	total, perClient := allowanceOf(t.Limits(nil)), allowanceOf(t.ClientLimits(nil))
	if total == (allowance{}) && perClient == (allowance{}) {
		return nil
	}
	return &limits{total: total, perClient: perClient}
}

func allowanceOf(l *fb.Limits) (a allowance) {
	if l == nil {
		return a
	}
	if perSecond := l.RequestsPerSecond(); perSecond > 0 {
		a.rate = limit.Rate{Interval: time.Second / time.Duration(perSecond), Burst: int64(cmp.Or(l.Burst(), perSecond))}
	}
	a.connections, a.inFlight = int64(l.Connections()), int64(l.RequestsInFlight())
	return a
}

// limitTable is a worker's way to the node's counters.
type limitTable struct {
	table   atomic.Pointer[limit.Table]
	opening sync.Mutex
	tried   time.Time
}

// counters opens the node's table when the first tenant needs it, and tries again if that failed.
func (s *Server) counters(now time.Time) *limit.Table {
	if table := s.limits.table.Load(); table != nil {
		return table
	}
	s.limits.opening.Lock()
	defer s.limits.opening.Unlock()
	if s.limits.table.Load() == nil && now.Sub(s.limits.tried) >= busyRetry {
		table, err := (*limit.Table)(nil), errors.New("the worker has no run directory")
		if s.config.RunDir != "" {
			table, err = limit.Open(filepath.Join(s.config.RunDir, "limits"), s.config.Workers)
		}
		if s.limits.tried = now; err != nil {
			s.config.Log.Warn("tenants that have limits are refused, since nothing can count them", "error", err)
		}
		s.limits.table.Store(table)
	}
	return s.limits.table.Load()
}

// holds are one of something, as counted for a tenant and for its client.
type holds struct{ total, client limit.Hold }

func (h *holds) release() {
	h.total.Release()
	h.client.Release()
}

// countedConn is a connection as limits see it. It counts for the first tenant with a limit on
// connections that is served on it. Its streams share it.
type countedConn struct {
	conn connection

	mu     sync.Mutex
	tenant string
	closed bool
	holds  holds
}

func (c *countedConn) release() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closed = true
	c.holds.release()
}

// limited is what a request holds until it is concluded.
type limited struct {
	inFlight   holds
	connection holds // where the request stands for a connection
	refused    bool
}

func (l *limited) release() {
	l.inFlight.release()
	l.connection.release()
}

// meter holds one request against its tenant's limits.
type meter struct {
	*limits
	server *Server
	table  *limit.Table
	p      *passage
	client [16]byte
}

// enforce asks the client's limit of each kind before the tenant's, so that what one client is refused costs the others nothing.
func (s *Server) enforce(p *passage, l *limits) {
	m := meter{limits: l, server: s, table: s.counters(p.outcome.Began), p: p, client: clientOf(p.Peer)}
	if m.table == nil {
		m.refuseUncounted()
		return
	}
	l.naming.Do(func() {
		tenant := p.revision.tenant
		l.requests, l.connections, l.inFlight = m.table.Key(tenant, "requests"), m.table.Key(tenant, "connections"), m.table.Key(tenant, "in flight")
	})
	held := &p.limited.inFlight
	_ = m.countConnection() &&
		m.acquire(&held.client, l.inFlight, l.perClient.inFlight, telemetry.ClientInFlight) &&
		m.spend(l.perClient.rate, telemetry.ClientRate) &&
		m.acquire(&held.total, l.inFlight, l.total.inFlight, telemetry.TenantInFlight) &&
		m.spend(l.total.rate, telemetry.TenantRate)
}

func clientOf(address netip.Addr) [16]byte {
	client := address.As16()
	if !address.Unmap().Is4() {
		clear(client[clientBits/8:])
	}
	return client
}

// countConnection counts the request in its connection's place, if that carries other tenants or other clients too.
func (m *meter) countConnection() bool {
	if m.total.connections == 0 && m.perClient.connections == 0 {
		return true
	}
	p, c := m.p, m.p.from.counted
	client, total := &p.limited.connection.client, &p.limited.connection.total
	own := false
	if !p.from.relayed {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.tenant = cmp.Or(c.tenant, p.revision.tenant)
		own = c.tenant == p.revision.tenant && !c.closed
	}
	if own {
		if total = &c.holds.total; !p.trustedProxy.IsValid() {
			client = &c.holds.client
		}
	}
	clientFits := m.acquire(client, m.connections, m.perClient.connections, telemetry.ClientConnections)
	fits := clientFits && m.acquire(total, m.connections, m.total.connections, telemetry.TenantConnections)
	if !fits && own && (clientFits || !p.trustedProxy.IsValid()) {
		c.holds.release()
		c.conn.Drain()
	}
	return fits
}

func (m *meter) keyFor(k limit.Key, which telemetry.Limit) limit.Key {
	if which.PerClient() {
		return k.For(m.client[:])
	}
	return k
}

func (m *meter) acquire(h *limit.Hold, k limit.Key, most int64, which telemetry.Limit) bool {
	if most == 0 || h.Held() {
		return true
	}
	var verdict limit.Verdict
	*h, verdict = m.table.Acquire(m.keyFor(k, which), most)
	return m.heed(verdict, which, busyRetry)
}

func (m *meter) spend(rate limit.Rate, which telemetry.Limit) bool {
	if rate.Burst == 0 {
		return true
	}
	verdict, wait := m.table.Spend(m.keyFor(m.requests, which), rate)
	return m.heed(verdict, which, wait)
}

// heed reports whether the request goes on. A client for whom there is no room does: to refuse it would
// let whoever has many addresses shut everybody else out.
func (m *meter) heed(verdict limit.Verdict, which telemetry.Limit, wait time.Duration) bool {
	switch {
	case verdict == limit.Within:
		return true
	case verdict == limit.Over:
		m.server.config.Recorder.CountLimited(which)
		if !which.PerClient() {
			m.p.tally.noteCapped()
		}
		m.refuse(&exchange.Failure{
			Blame: exchange.BlameClient, Status: http.StatusTooManyRequests, Kind: "http_request_denied",
			Detail: "over the limit " + which.String(), RetryAfter: wait,
		})
	case which.PerClient():
		m.server.config.Recorder.CountUncounted()
		return true
	default:
		m.refuseUncounted()
	}
	return false
}

func (m *meter) refuseUncounted() {
	m.server.config.Recorder.CountUncounted()
	m.refuse(&exchange.Failure{
		Blame: exchange.BlameProxy, Status: http.StatusServiceUnavailable, Kind: "proxy_internal_error",
		Detail: "this node has no room to count the tenant's limits", RetryAfter: busyRetry,
	})
}

func (m *meter) refuse(f *exchange.Failure) {
	m.p.limited.refused = true
	m.p.Fail(f)
}
