package httpcache

import (
	"fmt"
	"net/http"

	"lintel/proxy/exchange"
)

// Explain says in words what Serve would do with a request under a policy that is enabled. It looks nothing up.
func (c Cache) Explain(p Policy, r *exchange.Request) string {
	switch method := string(r.Method); {
	case c.Shelf == nil:
		return "bypassed: this node stores no responses"
	case method != http.MethodGet && method != http.MethodHead:
		return "bypassed: only GET and HEAD are cached"
	case requestOf(r).bypasses:
		return "bypassed, for the request's headers"
	}
	lifetime := "for as long as the origin says"
	if p.ttl.said {
		lifetime = fmt.Sprint("for ", p.ttl.value)
	} else if p.defaultTTL.said {
		lifetime += fmt.Sprint(", or else ", p.defaultTTL.value)
	}
	if p.maxTTL.said {
		lifetime += fmt.Sprint(", and at most ", p.maxTTL.value)
	}
	return "a stored response answers if there is one; a new one that may be shared is kept " + lifetime
}
