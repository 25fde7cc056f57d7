package proxy

import (
	"bytes"
	"math/rand/v2"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"lintel/cache/fb"
	"lintel/cache/store"
	"lintel/proxy/exchange"
)

// divisionLease is how long a division outlasts its last renewal, so that none is left by a lost leader.
const divisionLease = 2 * time.Second

// Succession is a live revision, and the one before it.
type Succession struct {
	Live        store.Location
	Predecessor store.Location // 0 if there is none
}

// Division gives half of a revision's requests to its predecessor.
type Division struct {
	Succession
	Withhold bool // all of them, rather than half
}

// divisions never changes.
type divisions struct {
	byLive       map[store.Location]Division
	predecessors map[store.Location]bool
}

// divider holds the divisions in force.
type divider struct {
	current atomic.Pointer[divisions] // nil if there are none

	mu    sync.Mutex
	lease *time.Timer
}

func (d *divider) of(live store.Location) (division Division, ok bool) {
	if all := d.current.Load(); all != nil {
		division, ok = all.byLive[live]
	}
	return division, ok
}

func (d *divider) needs(predecessor store.Location) bool {
	all := d.current.Load()
	return all != nil && all.predecessors[predecessor]
}

// Divide replaces the divisions, for two seconds. Where a revision is named twice, the later stands.
// A predecessor is loaded by its first request, and released when no division needs it.
func (s *Server) Divide(list []Division) {
	var next *divisions
	if len(list) > 0 {
		next = &divisions{byLive: map[store.Location]Division{}, predecessors: map[store.Location]bool{}}
	}
	for _, division := range list {
		next.byLive[division.Live], next.predecessors[division.Predecessor] = division, true
	}
	d := &s.revisions.divider
	d.mu.Lock()
	if d.lease != nil {
		d.lease.Stop()
	}
	ended := d.current.Swap(next)
	if next != nil {
		d.lease = time.AfterFunc(divisionLease, func() {
			if d.current.CompareAndSwap(next, nil) {
				s.revisions.sweepOnly(next.predecessors)
			}
		})
	}
	d.mu.Unlock()
	if ended != nil {
		s.revisions.sweepOnly(ended.predecessors)
	}
}

// divide chooses a revision for the request. Each request has a coin of its own: were they to take
// turns, a client that can tell them apart would know where its next goes, and keep its 404s for one.
func (s *Server) divide(p *passage, d Division) {
	var old *slot
	if d.Predecessor != 0 {
		old, _ = s.revisions.holdLive(d.Predecessor) // one that cannot be loaded is as good as none
	}
	if old != nil && s.lacksShared(old.revision) {
		old.release()
		old = nil
	}
	switch {
	case old == nil && d.Withhold:
		p.Fail(&exchange.Failure{
			Blame: exchange.BlameProxy, Status: http.StatusServiceUnavailable,
			Kind: "proxy_configuration_error", Detail: "the tenant's configuration is withheld",
		})
	case old == nil:
		s.hold(p, d.Live, false)
	case old.revision.signpost != nil: // the tenant is moving here, and is held against the nodes that it leaves
		old.release()
		s.hold(p, d.Live, !d.Withhold)
	case !old.hasHost(p.host):
		old.release()
		s.hold(p, d.Live, false)
	case d.Withhold || rand.N(2) == 0:
		s.take(p, old, !d.Withhold)
	default:
		old.release()
		s.hold(p, d.Live, true)
	}
}

// hasHost takes a normalised host. Only a predecessor is asked, so no other slot keeps its hosts.
func (s *slot) hasHost(host []byte) bool {
	s.listing.Do(func() {
		t := fb.GetRootAsTenant(s.entry.Bytes(), 0)
		s.hosts = make(map[string]bool, t.HostsLength())
		for i := range t.HostsLength() {
			s.hosts[string(bytes.TrimPrefix(t.Hosts(i), []byte("*")))] = true
		}
	})
	dot := bytes.IndexByte(host, '.')
	return s.hosts[string(host)] || dot > 0 && s.hosts[string(host[dot:])]
}
