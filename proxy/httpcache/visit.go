package httpcache

import (
	"net/http"
	"time"

	"lintel/proxy/exchange"
	"lintel/proxy/httpcache/purge"
	"lintel/proxy/httpcache/shelf"
	"lintel/proxy/telemetry"
)

const (
	// collapseWait is the longest that a request waits for others, before it asks the origin itself.
	collapseWait = 5 * time.Second
	// maxWaits allows for learning what the resource varies by, and for one first client that leaves.
	maxWaits = 3
)

// Cache is where a worker's visits find and keep answers.
type Cache struct {
	Shelf  *shelf.Shelf // nil stores nothing
	Purges *purge.Reader
}

// Proxy is what a visit needs of the proxy that it is part of.
type Proxy interface {
	// Fetch sends the exchange's request to the origin. It returns with the head of the reply, or with the exchange failed.
	Fetch()
	// Drop ends that, and empties the exchange's reply. Whoever calls Serve ends the last fetch.
	Drop()
	// Spend bills the tenant for CPU time, and for memory that is held until the request ends.
	Spend(cpu time.Duration, memory int)
	// Refresh reports whether it will have a copy of the request passed to Visit.Refresh, with this claim.
	Refresh(shelf.Claim) bool
	// Locate says which cached resource another target on the request's host is.
	Locate(target []byte) (Resource, bool)
}

// Visit is one request's use of the cache. The zero value is ready for one Serve or Refresh, which End must follow.
type Visit struct {
	cache    Cache
	proxy    Proxy
	x        *exchange.Exchange
	resource Resource
	request  request
	now      time.Time

	primary, key shelf.Key // of the resource, and of the request's variant of it
	found        bool      // object is set
	object       record
	held         shelf.Record // that object points into
	holding      bool

	claim    lease
	passing  bool // recent answers could not be shared
	strayed  bool // another origin answered than the one in the key
	asked    time.Time
	stamp    purge.Stamp
	status   status
	storedID uint64

	small exchange.BytesBody
	body  *body // nil unless the reply is in parts, or is being stored
}

// Serve leaves in x a reply or a failure, from the cache or from the origin.
func (v *Visit) Serve(c Cache, p Proxy, x *exchange.Exchange, r Resource, now time.Time) {
	v.begin(c, p, x, r, now)
	switch method := string(x.Request.Method); {
	case method != http.MethodGet && method != http.MethodHead:
		v.bypass("method")
		v.invalidate()
	case v.request.bypasses || c.Shelf == nil:
		v.bypass("bypass")
	default:
		v.primary = v.keyOf(&v.resource)
		if !v.reuse() {
			v.forward()
		}
	}
}

// Refresh renews what is stored for x's request, and releases the claim. It leaves a reply that must be read to its end.
func (v *Visit) Refresh(c Cache, p Proxy, x *exchange.Exchange, r Resource, claim shelf.Claim) {
	x.Request.Header.DeleteFunc(func(f exchange.Field) bool { return isCondition(f) || isRange(f) })
	v.begin(c, p, x, r, time.Now())
	v.claim.take(claim)
	v.primary = v.keyOf(&v.resource)
	if v.lookUp(); !v.found || r.Policy.staleness(&v.object, v.now) >= 0 {
		v.forward()
	}
	if !v.status.stored || v.status.result == telemetry.CacheRevalidated {
		x.Response.Body = nil
	}
}

// AnsweredBy follows a Fetch. What another origin says in place of the one that was chosen is not stored.
func (v *Visit) AnsweredBy(origin string) {
	v.strayed = v.resource.Origin != "" && origin != v.resource.Origin
}

// StoredID is not 0 if the reply's body is the whole of a stored object. No two bodies have the same.
func (v *Visit) StoredID() uint64 { return v.storedID }

// End gives back what the visit holds, which the reply may point into.
func (v *Visit) End() {
	if v.body != nil {
		v.body.close()
	}
	v.claim.release()
	v.letGo()
}

func (v *Visit) begin(c Cache, p Proxy, x *exchange.Exchange, r Resource, now time.Time) {
	v.cache, v.proxy, v.x, v.resource, v.request, v.now = c, p, x, r, requestOf(&x.Request), now
}

func (v *Visit) bypass(why string) {
	v.status = status{result: telemetry.CacheBypass, forwarded: why}
	v.proxy.Fetch()
	v.relay()
}

// relay has the client given the origin's answer, of which nothing is stored.
func (v *Visit) relay() {
	v.claim.release()
	v.x.Response.Header.DeleteFunc(isForCache)
}

// reuse reports whether the request was dealt with, by what is stored or by what another was fetching.
func (v *Visit) reuse() bool {
	began, missed := v.now, ""
	for waits := 0; ; waits++ {
		if v.lookUp(); v.found && v.answerUnasked(began, missed) {
			return true
		}
		left := collapseWait - v.now.Sub(began)
		if v.claim.held() || !v.mayCollapse() || waits == maxWaits || left <= 0 {
			return false
		}
		claim, won := v.cache.Shelf.Claim(v.key)
		if won {
			v.claim.take(claim) // and look again, since the last to hold it may just have stored
		} else if missed = v.status.forwarded; !v.await(claim, left) {
			return true
		}
		v.now = time.Now()
	}
}

// answerUnasked answers with the object, if that needs no word from the origin. A request that has
// waited for it, for the reason missed, takes it even if it was slow enough to be stale on arrival.
func (v *Visit) answerUnasked(began time.Time, missed string) bool {
	o, policy := &v.object, v.resource.Policy
	switch stale := policy.staleness(o, v.now); {
	case missed != "" && (stale < 0 || o.received >= began.UnixNano() && policy.lifetimeOf(o) > 0):
		v.status = status{result: telemetry.CacheCollapsed, forwarded: missed}
	case stale < 0:
		v.status = status{result: telemetry.CacheHit}
	case stale < o.whileRevalidating:
		v.status = status{result: telemetry.CacheStale, stale: stale}
		if claim, won := v.cache.Shelf.Claim(v.key); won && !v.proxy.Refresh(claim) {
			claim.Release()
		}
	default:
		return false
	}
	v.claim.release()
	return v.answerStored()
}

// mayCollapse reports whether the answer to this request is likely to do for others, and theirs for it.
func (v *Visit) mayCollapse() bool {
	if v.passing = v.isPassing(); v.passing || v.request.credentials {
		return false
	}
	if v.found {
		return v.resource.Policy.lifetimeOf(&v.object) > 0
	}
	_, aligned := v.firstPart()
	return !v.request.head && !v.request.conditional && (v.request.ranges == nil || aligned)
}

// await reports whether the client is still there.
func (v *Visit) await(claim shelf.Claim, limit time.Duration) bool {
	gone := make(chan struct{})
	stop := v.x.Client.Watch(func() { close(gone) })
	claim.Wait(gone, limit)
	stop()
	select {
	case <-gone:
		v.x.Fail(exchange.ClientGone(nil))
		return false
	default:
		return true
	}
}
