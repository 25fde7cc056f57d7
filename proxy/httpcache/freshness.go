package httpcache

import (
	"net/http"
	"time"

	"lintel/proxy/exchange"
)

const (
	cacheControl     = "Cache-Control"
	cdnCacheControl  = "CDN-Cache-Control"
	surrogateControl = "Surrogate-Control"

	longest = maxSeconds * time.Second
)

// governing returns the directives that are meant for this cache, and whether they are a field of its own.
// A "private" holds wherever it is said.
func governing(h exchange.Header) (d directives, targeted bool) {
	general := directivesOf(h, cacheControl)
	for _, field := range [...]string{cdnCacheControl, surrogateControl} {
		if d := directivesOf(h, field); d.understood {
			d.private = d.private || general.private
			return d, true
		}
	}
	return general, false
}

func statedLifetime(h exchange.Header, d directives, targeted bool, date time.Time) time.Duration {
	expires, hasExpires := h.Get("Expires")
	switch {
	case d.sharedMaxAge != unstated:
		return d.sharedMaxAge
	case d.maxAge != unstated:
		return d.maxAge
	case targeted || !hasExpires:
		return unstated
	}
	if end, ok := parseDate(expires); ok {
		return min(max(end.Sub(date), 0), longest)
	}
	return 0
}

// ageOnArrival is corrected_initial_age (RFC 9111, 4.2.3). An Age that is not one number makes an answer stale.
func ageOnArrival(h exchange.Header, date, asked, received time.Time) time.Duration {
	var stated time.Duration
	seen := false
	for _, f := range h {
		if exchange.EqualFold(f.Name, "Age") {
			var ok bool
			if stated, ok = parseSeconds(f.Value); !ok || seen {
				return longest
			}
			seen = true
		}
	}
	// A Date is rounded down, by up to a second.
	apparent := received.Add(-time.Second).Sub(date)
	return min(max(apparent, stated+received.Sub(asked)), longest)
}

// cacheableByDefault reports whether a status may be given a lifetime that the origin did not state.
func cacheableByDefault(status int) bool {
	switch status {
	case http.StatusOK, http.StatusNonAuthoritativeInfo, http.StatusNoContent, http.StatusMultipleChoices,
		http.StatusMovedPermanently, http.StatusPermanentRedirect, http.StatusNotFound, http.StatusMethodNotAllowed,
		http.StatusGone, http.StatusRequestURITooLong, http.StatusNotImplemented:
		return true
	}
	return false
}

// lifetimeOf is worked out at each use, so that a new policy holds for what is stored already.
func (p *Policy) lifetimeOf(o *record) time.Duration {
	lifetime := max(o.lifetime, 0)
	switch {
	case o.has(alwaysValidate):
		return 0
	case !cacheableByDefault(o.status):
	case p.ttl.said:
		lifetime = p.ttl.value
	case o.lifetime == unstated:
		lifetime = p.defaultTTL.value
	}
	if p.maxTTL.said {
		return min(lifetime, p.maxTTL.value)
	}
	return lifetime
}

// ageOf counts from arrival under a forced lifetime, which owes nothing to the origin's clock or caches.
func (p *Policy) ageOf(o *record, now time.Time) time.Duration {
	born := o.born
	if p.ttl.said && cacheableByDefault(o.status) {
		born = o.received
	}
	return max(time.Duration(now.UnixNano()-born), 0)
}

// staleness is negative while o is fresh.
func (p *Policy) staleness(o *record, now time.Time) time.Duration {
	return p.ageOf(o, now) - p.lifetimeOf(o)
}

// worthKeeping reports whether a later request could make use of o. An answer that says nothing of
// caching, on a route that gives it no lifetime, may well be personal.
func (p *Policy) worthKeeping(o *record, now time.Time) bool {
	invited := o.has(public) || o.has(alwaysValidate)
	if p.lifetimeOf(o) == 0 && o.lifetime == unstated && (!invited || !cacheableByDefault(o.status)) {
		return false
	}
	return o.canBeValidated() || p.staleness(o, now) < max(o.whileRevalidating, o.ifError) || p.lifetimeOf(o) > 0 && o.received-o.born < int64(collapseWait)
}

func (r *record) canBeValidated() bool {
	return r.status == http.StatusOK && len(r.etag)+len(r.modified) > 0
}
