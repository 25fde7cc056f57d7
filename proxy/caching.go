package proxy

import (
	"bytes"
	"fmt"
	"net/http"
	"runtime/debug"
	"time"

	"lintel/cache/store"
	"lintel/proxy/exchange"
	"lintel/proxy/httpcache"
	"lintel/proxy/httpcache/shelf"
	"lintel/proxy/route"
)

const (
	// maxRefreshes bounds a worker's background refreshes, and maxRevisionRefreshes those of one tenant's revision.
	maxRefreshes, maxRevisionRefreshes = 256, 16
	refreshTimeout                     = 2 * time.Minute
	// What a loaded route's cache section takes, in bytes.
	cachePolicyCost, queryArgCost = 192, 64
)

// cacheUser is a request as the response cache sees it. It implements httpcache.Proxy.
type cacheUser struct {
	server  *Server
	passage *passage
	visit   httpcache.Visit
	fetched bool
}

// fetchThroughCache is fetch, for a request that may be cached.
func (s *Server) fetchThroughCache(p *passage) {
	if !p.state.caching.Enabled() {
		p.trip.SetPreference(p.state.acting.preferred)
		fetch(p)
		return
	}
	u, cache := &p.state.cache, s.responseCache()
	if u.server, u.passage = s, p; p.standIn != nil {
		cache = httpcache.Cache{}
	}
	u.visit.Serve(cache, u, &p.Exchange, p.resource(), p.outcome.Began.Add(p.queued))
	p.state.storedID, p.outcome.Cache = u.visit.StoredID(), u.visit.Result()
}

func (s *Server) responseCache() httpcache.Cache {
	return httpcache.Cache{Shelf: s.shelf, Purges: s.purges}
}

func (p *passage) resource() httpcache.Resource {
	return httpcache.Resource{
		Tenant: p.revision.tenant, TenantKey: store.KeyOf(p.revision.tenant), Group: p.group.Name(), Origin: p.state.acting.preferred.URL(),
		Host: p.host, Target: p.state.target, OriginTarget: p.Request.Target, Policy: &p.state.caching, Author: p.revision.author,
	}
}

// addCacheStatus does nothing unless the request's route, or a rule, has caching on.
func (p *passage) addCacheStatus() {
	if p.state != nil && p.state.caching.Enabled() {
		p.state.cache.visit.AddStatus(&p.Exchange)
	}
}

// Fetch implements httpcache.Proxy. Only the first is timed for the rollout's gates, since a later one may
// come in the middle of a long reply.
func (u *cacheUser) Fetch() {
	p := u.passage
	p.trip.SetPreference(p.state.acting.preferred)
	if !u.fetched && !p.Answered {
		u.fetched = true
		fetch(p)
	} else {
		p.trip.SetMeter(&p.turn)
		p.trip.Send(&p.Exchange, p.group)
		p.outcome.Origin = p.trip.Origin()
	}
	u.visit.AnsweredBy(p.outcome.Origin)
}

// Drop implements httpcache.Proxy.
func (u *cacheUser) Drop() {
	p := u.passage
	p.progress.mu.Lock() // against Evict
	defer p.progress.mu.Unlock()
	p.trip.Finish()
	p.Response.Reset()
}

// Spend implements httpcache.Proxy.
func (u *cacheUser) Spend(cpu time.Duration, memory int) {
	u.passage.turn.Charge(cpu)
	u.passage.turn.Hold(memory)
}

// Locate implements httpcache.Proxy. It goes by the routes alone: rules are written for requests, and there is none.
func (u *cacheUser) Locate(target []byte) (httpcache.Resource, bool) {
	p, r := u.passage, u.passage.resource()
	target, ok := route.Resolve(nil, target)
	if !ok {
		return r, false
	}
	match, ok := p.revision.routes.Match(p.TLS, p.host, target)
	if !ok || match.Route.HTTPSRedirect && !p.TLS {
		return r, false
	}
	d := p.revision.deliveries[match.Route.Index]
	if d == nil || d.caching == nil || match.Route.Group < 0 {
		return r, false
	}
	r.Group, r.Origin, r.Policy = p.revision.groups[match.Route.Group].Name(), "", d.caching
	r.Target, r.OriginTarget = target, match.OriginTarget(nil, target)
	return r, true
}

// Refresh implements httpcache.Proxy.
func (u *cacheUser) Refresh(claim shelf.Claim) bool {
	s, p := u.server, u.passage
	if inWorker, inRevision := s.refreshes.Add(1), p.revision.refreshes.Add(1); inWorker > maxRefreshes || inRevision > maxRevisionRefreshes {
		s.refreshes.Add(-1)
		p.revision.refreshes.Add(-1)
		return false
	}
	go s.refresh(s.copyForRefresh(p), claim)
	return true
}

// copyForRefresh makes a passage that has no client, and holds p's revision for itself.
func (s *Server) copyForRefresh(p *passage) *passage {
	q := s.newPassage(&caller{peer: p.Peer})
	q.Client, q.Peer, q.TLS, q.ID = sampleClient{}, p.Peer, p.TLS, bytes.Clone(p.ID)
	r := &q.Request
	r.Method, r.Version = []byte(http.MethodGet), p.Request.Version
	r.Target, r.Authority = bytes.Clone(p.Request.Target), bytes.Clone(p.Request.Authority)
	r.Length = p.Request.Length
	for _, f := range p.Request.Header {
		r.Header.Add(bytes.Clone(f.Name), bytes.Clone(f.Value))
	}
	q.host, q.revision, q.group, q.outcome.Began = bytes.Clone(p.host), p.revision, p.group, time.Now()
	q.state = &deliveryState{deliveryNotes: deliveryNotes{target: bytes.Clone(p.state.target), caching: p.state.caching, acting: acting{preferred: p.state.acting.preferred}}}
	q.assembly = assembly{own: p.assembly.own, link: p.assembly.link}
	if q.assembly.own.holders.Add(1); q.assembly.link != nil {
		q.assembly.link.holders.Add(1)
	}
	return q
}

// refresh takes a turn like any request of the tenant's, but is neither logged nor counted.
func (s *Server) refresh(p *passage, claim shelf.Claim) {
	u := &p.state.cache
	u.server, u.passage = s, p
	timeout := time.AfterFunc(refreshTimeout, func() {
		p.progress.mu.Lock()
		defer p.progress.mu.Unlock()
		if p.progress.stage == asking {
			p.trip.Abort(exchange.ClientGone(nil))
		}
	})
	defer func() {
		if cause := recover(); cause != nil {
			s.config.Log.Error("a background refresh panicked", "cause", fmt.Sprint(cause), "stack", string(debug.Stack()))
		}
		timeout.Stop()
		p.finishTrip()
		u.visit.End()
		p.endTurn()
		p.revision.refreshes.Add(-1)
		p.assembly.release()
		s.refreshes.Add(-1)
	}()
	resource := p.resource()
	if !s.awaitTurn(p, resource.TenantKey, 1) {
		claim.Release()
		return
	}
	if u.visit.Refresh(s.responseCache(), u, &p.Exchange, resource, claim); p.Failure == nil {
		_ = p.Client.Respond(&p.Exchange) // what breaks off is not stored, and the next request tries again
	}
}

// replyBroke blames the origin for a body that broke off, if one was asked.
func (p *passage) replyBroke(err error) {
	if p.trip.Origin() != "" {
		p.trip.ReplyBroke(err)
		return
	}
	p.Fail(&exchange.Failure{
		Blame: exchange.BlameProxy, Status: http.StatusBadGateway, Kind: "proxy_internal_error", Detail: "the stored answer broke off", Cause: err,
	})
}
