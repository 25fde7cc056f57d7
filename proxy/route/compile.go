package route

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"lintel/cache/fb"
	"lintel/cache/tenant/urlpath"
)

// Compile builds the table of a translated tenant, and copies what it keeps.
func Compile(t *fb.Tenant) (*Table, error) {
	if t.HostsLength() == 0 || t.OriginGroupsLength() == 0 && t.RoutesLength() == 0 {
		return nil, errors.New("the tenant lacks hosts or origins")
	}
	table := new(Table)
	count := t.RoutesLength()
	if count == 0 { // translated before there were routes
		table.only = &Route{Name: "default"}
		table.addSample(false, t.Hosts(0), []byte("/*"))
		return table, nil
	}

	var source fb.Route
	for i := range count {
		t.Routes(&source, i)
		route, err := newRoute(&source, t.OriginGroupsLength())
		if err != nil {
			return nil, fmt.Errorf("route %q: %w", source.Name(), err)
		}
		if route.Index = i; count == 1 && takesAll(&source) {
			table.only = route
		} else {
			table.add(route, &source)
		}
		if stride := (count + maxSamples - 1) / maxSamples; i%stride == 0 {
			table.sample(t, &source)
		}
	}
	table.http.shareCommon(t)
	table.https.shareCommon(t)
	return table, nil
}

func newRoute(source *fb.Route, groups int) (*Route, error) {
	route := &Route{
		Name:          string(source.Name()),
		Group:         -1,
		HTTPSRedirect: source.HttpsRedirect(),
		originPath:    string(source.OriginPath()),
	}
	switch group := source.OriginGroup(); {
	case uint64(group) < uint64(groups):
		route.Group = int(group)
	case group == fb.NoGroup && source.RuleSetsLength() > 0:
	case group != fb.NoGroup || !route.HTTPSRedirect || source.Https():
		return nil, errors.New("it has no origin group")
	}
	if source.PathsLength() == 0 {
		return nil, errors.New("it has no paths")
	}
	for i := range source.PathsLength() {
		if pattern := source.Paths(i); !bytes.HasPrefix(pattern, []byte("/")) || len(pattern) > urlpath.MaxPattern {
			return nil, fmt.Errorf("path %d is not a pattern", i)
		}
	}
	return route, nil
}

func takesAll(r *fb.Route) bool {
	return r.Http() && r.Https() && r.HostsLength() == 0 && r.PathsLength() == 1 && string(r.Paths(0)) == "/*"
}

func (t *Table) add(route *Route, source *fb.Route) {
	var into []patterns
	if source.Http() {
		into = t.http.appendPatternsOf(into, source)
	}
	if source.Https() {
		into = t.https.appendPatternsOf(into, source)
	}
	for i := range source.PathsLength() {
		literal, isPrefix := bytes.CutSuffix(source.Paths(i), []byte("*"))
		t.longest = max(t.longest, len(literal))
		key, c := string(urlpath.Fold(nil, literal)), claim{route: route}
		if source.CaseSensitive() {
			c.spelling = string(literal)
		}
		for _, p := range into {
			all := p[key]
			if isPrefix {
				all.prefix = append(all.prefix, c)
			} else {
				all.exact = append(all.exact, c)
			}
			p[key] = all
		}
	}
}

// appendPatternsOf appends the patterns of each of a route's hosts, making those that are missing.
func (s *sites) appendPatternsOf(list []patterns, source *fb.Route) []patterns {
	if s.named == nil {
		s.common, s.named = patterns{}, map[string]site{}
	}
	if source.HostsLength() == 0 {
		return append(list, s.common)
	}
	for i := range source.HostsLength() {
		key := strings.TrimPrefix(string(source.Hosts(i)), "*")
		if _, ok := s.named[key]; !ok {
			s.named[key] = site{own: patterns{}}
		}
		list = append(list, s.named[key].own)
	}
	return list
}

// shareCommon gives the routes that name no host to each host that the tenant lists.
func (s *sites) shareCommon(t *fb.Tenant) {
	if len(s.common) == 0 || len(s.named) == 0 {
		return
	}
	for i := range t.HostsLength() {
		key := bytes.TrimPrefix(t.Hosts(i), []byte("*"))
		// An exact host needs an entry, even with no routes of its own, if a wildcard's would take it.
		if s.find(key).own != nil {
			s.named[string(key)] = site{own: s.named[string(key)].own, common: s.common}
		}
	}
}
