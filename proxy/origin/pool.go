// Package origin carries an exchange to one of a tenant's origins, and its reply back.
//
// A Pool keeps connections alive between requests, and outlives revisions. An idle connection has
// no goroutine and no buffer. Tenants share no connection, even to the same address, so that one
// cannot leave anything on a connection for another to read.
//
// Pools, Endpoints and Groups are safe for concurrent use. A Trip belongs to its exchange's goroutine.
// Whatever goes wrong becomes the exchange's Failure, with its blame.
package origin

import (
	"crypto/x509"
	"slices"
	"sync"
	"time"

	"lintel/proxy/http1"
)

const (
	maxIdle            = 4096
	maxIdlePerEndpoint = 256
	// maxIdleTime is how long Tidy spares an idle connection, or an endpoint that nobody holds.
	maxIdleTime = 30 * time.Second
)

// Address is where an origin listens.
type Address struct {
	TLS  bool
	Host string // a name, or an IP address without brackets
	Port uint16
}

type endpointKey struct {
	tenant  string
	address Address
}

// Pool owns the endpoints of one worker, and their idle connections.
type Pool struct {
	buffers *http1.Buffers
	roots   *x509.CertPool

	mu        sync.Mutex
	endpoints map[endpointKey]*Endpoint
	untidy    map[*Endpoint]struct{} // those that Tidy has to look at
	idle      int
	closed    bool
}

// Endpoint is one origin of one tenant. What is known about an origin belongs here, since it is
// kept from one revision to the next.
type Endpoint struct {
	pool *Pool
	key  endpointKey
	dial DialFunc

	// Guarded by pool.mu.
	idle     []*conn // oldest first
	holders  int
	released time.Time
	untidy   bool
}

// NewPool returns a pool that verifies origins against roots, or the system's if that is nil.
func NewPool(buffers *http1.Buffers, roots *x509.CertPool) *Pool {
	return &Pool{
		buffers:   buffers,
		roots:     roots,
		endpoints: map[endpointKey]*Endpoint{},
		untidy:    map[*Endpoint]struct{}{},
	}
}

// Endpoint returns the tenant's endpoint at address. The caller holds it until it calls Release.
func (p *Pool) Endpoint(tenant string, address Address) *Endpoint {
	key := endpointKey{tenant, address}
	p.mu.Lock()
	defer p.mu.Unlock()
	e := p.endpoints[key]
	if e == nil {
		e = &Endpoint{pool: p, key: key, dial: address.dialer(p.roots)}
		p.endpoints[key] = e
	}
	e.holders++
	return e
}

// Custom returns an endpoint of the caller's own, which is reached through dial and never released.
func (p *Pool) Custom(dial DialFunc) *Endpoint {
	return &Endpoint{pool: p, dial: dial, holders: 1}
}

// Release lets go of e. It stays for a while, for the tenant's next revision.
func (e *Endpoint) Release() {
	e.pool.mu.Lock()
	defer e.pool.mu.Unlock()
	if e.holders--; e.holders == 0 {
		e.released = time.Now()
		e.markUntidy()
	}
}

func (e *Endpoint) markUntidy() {
	if !e.untidy {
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
	if p.closed || p.idle == maxIdle || len(e.idle) == maxIdlePerEndpoint {
		return false
	}
	e.idle = append(e.idle, c)
	p.idle++
	e.markUntidy()
	return true
}

// Tidy closes the connections and forgets the endpoints that have long been unused at now.
// The pool's owner calls it every few seconds.
func (p *Pool) Tidy(now time.Time) {
	cutoff := now.Add(-maxIdleTime)
	var expired []*conn
	p.mu.Lock()
	for e := range p.untidy {
		old := 0
		for old < len(e.idle) && (p.closed || e.idle[old].idleSince.Before(cutoff)) {
			old++
		}
		expired = append(expired, e.idle[:old]...)
		e.idle = slices.Delete(e.idle, 0, old)
		if len(e.idle) > 0 || e.holders == 0 && e.released.After(cutoff) {
			continue
		}
		e.idle, e.untidy = nil, false
		delete(p.untidy, e)
		if e.holders == 0 {
			delete(p.endpoints, e.key)
		}
	}
	p.idle -= len(expired)
	p.mu.Unlock()
	for _, c := range expired {
		c.Abort()
	}
}

// Close closes the idle connections, and the others as their requests end.
func (p *Pool) Close() {
	p.mu.Lock()
	p.closed = true
	p.mu.Unlock()
	p.Tidy(time.Now())
}
