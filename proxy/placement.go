package proxy

import (
	"errors"
	"fmt"
	"net/http"
	"time"

	"lintel/cache/fb"
	"lintel/cache/store"
	"lintel/proxy/exchange"
)

const (
	// handoverGrace is how long a node that has lost a tenant answers whoever reaches a worker, as one does
	// that the ingress had just handed over.
	handoverGrace = 5 * time.Second
	// partingGrace is the same for the tenant's own connections. By its end the idle ones have been closed.
	partingGrace = idleTimeout + 15*time.Second

	servedElsewhere = "the tenant is served in another region, which a new connection reaches"
)

// signpost is what a worker loads in place of a tenant that is served in other regions. It is also the
// error of an attempt to assemble that tenant.
type signpost struct {
	parting store.Location // the last entry that this node did serve, or 0
	since   time.Time
}

func (*signpost) Error() string { return "the tenant is served in other regions" }

// signpostOf returns nil for an entry that can be served.
func signpostOf(t *fb.Tenant) *signpost {
	post := t.Signpost(nil)
	if post == nil {
		return nil
	}
	return &signpost{parting: store.Location(post.Parting()), since: time.Unix(0, post.Since())}
}

// spares reports whether the parting entry may still answer.
func (post *signpost) spares(ownConnection bool, now time.Time) bool {
	grace := handoverGrace
	if ownConnection {
		grace = partingGrace
	}
	return post.parting != 0 && now.Sub(post.since) < grace
}

// seeOff is hold for a signpost, which it releases. A connection from before the move gets a last answer.
func (s *Server) seeOff(p *passage, live *slot) {
	post, key := live.revision.signpost, store.KeyOf(live.revision.tenant)
	live.release()
	own := p.from.handedFor == key
	if post.spares(own || p.from.relayed, p.outcome.Began) {
		if last, err := s.revisions.holdLive(post.parting); err == nil { // one that is gone is as good as none
			if last.hasHost(p.host) {
				p.askToLeave()
				s.take(p, last, false)
				return
			}
			last.release()
		}
	}
	if own {
		p.askToLeave()
	}
	misdirect(p)
}

// turnsAway answers a request that would be relayed only to meet a signpost.
func (s *Server) turnsAway(p *passage, ref store.Ref) bool {
	if _, elsewhere := s.config.Cache.Placed(ref.Key); !elsewhere {
		return false
	}
	var post *signpost
	_ = s.read(ref.Location, func(t *fb.Tenant) error { // whoever serves it will meet the error
		post = signpostOf(t)
		return nil
	})
	switch {
	case post == nil:
		return false
	case post.spares(p.from.handedFor == ref.Key, p.outcome.Began):
		p.askToLeave()
		return false
	}
	misdirect(p)
	return true
}

// askToLeave ends a client's connection after this request.
func (p *passage) askToLeave() {
	if p.from.stay != nil && !p.from.relayed && len(p.Request.Upgrade) == 0 {
		p.from.stay.conn.Drain()
	}
}

// misdirect has the client ask again on a new connection, which the ingress will pass on. Few clients
// of plain HTTP/1.1 know that 421 means so, but they follow a redirect, with their method and body.
func misdirect(p *passage) {
	r := &p.Request
	if r.Version == "1.1" {
		p.askToLeave()
	}
	if p.TLS || r.Version != "1.1" || len(r.Upgrade) > 0 || len(r.Target) == 0 || r.Target[0] != '/' {
		p.Fail(exchange.BadRequest(http.StatusMisdirectedRequest, servedElsewhere))
		return
	}
	again := fmt.Appendf(nil, "//%s%s", r.Authority, r.Target) // a load balancer may have ended TLS
	p.replyItself(http.StatusTemporaryRedirect, nil)
	h := &p.Response.Header
	h.Add(p.Text("Location"), again)
	h.Add(p.Text("Cache-Control"), p.Text("no-store"))
	h.Add(p.Text("Proxy-Status"), fmt.Appendf(nil, "%s; error=proxy_internal_response; details=%q", product, servedElsewhere))
}

// assembleToGreet is assembleLive for a handshake, which may have been handed over just before its tenant left.
func (s *Server) assembleToGreet(l store.Location) (assembly, error) {
	a, err := s.assembleLive(l)
	if post, ok := errors.AsType[*signpost](err); ok && post.spares(false, time.Now()) {
		return s.assembleLive(post.parting)
	}
	return a, err
}
