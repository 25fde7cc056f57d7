package route

import (
	"bytes"
	"math"

	"lintel/cache/tenant/urlpath"
)

// Route is what a matched request needs to know of its route.
type Route struct {
	Name string
	// Index is its place among the tenant's routes.
	Index int
	// Group indexes the tenant's origin groups. It is -1 if the route only ever redirects, or its rules answer.
	Group int
	// HTTPSRedirect says that a request without TLS is to be redirected.
	HTTPSRedirect bool

	originPath string
}

// Match is a route, and how a request came to it.
type Match struct {
	Route *Route
	// depth is the number of slashes in the prefix that matched, or exactMatch. The deeper wins.
	depth int
}

const exactMatch = math.MaxInt

// Table is a tenant's routes, compiled.
type Table struct {
	// only is set if one route takes every request. The fields for matching are then unused.
	only        *Route
	http, https sites
	longest     int // of the patterns
	samples     []Sample
}

// sites holds the routes of one protocol, by host.
type sites struct {
	// common is the routes that name no host. They are kept once, however many hosts there are.
	common patterns
	// named has a wildcard under its name without the "*".
	named map[string]site
}

// site is the routes of one host.
type site struct{ own, common patterns }

// patterns is keyed by a pattern in lower case. A key has several claims only if all are case-sensitive.
type patterns map[string]claims

type claims struct{ exact, prefix []claim }

type claim struct {
	route *Route
	// spelling is the literal part of a case-sensitive pattern, and otherwise empty.
	spelling string
}

// Match finds the route of a request. The host must be one that belongs to the tenant, normalised,
// and the target must have been through Resolve. The target "*" is routed as "/" is.
func (t *Table) Match(tls bool, host, target []byte) (Match, bool) {
	if t.only != nil {
		return Match{Route: t.only, depth: 1}, true
	}
	if tls {
		return t.matchPath(t.https.find(host), target)
	}
	return t.matchPath(t.http.find(host), target)
}

func (s *sites) find(host []byte) site {
	if found, ok := s.named[string(host)]; ok {
		return found
	}
	if dot := bytes.IndexByte(host, '.'); dot > 0 {
		if found, ok := s.named[string(host[dot:])]; ok {
			return found
		}
	}
	return site{common: s.common}
}

// matchPath costs a look-up for each segment, whatever the number of routes.
func (t *Table) matchPath(s site, target []byte) (Match, bool) {
	raw, _ := splitQuery(target)
	if string(raw) == "*" {
		raw = []byte("/")
	}
	// A path that is cut short is still longer than every pattern, so it equals none.
	var pathRoom, keyRoom [urlpath.MaxPattern + len("%00")]byte
	path := urlpath.Normalize(pathRoom[:0], raw, t.longest)
	key := urlpath.Fold(keyRoom[:0], path)

	if route := choose(s.own[string(key)].exact, s.common[string(key)].exact, path); route != nil {
		return Match{Route: route, depth: exactMatch}, true
	}
	for end := len(key); end > 0; end-- {
		if key[end-1] != '/' {
			continue
		}
		prefix := key[:end]
		if route := choose(s.own[string(prefix)].prefix, s.common[string(prefix)].prefix, path[:end]); route != nil {
			return Match{Route: route, depth: bytes.Count(prefix, []byte("/"))}, true
		}
	}
	return Match{}, false
}

// choose takes the first claim that fits, since validation leaves no two that do.
func choose(own, common []claim, literal []byte) *Route {
	for _, list := range [...][]claim{own, common} {
		for _, c := range list {
			if c.spelling == "" || c.spelling == string(literal) {
				return c.route
			}
		}
	}
	return nil
}
