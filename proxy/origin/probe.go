package origin

import (
	"bytes"
	"cmp"
	"context"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"lintel/cache/fb"
	"lintel/proxy/exchange"
	"lintel/proxy/health"
)

const (
	probeAgent = "lintel-probe"
	// A group is probed for minLinger after its last request, or for lingerIntervals if that is longer.
	minLinger       = time.Minute
	lingerIntervals = 3
	// maxPending bounds one worker's unanswered probes of an origin.
	maxPending = 2
	// remeasureAfter is how often an origin is connected to that has no probes, and no requests because
	// it is outside the latency band.
	remeasureAfter = 10 * time.Second
)

// prober probes a group's origins while the group is in use. At other times it has no goroutine and no
// timer. Each worker that serves the group has one, and they share the work through leases.
type prober struct {
	group             *Group
	path              string
	host              string // empty if the group is reached only through wildcards
	interval, timeout time.Duration
	linger            time.Duration
	used              atomic.Bool // a request has come since the last round

	mu      sync.Mutex
	cancel  context.CancelFunc // nil unless it is running
	stopped bool
}

func newProber(g *Group, flat *fb.Probe, host string) *prober {
	p := &prober{group: g, path: string(flat.Path()), host: host, interval: time.Duration(flat.Interval()), timeout: time.Duration(flat.Timeout())}
	p.linger = max(minLinger, lingerIntervals*p.interval)
	return p
}

// probeHost returns the first host, other than a wildcard, that is routed to the group at index.
func probeHost(t *fb.Tenant, index int) string {
	var route fb.Route
	for i := range t.RoutesLength() {
		if t.Routes(&route, i); int(route.OriginGroup()) != index {
			continue
		}
		count, host := route.HostsLength(), route.Hosts
		if count == 0 {
			count, host = t.HostsLength(), t.Hosts
		}
		for j := range count {
			if !bytes.HasPrefix(host(j), []byte("*")) {
				return string(host(j))
			}
		}
	}
	return ""
}

// wake is told of every request.
func (p *prober) wake(r *exchange.Request) {
	if p == nil || p.used.Load() {
		return
	}
	// An origin that leads back here would keep its own probes going for ever.
	if agent, _ := r.Header.Get("User-Agent"); string(agent) == probeAgent {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.used.Store(true)
	if p.cancel == nil && !p.stopped {
		var ctx context.Context
		ctx, p.cancel = context.WithCancel(p.group.pool.life)
		go p.run(ctx, cmp.Or(p.host, string(r.Authority)))
	}
}

func (p *prober) stop() {
	if p == nil {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.stopped = true; p.cancel != nil {
		p.cancel()
	}
}

// rest ends the run, unless a request has just come.
func (p *prober) rest() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.used.Load() {
		return false
	}
	p.cancel()
	p.cancel = nil
	return true
}

func (p *prober) run(ctx context.Context, host string) {
	g := p.group
	var lastUse time.Time
	pending := make([]atomic.Int32, len(g.members))
	for ctx.Err() == nil {
		now := time.Now()
		if p.used.Swap(false) {
			lastUse = now
		} else if now.Sub(lastUse) > p.linger && p.rest() {
			return
		}
		pause := p.interval
		for i := range g.members {
			if g.disabled.has(i) || pending[i].Load() >= maxPending {
				continue
			}
			granted, again := g.members[i].health.Lease(now, p.interval)
			if pause = min(pause, again); granted {
				pending[i].Add(1)
				go func() {
					defer pending[i].Add(-1)
					p.judge(ctx, &g.members[i], host)
				}()
			}
		}
		select {
		case <-ctx.Done():
		case <-time.After(pause):
		}
	}
}

func (p *prober) judge(ctx context.Context, m *member, host string) {
	began := time.Now()
	status, failure := p.probe(ctx, m, host)
	now := time.Now()
	var why health.Reason
	switch {
	case ctx.Err() != nil, failure != nil && failure.Blame == exchange.BlameProxy:
		return
	case failure != nil:
		why = reasonFor(failure)
	case status >= http.StatusBadRequest:
		why = health.Reason(status)
	default:
		m.health.Measured(now, now.Sub(began))
	}
	if m.health.Probed(now, why) {
		p.group.logVerdict(m)
	}
}

// probe takes the way of any request, but on a new connection, so that it also shows that the origin
// still accepts them.
func (p *prober) probe(ctx context.Context, m *member, host string) (int, *exchange.Failure) {
	var x exchange.Exchange
	x.Reset()
	x.Client = probeClient{}
	r := &x.Request
	r.Method, r.Target, r.Authority, r.Version = x.Text(http.MethodGet), x.Text(p.path), x.Text(cmp.Or(string(m.host), host)), "1.1"
	r.Header.Add(x.Text("User-Agent"), x.Text(probeAgent))

	var trip Trip
	e, done := m.endpoint.once()
	defer done()
	ctx, cancel := context.WithTimeout(ctx, p.timeout)
	defer cancel()
	aborted := make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		defer close(aborted)
		trip.Abort(gatewayTimeout("http_response_timeout", "the probe was not answered in time", nil))
	})
	trip.Send(&x, NewGroup([]*Endpoint{e}, p.timeout))
	if !stop() {
		<-aborted
	}
	trip.Finish()
	return x.Response.Status, x.Failure
}

// remeasure gives an origin that was slow a way back into the band.
func (g *Group) remeasure(m *member, now time.Time) {
	if g.prober != nil {
		return
	}
	if granted, _ := m.health.Lease(now, remeasureAfter); granted {
		go func() {
			ctx, cancel := context.WithTimeout(g.pool.life, hastyDialTimeout)
			defer cancel()
			if raw, took, err := m.endpoint.dial(ctx); err == nil {
				_ = raw.Close()
				g.noteConnection(m, took)
			}
		}()
	}
}

// probeClient wants only the status, and never leaves.
type probeClient struct{}

func (probeClient) Inform(*exchange.Response) error  { return nil }
func (probeClient) Respond(*exchange.Exchange) error { return nil }
func (probeClient) Watch(func()) (stop func())       { return func() {} }
func (probeClient) Join(origin exchange.Tunnel)      { origin.Abort() }
