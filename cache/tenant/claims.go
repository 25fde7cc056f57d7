package tenant

import (
	"cmp"
	"strings"
)

// claim is one protocol, host and pattern that a route takes.
type claim struct {
	protocol, host, pattern string
}

// Two hosts that no document can have, which spare writing out a route for each of the tenant's.
const (
	everyHost = ""      // claimed by a route that names none
	someHost  = "(any)" // claimed along with each host that a route names and the tenant lists
)

// claimant is a route that made a claim, and the host and pattern as it has them.
type claimant struct {
	route         int
	host, pattern string
	caseSensitive bool
}

// claims is keyed with patterns in lower case.
type claims map[claim][]claimant

// checkClaims refuses routes between which a request could not choose.
func checkClaims(r *report, list *place, routes []Route, listed map[string]bool) {
	total := 0
	for _, route := range routes {
		total += max(len(route.Hosts), 1) * len(route.Patterns())
	}
	if total > maxRoutePairs {
		r.fault(list, "has %d pairs of a host and a path; the limit is %d. A route that leaves out hosts counts each path once", total, maxRoutePairs)
		return
	}

	made := claims{}
	for i := range routes {
		route, at := &routes[i], list.item(i)
		if r.incomplete[at.path] {
			continue // it may seem to claim more than was meant
		}
		for j, pattern := range route.Patterns() {
			rival, protocol, found := made.add(route, i, pattern, listed)
			if !found {
				continue
			}
			cure := "give one of them other paths, hosts or protocols"
			if rival.pattern != pattern {
				cure += ", or set case_sensitive on both"
			} else if (route.Hosts == nil) != (routes[rival.route].Hosts == nil) {
				cure += " (a route that leaves out hosts has all the tenant's)"
			}
			r.fault(at.field("paths").item(j), "%s over %s on %s is also claimed by the route %s on line %d, and routes have no order; %s",
				quote(pattern), protocol, cmp.Or(rival.host, "every host"), quote(routes[rival.route].Label(rival.route)), list.item(rival.route).line, cure)
		}
	}
}

// add makes a route's claims for one pattern, until it meets a rival. That comes with the host in dispute.
func (c claims) add(route *Route, index int, pattern string, listed map[string]bool) (rival claimant, protocol string, found bool) {
	hosts, folded := route.Hosts, strings.ToLower(pattern)
	if hosts == nil {
		hosts = []string{everyHost}
	}
	for _, protocol := range [...]string{"http", "https"} {
		if !route.Takes(protocol) {
			continue
		}
		for _, host := range hosts {
			mine := claimant{route: index, host: host, pattern: pattern, caseSensitive: route.CaseSensitive}
			contested, taken := []string{host}, []string{host}
			if host == everyHost {
				contested = append(contested, someHost)
			} else if listed[host] {
				contested, taken = append(contested, everyHost), append(taken, someHost)
			}
			for _, h := range contested {
				if rival, found := mine.rivalAmong(c[claim{protocol, h, folded}]); found {
					rival.host = cmp.Or(host, rival.host)
					return rival, protocol, true
				}
			}
			for _, h := range taken {
				key := claim{protocol, h, folded}
				c[key] = append(c[key], mine)
			}
		}
	}
	return claimant{}, "", false
}

func (c claimant) rivalAmong(others []claimant) (claimant, bool) {
	for _, other := range others {
		if other.route != c.route && (!c.caseSensitive || !other.caseSensitive || c.pattern == other.pattern) {
			return other, true
		}
	}
	return claimant{}, false
}
