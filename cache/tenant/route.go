package tenant

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Route says where the requests for some protocols, hosts and paths go.
type Route struct {
	// Name tells the route apart in logs and plans.
	Name string `json:"name,omitempty"`
	// Hosts are some of the tenant's, or names under one of its wildcards. By default, all of the tenant's.
	Hosts []string `json:"hosts,omitempty"`
	// Paths are whole, such as /login, or prefixes, such as /api/*. By default, /*.
	Paths []string `json:"paths,omitempty"`
	// Protocols are those that the route takes. By default, both.
	Protocols []string `json:"protocols,omitempty"`
	// OriginGroup names the group that gets its requests. By default, the one named default, or else the only one.
	OriginGroup string `json:"origin_group,omitempty"`
	// OriginPath replaces the literal part of the pattern that matched. By default, the path is kept.
	OriginPath string `json:"origin_path,omitempty"`
	// HTTPSRedirect answers plain requests with 308, to the same URL over HTTPS.
	HTTPSRedirect bool `json:"https_redirect,omitempty"`
	// CaseSensitive has the case of ASCII letters count in its paths.
	CaseSensitive bool `json:"case_sensitive,omitempty"`
	// RuleSets names the rule sets that it runs, in their order.
	RuleSets []string `json:"rule_sets,omitempty"`
	// Action names the edge action that it calls.
	Action string `json:"action,omitempty"`
	// Cache has its answers cached. By default, nothing is.
	Cache *RouteCache `json:"cache,omitempty"`
	// Compress has its answers compressed for the clients that accept that.
	Compress bool `json:"compress,omitempty"`
	// SignedURLs refuses every request whose URL has not been signed.
	SignedURLs *SignedURLs `json:"signed_urls,omitempty"`
}

// Takes reports whether the route is for a protocol, "http" or "https".
func (rt *Route) Takes(protocol string) bool {
	return rt.Protocols == nil || slices.Contains(rt.Protocols, protocol)
}

// Patterns returns the route's paths, or "/*" if it has none.
func (rt *Route) Patterns() []string {
	if rt.Paths == nil {
		return []string{"/*"}
	}
	return rt.Paths
}

// Label returns the name of the route at an index, or makes one.
func (rt *Route) Label(index int) string {
	return cmp.Or(rt.Name, "routes["+strconv.Itoa(index)+"]")
}

// GroupIndex finds the route's origin group among the tenant's, or returns -1. A route that names
// none has the default group, or else the only one.
func (rt *Route) GroupIndex(groups []string) int {
	if rt.OriginGroup == "" && len(groups) == 1 {
		return 0
	}
	return slices.Index(groups, cmp.Or(rt.OriginGroup, DefaultGroup))
}

func (rt *Route) onlyRedirects() bool {
	return rt.HTTPSRedirect && !rt.Takes("https")
}

// check leaves each list's items at their indexes, with "" for a bad one, for checkRoutes to go on.
func (rt *Route) check(r *report, at *place) {
	if name := at.field("name"); name.node.present() {
		if err := checkPartName(rt.Name); err != nil {
			r.reject(name, "%v", err)
		}
	}
	respellList(r, at.field("hosts"), rt.Hosts, maxHosts, canonicalHost)
	respellList(r, at.field("paths"), rt.Paths, maxRoutePaths, canonicalPattern)
	respellList(r, at.field("protocols"), rt.Protocols, maxRouteProtocols, oneOf("http", "https"))
	rt.checkRuleSets(r, at.field("rule_sets"))
	rt.OriginPath = respell(r, at, "origin_path", rt.OriginPath, canonicalOriginPath)
	if rt.HTTPSRedirect && !rt.Takes("http") && len(rt.Protocols) > 0 && !slices.Contains(rt.Protocols, "") {
		r.fault(at.field("https_redirect"), `has nothing to redirect, because the route takes only https; add "http" to its protocols`)
	}
}

// tidy removes what the lists repeat.
func (rt *Route) tidy() {
	rt.Hosts, rt.Paths = withoutRepeats(rt.Hosts), withoutRepeats(rt.Paths)
	slices.Sort(rt.Protocols)
	rt.Protocols = slices.Compact(rt.Protocols)
}

// checkRoutes checks what the routes say of the rest of the document, and of each other.
func (d *Document) checkRoutes(r *report, root *place, groupsKnown bool) {
	if d.Routes == nil {
		if groupsKnown {
			d.checkImpliedRoute(r, root)
		}
		return
	}
	list := root.field("routes")
	checkCount(r, list, len(d.Routes), maxRoutes)
	if len(d.Routes) > maxRoutes {
		return
	}
	groups, owned, named := d.GroupNames(), setOf(d.Hosts), map[string]*place{}
	for i := range d.Routes {
		route, at := &d.Routes[i], list.item(i)
		if first, taken := named[route.Name]; taken && route.Name != "" {
			r.fault(at.field("name"), "%s is also the name of the route on line %d; give each its own", quote(route.Name), first.line)
		} else {
			named[route.Name] = at
		}
		if groupsKnown && (route.OriginGroup != "" || !d.answersAll(route)) {
			route.checkGroup(r, at.field("origin_group"), groups)
		}
		if len(d.Hosts) > 0 {
			route.checkOwnership(r, at.field("hosts"), owned)
		}
	}
	d.checkSigningKeys(r, list)
	checkClaims(r, list, d.Routes, owned)
	for i := range d.Routes {
		d.Routes[i].tidy()
	}
}

func (d *Document) checkImpliedRoute(r *report, root *place) {
	if d.Origins == nil && new(Route).GroupIndex(d.GroupNames()) < 0 {
		r.fault(root.field("routes"), `is required, because there are several origin groups and none is named "default"`)
	}
}

func (rt *Route) checkGroup(r *report, at *place, groups []string) {
	if rt.GroupIndex(groups) >= 0 || rt.OriginGroup == "" && rt.onlyRedirects() {
		return
	}
	choices := "the groups are " + clip(strings.Join(groups, ", "), 2*maxQuotedLength)
	if len(groups) == 0 {
		choices = "the tenant has none"
	}
	if rt.OriginGroup == "" {
		r.fault(at, `is required, because no origin group is named "default"; %s`, choices)
		return
	}
	if meant := nearest(rt.OriginGroup, groups); meant != "" {
		choices = fmt.Sprintf("did you mean %q?", meant)
	}
	r.fault(at, "there is no origin group %s; %s", quote(rt.OriginGroup), choices)
}

func (rt *Route) checkOwnership(r *report, at *place, owned map[string]bool) {
	for i, host := range rt.Hosts {
		_, parent, _ := strings.Cut(host, ".")
		if host != "" && !owned[host] && !owned["*."+parent] {
			r.fault(at.item(i), "%s is not one of the tenant's hosts, nor one label under a wildcard of its; correct it, or add it to the tenant's hosts", quote(host))
		}
	}
}
