package origin

import (
	"context"
	"crypto/x509"
	"log/slog"
	"net"
	"slices"
	"sync"
	"time"

	"lintel/cache/vault"
	"lintel/proxy/guard"
	"lintel/proxy/health"
	"lintel/proxy/http1"
)

const (
	maxIdle            = 4096
	maxIdlePerEndpoint = 256
	// idleSample is how many endpoints a full pool looks at, to find one that keeps more than its share.
	idleSample = 16
	// maxIdleTime is how long Tidy spares an idle connection, or an endpoint that nobody holds.
	maxIdleTime = 30 * time.Second
	// maxUnheld bounds the endpoints that are spared so. A scan of many tenants would leave one of each.
	maxUnheld = 512
)

// Config is what a Pool works with. Only Buffers is required.
type Config struct {
	Buffers *http1.Buffers
	MaxIdle int            // connections; 0 means maxIdle
	Roots   *x509.CertPool // for origins that name no CA; nil means the system's
	Health  *health.Table  // nil keeps what is learnt in each Group
	// SecretFile holds a secret that is the same on every node, and keys the affinity cookies. It is
	// read when it is first needed, and no cookie is set until it exists.
	SecretFile string
	Resolver   Resolver        // nil means the system's
	Repeats    Repeats         // nil leaves them to each group's budget alone
	Vault      *vault.Keeper   // opens the keys of client certificates
	Reserved   *guard.Reserved // where no origin may be
	Region     string          // the node's, whose origins it prefers; empty for no preference
	Log        *slog.Logger
}

// Pool owns the endpoints of one worker, and their idle connections.
type Pool struct {
	config   Config
	secret   secret
	replays  replays
	knocking chan struct{}   // holds a token for each knock under way
	life     context.Context // ends with Close, and probes and look-ups with it
	end      context.CancelFunc

	mu        sync.Mutex
	endpoints map[endpointKey]*Endpoint
	untidy    map[*Endpoint]struct{} // those that Tidy has to look at
	idle      int
	unheld    int // of endpoints
	closed    bool
}

// NewPool returns an empty pool.
func NewPool(config Config) *Pool {
	if config.Resolver == nil {
		config.Resolver = net.DefaultResolver
	}
	if config.MaxIdle == 0 {
		config.MaxIdle = maxIdle
	}
	if config.Log == nil {
		config.Log = slog.New(slog.DiscardHandler)
	}
	p := &Pool{config: config, endpoints: map[endpointKey]*Endpoint{}, untidy: map[*Endpoint]struct{}{}}
	p.knocking = make(chan struct{}, maxKnocking)
	p.secret.file = config.SecretFile
	p.life, p.end = context.WithCancel(context.Background())
	return p
}

// hold returns the pool's endpoint with e's key, which is e if there was none.
func (p *Pool) hold(e *Endpoint) *Endpoint {
	p.mu.Lock()
	defer p.mu.Unlock()
	if known := p.endpoints[e.key]; known != nil {
		if e = known; e.holders == 0 {
			p.unheld--
		}
	}
	p.endpoints[e.key] = e
	e.holders++
	return e
}

// release lets go of e. If there is room it stays for a while, for the tenant's next revision.
func (e *Endpoint) release() {
	var closing []*conn
	p := e.pool
	p.mu.Lock()
	if e.holders--; e.holders == 0 {
		e.released = time.Now()
		e.markUntidy()
		if p.unheld++; p.unheld > maxUnheld {
			closing = p.tidy(e, e.released, nil)
		}
	}
	p.mu.Unlock()
	for _, c := range closing {
		c.Abort()
	}
}

func (e *Endpoint) markUntidy() {
	if !e.untidy && !e.fleeting {
		e.untidy = true
		e.pool.untidy[e] = struct{}{}
	}
}

// takeIdle returns the connection that was used last, so that a surplus grows old and is closed.
func (e *Endpoint) takeIdle() *conn {
	e.pool.mu.Lock()
	defer e.pool.mu.Unlock()
	last := len(e.idle) - 1
	if last < 0 {
		return nil
	}
	c := e.idle[last]
	e.idle[last], e.idle = nil, e.idle[:last]
	e.pool.idle--
	return c
}

// keepIdle reports false if there is no room for c.
func (e *Endpoint) keepIdle(c *conn) bool {
	c.idleSince = time.Now()
	p := e.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed || e.fleeting || len(e.idle) == maxIdlePerEndpoint || p.idle == p.config.MaxIdle && !p.makeRoomFor(e) {
		return false
	}
	e.idle = append(e.idle, c)
	p.idle++
	e.markUntidy()
	return true
}

// makeRoomFor closes the oldest idle connection of an endpoint that has many more than e. It needs the lock.
func (p *Pool) makeRoomFor(e *Endpoint) bool {
	most, seen := e, 0
	for other := range p.untidy {
		if len(other.idle) > len(most.idle) {
			most = other
		}
		if seen++; seen == idleSample {
			break
		}
	}
	if len(most.idle) <= 2*len(e.idle)+1 {
		return false
	}
	most.idle[0].Abort() // nobody reads it, so this does not wait
	most.idle = slices.Delete(most.idle, 0, 1)
	p.idle--
	return true
}

// Tidy closes the connections and forgets the endpoints that have long been unused at now.
// The pool's owner calls it every few seconds.
func (p *Pool) Tidy(now time.Time) {
	cutoff := now.Add(-maxIdleTime)
	var expired []*conn
	p.mu.Lock()
	for e := range p.untidy {
		expired = p.tidy(e, cutoff, expired)
	}
	p.mu.Unlock()
	for _, c := range expired {
		c.Abort()
	}
}

// tidy is Tidy for one endpoint. It needs the lock, and appends the connections that are to be closed.
func (p *Pool) tidy(e *Endpoint, cutoff time.Time, expired []*conn) []*conn {
	old := 0
	for old < len(e.idle) && (p.closed || e.idle[old].idleSince.Before(cutoff)) {
		old++
	}
	expired = append(expired, e.idle[:old]...)
	e.idle = slices.Delete(e.idle, 0, old)
	p.idle -= old
	e.tidyShared(cutoff)
	if len(e.idle)+len(e.shared) > 0 || e.holders == 0 && e.released.After(cutoff) {
		return expired
	}
	e.idle, e.untidy = nil, false
	delete(p.untidy, e)
	if e.holders == 0 && p.endpoints[e.key] == e {
		delete(p.endpoints, e.key)
		p.unheld--
	}
	return expired
}

// Close closes the idle connections, and the others as their requests end.
func (p *Pool) Close() {
	p.end()
	p.mu.Lock()
	p.closed = true
	p.mu.Unlock()
	p.Tidy(time.Now())
}
