package conformance

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"pgregory.net/rapid"

	"lintel/cache/tenant"
)

// The pools are small, so that tenants and routes keep running into each other.
var (
	tenantNames = []string{"ant", "bee", "cat"}
	hostPool    = []string{"a.test", "b.test", "*.w.test", "x.w.test", "y.w.test"}
	groupPool   = []string{"default", "api", "Img"}
	pathPool    = []string{"/*", "/api/*", "/API/*", "/api/v1/*", "/login", "/caf%c3%a9", "/%61pi/me"}
)

// draft is one revision of a tenant. Without a document it is a deletion.
type draft struct {
	name     string
	revision uint64
	hosts    []string
	document []byte
}

// A change is committed at once, or not at all.
type change []draft

// stamp is the Host by which an origin knows which revision sent it a request.
func (d draft) stamp() string { return fmt.Sprintf("r%d.%s.test", d.revision, d.name) }

// author writes changes. Most of its documents are good, and it does not know which.
type author struct {
	*rapid.T
	world    *world
	revision uint64
}

func (a *author) chance(label string, oneIn int) bool {
	return rapid.IntRange(1, oneIn).Draw(a.T, label) == oneIn
}

func (a *author) some(label string, pool []string) []string {
	return rapid.SliceOfNDistinct(rapid.SampledFrom(pool), 1, min(3, len(pool)), rapid.ID).Draw(a.T, label)
}

// change rewrites or deletes one tenant. As the cluster demands, any other that has one of its new
// hosts gives that up in the same change.
func (a *author) change(live map[string]draft) change {
	name := rapid.SampledFrom(tenantNames).Draw(a.T, "tenant")
	if a.chance("delete", 5) {
		return change{{name: name}}
	}
	hosts := a.some("hosts", hostPool)
	c := change{a.draft(name, hosts)}
	for _, other := range slices.Sorted(maps.Keys(live)) {
		kept := slices.DeleteFunc(slices.Clone(live[other].hosts), func(h string) bool { return slices.Contains(hosts, h) })
		if other != name && len(kept) < len(live[other].hosts) {
			c = append(c, a.draft(other, kept))
		}
	}
	return rapid.Permutation(c).Draw(a.T, "order")
}

func (a *author) draft(name string, hosts []string) draft {
	if len(hosts) == 0 {
		return draft{name: name}
	}
	a.revision++
	d := draft{name: name, revision: a.revision, hosts: hosts}
	doc := tenant.Document{Hosts: hosts, OriginGroups: map[string]tenant.OriginGroup{}}
	groups := a.some("groups", groupPool)
	for _, group := range groups {
		doc.OriginGroups[group] = a.group(d.stamp())
	}
	for range rapid.IntRange(0, 3).Draw(a.T, "routes") {
		doc.Routes = append(doc.Routes, a.route(hosts, groups))
	}
	if a.chance("tls", 2) {
		pair := a.world.pairs[rapid.IntRange(0, len(a.world.pairs)-1).Draw(a.T, "pair")]
		doc.TLS = &tenant.TLS{Certificate: pair.Certificate, Key: tenant.Secret(pair.Key)}
	}
	d.document = must(json.Marshal(doc))
	return d
}

// group has origins of one colour, so that its answer does not depend on which is chosen.
func (a *author) group(stamp string) tenant.OriginGroup {
	g := tenant.OriginGroup{Affinity: new(a.chance("affinity", 3))}
	colour := a.world.origins[rapid.IntRange(0, len(a.world.origins)-1).Draw(a.T, "colour")]
	for _, url := range colour[:rapid.IntRange(1, len(colour)).Draw(a.T, "origins")] {
		var origin tenant.Origin
		text := fmt.Sprintf(`{"url": %q, "host_header": %q, "priority": %d, "weight": %d}`,
			url, stamp, rapid.IntRange(1, 2).Draw(a.T, "priority"), rapid.IntRange(1, 1000).Draw(a.T, "weight"))
		check(json.Unmarshal([]byte(text), &origin))
		g.Origins = append(g.Origins, origin)
	}
	if a.chance("probe", 4) {
		g.Probe = &tenant.Probe{Path: "/health"}
	}
	return g
}

func (a *author) route(hosts, groups []string) tenant.Route {
	r := tenant.Route{
		Paths:         []string{rapid.SampledFrom(pathPool).Draw(a.T, "path")},
		OriginGroup:   rapid.SampledFrom(groups).Draw(a.T, "group"),
		OriginPath:    rapid.SampledFrom([]string{"", "/", "/v2", "/v2/"}).Draw(a.T, "origin path"),
		CaseSensitive: a.chance("case", 3),
		HTTPSRedirect: a.chance("redirect", 5),
	}
	if a.chance("own hosts", 3) {
		r.Hosts = a.some("route's hosts", hosts)
	}
	if a.chance("own protocols", 3) {
		r.Protocols = a.some("protocols", []string{"http", "https"})
	}
	return r
}
