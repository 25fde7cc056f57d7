package origin

import (
	"cmp"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"lintel/cache/fb"
	"lintel/proxy/exchange"
	"lintel/proxy/health"
)

// Group is the origins that can answer a request, and the way of choosing among them.
type Group struct {
	pool     *Pool
	tenant   string
	name     string
	members  []member
	disabled set
	only     *member // if just one is enabled
	silence  time.Duration
	band     time.Duration // negative if latency is not considered
	affinity *affinity     // nil if it has none
	prober   *prober       // nil if it is not probed
	// borrowed means that the endpoints are the caller's: they are not judged, and not released.
	borrowed bool
	spent    atomic.Int32 // of the budget for repeats
	logged   atomic.Int64 // the second in which a verdict was last logged

	mu sync.Mutex // guards each member's credit
}

// member is one origin of a group.
type member struct {
	endpoint *Endpoint
	health   *health.Record // nil if the group is borrowed
	url      string
	host     []byte // the Host to send; empty for the client's
	priority uint32
	far      bool // it is in another region than the node
	weight   int64
	credit   int64
}

// Group compiles the tenant's origin group at index. It copies what it keeps, and opens no socket.
// The group must be released.
func (p *Pool) Group(t *fb.Tenant, index int) (*Group, error) {
	var flat fb.OriginGroup
	t.OriginGroups(&flat, index)
	g := &Group{
		pool: p, tenant: string(t.Name()), name: string(flat.Name()),
		silence: time.Duration(flat.Timeout()), band: time.Duration(flat.LatencyBand()),
	}
	if n := flat.OriginsLength(); n == 0 || n > maxMembers {
		return nil, fmt.Errorf("origin group %q has %d origins, and may have 1 to %d", g.name, n, maxMembers)
	}
	if probe := flat.Probe(nil); probe != nil {
		g.prober = newProber(g, probe, probeHost(t, index))
	}
	if flat.Affinity() {
		g.affinity = newAffinity(g)
	}
	var o fb.Origin
	for i := range flat.OriginsLength() {
		flat.Origins(&o, i)
		if err := g.add(&o); err != nil {
			return nil, fmt.Errorf("origin %d of group %q: %w", i+1, g.name, err)
		}
	}
	// Nothing fails from here on, so nothing that is held needs undoing.
	for i := range g.members {
		g.members[i].endpoint = p.hold(g.members[i].endpoint)
	}
	return g.ready(), nil
}

func (g *Group) add(o *fb.Origin) error {
	e, err := g.pool.newEndpoint(g.tenant, o)
	if err != nil {
		return err
	}
	m := member{endpoint: e, url: e.key.url, host: []byte(string(o.HostHeader())), priority: o.Priority(), weight: max(int64(o.Weight()), 1)}
	here, there := g.pool.config.Region, string(o.Region())
	m.far = here != "" && there != "" && here != there
	settings, interval := fmt.Sprintf("%x %q", e.key.settings, m.host), time.Duration(0)
	if p := g.prober; p != nil {
		settings += fmt.Sprintf(" %q %q %d", cmp.Or(string(m.host), p.host), p.path, p.timeout)
		interval = p.interval
	}
	// Under another fence it is another origin, whose verdicts say nothing of this one.
	m.health = g.pool.config.Health.Record(g.tenant, g.name, m.url+" "+string(o.Fence()), settings, interval)
	if !o.Enabled() {
		g.disabled.add(len(g.members))
	}
	g.members = append(g.members, m)
	return nil
}

func (g *Group) ready() *Group {
	for i := range g.members {
		// Or every worker would send its first request for every revision to the same origin.
		g.members[i].credit = rand.Int64N(g.members[i].weight)
		if len(g.members)-g.disabled.size() == 1 && !g.disabled.has(i) {
			g.only = &g.members[i]
		}
	}
	return g
}

// NewGroup returns a group of one or more Custom endpoints, which take turns, and may stay silent for
// at most silence. A request moves on to the next only if it could not be sent.
func NewGroup(endpoints []*Endpoint, silence time.Duration) *Group {
	g := &Group{pool: endpoints[0].pool, silence: silence, band: -1, borrowed: true}
	for _, e := range endpoints {
		g.members = append(g.members, member{endpoint: e, weight: 50})
	}
	return g.ready()
}

// Name is the group's in its tenant's document.
func (g *Group) Name() string { return g.name }

// StandIn returns a group for rehearsal, which has g's settings, but in which every origin is e and
// is enabled. It probes nothing and learns nothing, and its timeout is too long to be met.
func (g *Group) StandIn(e *Endpoint) *Group {
	twin := &Group{pool: e.pool, tenant: g.tenant, name: g.name, silence: time.Hour, band: g.band, borrowed: true}
	for i := range g.members {
		m := &g.members[i]
		twin.members = append(twin.members, member{endpoint: e, url: m.url, host: m.host, priority: m.priority, far: m.far, weight: m.weight})
	}
	if g.affinity != nil {
		twin.affinity = newAffinity(twin)
	}
	return twin.ready()
}

// Release ends the group's probes, and lets go of its endpoints.
func (g *Group) Release() {
	if g.borrowed {
		return
	}
	g.prober.stop()
	for i := range g.members {
		g.members[i].endpoint.release()
	}
}

// Status is how one origin stands on this node.
type Status struct {
	Group, URL       string
	Enabled, Healthy bool
	Reason           string        // why it is not healthy
	Latency          time.Duration // 0 until it has been measured
}

// Status describes the group's origins, in the order of the document.
func (g *Group) Status() []Status {
	all, now := make([]Status, len(g.members)), time.Now()
	for i := range g.members {
		m := &g.members[i]
		state := m.state(now)
		all[i] = Status{Group: g.name, URL: m.url, Enabled: !g.disabled.has(i), Healthy: !state.Down, Latency: m.latency()}
		if state.ByProbe {
			all[i].Reason = "probes fail: " + state.Reason.String()
		} else if state.Down {
			all[i].Reason = "requests fail: " + state.Reason.String()
		}
	}
	return all
}

func (m *member) state(now time.Time) health.State {
	if m.health == nil {
		return health.State{}
	}
	return m.health.State(now)
}

func (m *member) latency() time.Duration {
	if m.health == nil {
		return 0
	}
	return m.health.Latency()
}

// noteConnection takes the time that a connection took for the origin's latency, unless probes give it.
func (g *Group) noteConnection(m *member, took time.Duration) {
	if took > 0 && !g.borrowed && g.prober == nil && g.only == nil {
		m.health.Measured(time.Now(), took)
	}
}

func (g *Group) noteReply(m *member) {
	if !g.borrowed && m.health.Replied() {
		g.logVerdict(m)
	}
}

func (g *Group) noteFailure(m *member, f *exchange.Failure) {
	if !g.borrowed && f.Blame == exchange.BlameOrigin && m.health.Failed(time.Now(), reasonFor(f)) {
		g.logVerdict(m)
	}
}

// logVerdict keeps to one line a second, since an origin that drops every other request turns as often.
func (g *Group) logVerdict(m *member) {
	now, level := time.Now(), slog.LevelInfo
	if g.logged.Swap(now.Unix()) == now.Unix() {
		level = slog.LevelDebug
	}
	log := g.pool.config.Log.With("tenant", g.tenant, "group", g.name, "origin", m.url)
	if state := m.state(now); state.Down {
		log.Log(g.pool.life, level, "an origin is down", "reason", state.Reason.String())
	} else {
		log.Log(g.pool.life, level, "an origin is back")
	}
}
