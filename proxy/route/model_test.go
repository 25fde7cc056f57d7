package route_test

import (
	"encoding/json"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"lintel/cache/tenant"
	"lintel/proxy/route"
)

var (
	escapes    = regexp.MustCompile(`%[0-9a-fA-F]{2}|%`)
	unreserved = regexp.MustCompile(`^[A-Za-z0-9._~-]$`)
)

func naiveSpelling(path string) string {
	path = escapes.ReplaceAllStringFunc(path, func(escape string) string {
		if decoded, err := url.PathUnescape(escape); err != nil {
			return "%25"
		} else if unreserved.MatchString(decoded) {
			return decoded
		}
		return strings.ToUpper(escape)
	})
	var spelt string
	for _, c := range []byte(path) {
		if c < 0x80 {
			spelt += string(rune(c))
		} else {
			spelt += fmt.Sprintf("%%%X", c)
		}
	}
	return spelt
}

// naiveMatch returns the names of all the routes that fit best.
func naiveMatch(doc *tenant.Document, protocol, host, target string) (best []string) {
	routesOf := func(host string) []tenant.Route {
		return slices.DeleteFunc(slices.Clone(doc.Routes), func(r tenant.Route) bool {
			return !r.Takes(protocol) || !slices.Contains(r.Hosts, host) && (r.Hosts != nil || !slices.Contains(doc.Hosts, host))
		})
	}
	routes := routesOf(host)
	if len(routes) == 0 {
		_, parent, _ := strings.Cut(host, ".")
		routes = routesOf("*." + parent)
	}
	raw, _, _ := strings.Cut(target, "?")
	top := 0
	for _, r := range routes {
		for _, pattern := range r.Patterns() {
			path := naiveSpelling(raw)
			if !r.CaseSensitive {
				path, pattern = strings.ToLower(path), strings.ToLower(pattern)
			}
			score := 0
			if prefix, ok := strings.CutSuffix(pattern, "*"); ok && strings.HasPrefix(path, prefix) {
				score = len(prefix)
			} else if path == pattern {
				score = len(path) + 1
			}
			if score > top {
				top, best = score, nil
			}
			if score == top && score > 0 && !slices.Contains(best, r.Name) {
				best = append(best, r.Name)
			}
		}
	}
	return best
}

func checkMatch(t rapid.TB, doc *tenant.Document, table *route.Table, tls bool, host, target string) {
	protocol := map[bool]string{false: "http", true: "https"}[tls]
	var got []string
	if m, ok := table.Match(tls, []byte(host), []byte(target)); ok {
		got = append(got, m.Route.Name)
	}
	if want := naiveMatch(doc, protocol, host, target); !slices.Equal(got, want) {
		t.Fatalf("%s://%s%s took %v, want %v, in %s", protocol, host, target, got, want, doc.Canonical())
	}
}

// This also holds validation to its word: were two routes to fit equally, the naive matcher would name both.
func TestMatchAgreesWithANaiveMatcher(t *testing.T) {
	hosts := []string{"a.test", "b.w.test", "*.w.test", "c.w.test"}
	paths := rapid.Custom(func(t *rapid.T) string {
		return "/" + strings.Join(rapid.SliceOfN(rapid.SampledFrom([]string{"a", "A", "%61", "b", "", "a%2fb"}), 0, 3).Draw(t, "segments"), "/")
	})
	patterns := rapid.OneOf(paths, rapid.Map(paths, func(p string) string { return strings.TrimSuffix(p, "/") + "/*" }))
	rapid.Check(t, func(t *rapid.T) {
		var doc *tenant.Document
		var routes []tenant.Route
		for i := range rapid.IntRange(1, 12).Draw(t, "routes") {
			more := append(slices.Clone(routes), tenant.Route{
				Name:          fmt.Sprint("r", i),
				Hosts:         rapid.SliceOfN(rapid.SampledFrom(hosts), 0, 2).Draw(t, "hosts"),
				Paths:         rapid.SliceOfN(patterns, 0, 2).Draw(t, "paths"),
				Protocols:     rapid.SliceOfN(rapid.SampledFrom([]string{"http", "https"}), 0, 1).Draw(t, "protocols"),
				CaseSensitive: rapid.Bool().Draw(t, "case"),
			})
			list, _ := json.Marshal(more)
			parsed, err := tenant.Parse(fmt.Appendf(nil, `{"hosts": ["a.test", "b.w.test", "*.w.test"], "origins": ["http://a"], "routes": %s}`, list))
			if err == nil {
				doc, routes = parsed, more
			} else if !strings.Contains(err.Error(), "also claimed") {
				t.Fatal(err)
			}
		}
		table := compile(doc)
		for _, path := range rapid.SliceOfN(paths, 8, 8).Draw(t, "requests") {
			for _, host := range []string{"a.test", "b.w.test", "c.w.test", "d.w.test"} {
				checkMatch(t, doc, table, false, host, path)
				checkMatch(t, doc, table, true, host, path+"?/a")
			}
		}
		for _, s := range table.Samples() {
			if got := follow(table, s.TLS, s.Host, s.Target); got[0] != 'r' {
				t.Fatalf("the sample %+v got %s", s, got)
			}
		}
	})
}

func naiveResolve(target string) string {
	path, _, _ := strings.Cut(target, "?")
	segments := strings.Split(path, "/")[1:]
	var kept []string
	for i, segment := range segments {
		spelt := naiveSpelling(segment)
		if spelt != "." && spelt != ".." {
			kept = append(kept, segment)
			continue
		}
		if spelt == ".." && len(kept) > 0 {
			kept = kept[:len(kept)-1]
		}
		if i == len(segments)-1 {
			kept = append(kept, "")
		}
	}
	return "/" + strings.Join(kept, "/") + target[len(path):]
}

func addTargets(f *testing.F) {
	for _, target := range []string{"/", "/api/../%2E/a?/..", "/api/users/..%2f.%2e//.", `/a\..`, "/caf\xc3%a9", "/Docs/%", "/api/%2e%2"} {
		f.Add(target)
	}
}

func FuzzResolve(f *testing.F) {
	addTargets(f)
	f.Fuzz(func(t *testing.T, target string) {
		got, ok := route.Resolve(nil, []byte(target))
		switch {
		case !strings.HasPrefix(target, "/"):
			if ok != (target == "*") {
				t.Fatalf("%q: %t", target, ok)
			}
		case !ok && !strings.ContainsAny(target, `\#`), ok && string(got) != naiveResolve(target):
			t.Fatalf("%q became %q, %t; want %q", target, got, ok, naiveResolve(target))
		}
	})
}

func FuzzMatch(f *testing.F) {
	addTargets(f)
	doc := parse(f, shop)
	table := compile(doc)
	f.Fuzz(func(t *testing.T, target string) {
		resolved, ok := route.Resolve(nil, []byte(target))
		if !ok || target == "*" {
			return
		}
		checkMatch(t, doc, table, true, "a.test", string(resolved))
		m, _ := table.Match(true, []byte("a.test"), resolved)
		sent := string(m.OriginTarget(nil, resolved))
		base := map[string]string{"api": "/v2/", "users": "/u/", "login": "/signin"}[m.Route.Name]
		_, query, _ := strings.Cut(target, "?")
		if !strings.HasPrefix(sent, base) || !strings.HasSuffix(sent, query) || naiveResolve(sent) != sent {
			t.Fatalf("%q reached the origin as %q", target, sent)
		}
	})
}
