package rules

import (
	"bytes"
	"crypto/tls"
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"lintel/cache/fb"
	"lintel/cache/tenant"
	"lintel/cache/translate"
	"lintel/proxy/exchange"
	"lintel/proxy/httpcache"
)

// compile takes the rules of one set, in a tenant whose groups are a, b and default.
func compile(t testing.TB, rules string) *Program {
	t.Helper()
	doc, err := tenant.ParseAs("shop", []byte(`{hosts: [shop.test], origins: ["http://o"], origin_groups: {a: {origins: ["http://a"]}, b: {origins: ["http://b"]}},
		routes: [{rule_sets: [s]}], rule_sets: {s: [`+rules+`]}}`))
	if err != nil {
		t.Fatal(err)
	}
	flat := translate.Tenant(doc, 1)
	if err := translate.Verify(flat); err != nil {
		t.Fatal(err)
	}
	root, route := fb.GetRootAsTenant(flat, 0), new(fb.Route)
	root.Routes(route, 0)
	compiler := NewCompiler(root)
	program, err := compiler.Program(route)
	if err != nil {
		t.Fatal(err)
	}
	clear(flat) // nothing may point into it
	return program
}

type visit struct {
	exchange.Exchange
	Outcome
	run     Run
	caching httpcache.Policy
	body    []byte
	peeks   int
}

func (v *visit) Peek() []byte { v.peeks++; return v.body }

func headerOf(lines []string) (h exchange.Header) {
	for _, line := range lines {
		name, value, _ := strings.Cut(line, ": ")
		h.Add([]byte(name), []byte(value))
	}
	return h
}

func linesOf(h exchange.Header) string {
	var lines []string
	for _, f := range h {
		lines = append(lines, fmt.Sprintf("%s: %s", f.Name, f.Value))
	}
	return strings.Join(lines, "|")
}

func newVisit(target string, lines ...string) *visit {
	v := &visit{body: []byte("user=root&note=a+b%21")}
	v.Reset()
	v.Request = exchange.Request{
		Method: []byte("POST"), Target: []byte(target), Authority: []byte("WWW.shop.test:8443"), Version: "1.1",
		Header: headerOf(lines), Length: int64(len(v.body)), Body: &exchange.BytesBody{},
	}
	v.Peer, v.TLS, v.ID = netip.MustParseAddr("192.0.2.7"), true, []byte("id")
	return v
}

func (v *visit) client() Client {
	return Client{Host: []byte("www.shop.test"), Target: v.Request.Target, Socket: netip.IPv6Loopback(), Port: 8443, TLSVersion: tls.VersionTLS13, Body: v}
}

func (v *visit) through(program *Program) *visit {
	v.run.Begin(&v.Exchange, v.client())
	v.Outcome = v.run.OnRequest(program, &v.caching)
	return v
}

func (v *visit) answered(status int, lines ...string) string {
	v.Response.Status, v.Response.Header = status, append(v.Response.Header, headerOf(lines)...)
	v.run.OnResponse()
	return linesOf(v.Response.Header)
}

func want[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s:\n got %v\nwant %v", what, got, want)
	}
}

func TestConditions(t *testing.T) {
	const target = "//%61dmin//Caf%c3%a9/a%2fb/r.tar.gz?x=1&%64ebug=%74rue&x=2+3&bare"
	lines := []string{
		"Accept: a", "accept: b", "Cookie: k=1; theme=\"dark\"", "Cookie: k=2", "X-Ip: 10.1.2.3", "X-Odd: %20A%42+",
		"Content-Type: application/x-www-form-urlencoded; charset=utf-8", "User-Agent: Mozilla/5.0 (Linux; Android 14) Safari/537.36",
	}
	for condition, holds := range map[string]bool{
		`method, op: equals, values: [get, post]`: true, `method, op: equals, values: [GET]`: false,
		`scheme, op: equals, values: [https]`: true, `host, op: equals, values: [WWW.shop.test]`: true,
		`path, op: prefix, values: [/admin/Café/]`: true, `path, op: prefix, values: [/admin/café/]`: false,
		`path, op: prefix, values: [/ADMIN/café/], transforms: [lowercase]`: true,
		`path, op: contains, values: [a/b]`:                                 false, `path, op: contains, values: [é/a/b], transforms: [url_decode]`: true,
		`path, op: wildcard, values: ["/admin/*/r.*z"]`: true, `path, op: wildcard, values: ["/admin/*.gz*gz"]`: false, `path, op: wildcard, values: [/admin]`: false,
		`path, op: regex, values: ["^/x", "^/admin/"]`: true, `file_name, op: equals, values: [r.tar.gz]`: true,
		`file_extension, op: equals, values: [gz]`: true, `query, op: suffix, values: [bare]`: true,
		`query_arg, name: debug, op: equals, values: [true]`: true, `query_arg, name: x, op: equals, values: [2 3]`: true,
		`query_arg, name: x, op: equals, values: [2 3], negate: true`: false, `query_arg, name: bare, op: exists`: true,
		`query_arg, name: y, op: exists`: false, `query_arg, name: y, op: equals, values: [1], negate: true`: true,
		`header, name: ACCEPT, op: equals, values: [b]`: true, `header, name: host, op: suffix, values: [":8443"]`: true,
		`header, name: content-length, op: equals, values: [21]`: true, `header, name: Upgrade, op: exists`: false,
		`header, name: X-Odd, op: equals, values: [AB], transforms: [url_decode, trim, uppercase]`: true,
		`header, name: X-Ip, op: cidr, values: [10.0.0.0/8]`:                                       true, `header, name: Accept, op: cidr, values: [0.0.0.0/0]`: false,
		`cookie, name: k, op: equals, values: [2]`: true, `cookie, name: theme, op: equals, values: [dark]`: true, `cookie, name: K, op: exists`: false,
		`form_arg, name: note, op: equals, values: ["a b!"]`: true, `body, op: prefix, values: [user=]`: true,
		`body, op: length, values: [">20"]`: true, `body, op: length, values: ["<21", "22-30"]`: false,
		`client_ip, op: cidr, values: ["::/0", 192.0.2.7]`: true, `client_ip, op: equals, values: [192.0.2.7]`: true,
		`socket_ip, op: cidr, values: [192.0.2.0/24]`: false, `socket_ip, op: equals, values: ["::1"]`: true,
		`port, op: equals, values: [8443]`: true, `http_version, op: equals, values: [1.1]`: true,
		`tls_version, op: equals, values: [1.3]`: true, `device, op: equals, values: [tablet]`: true,
	} {
		v := newVisit(target, lines...).through(compile(t, `{when: [{field: `+condition+`}], then: [{respond: {}}]}`))
		want(t, condition, v.Status == 200, holds)
	}
}

func TestABodyIsPeekedOnlyIfAllElseHolds(t *testing.T) {
	program := compile(t, `{when: [{field: body, op: exists}, {field: path, op: equals, values: [/a]}], stop: true},
		{when: [{field: form_arg, name: user, op: exists}], stop: true}`)
	want(t, "peeks", newVisit("/a").through(program).peeks, 1)
	want(t, "peeks", newVisit("/b", "Content-Type: video/mp4").through(program).peeks, 0)
}

func TestOrderAndStop(t *testing.T) {
	mark := func(text string) string { return `{response_header: {op: append, name: R, value: ` + text + `}}` }
	program := compile(t, `
		{then: [{request_header: {op: set, name: A, value: new}}, {rewrite: {path: /new}}, `+mark("1")+`]},
		{when: [{field: header, name: A, op: equals, values: [old]}, {field: path, op: prefix, values: [/old]}], then: [`+mark("2")+`]},
		{when: [{field: response_header, name: R, op: contains, values: [1]}], then: [`+mark("never")+`]},
		{when: [{field: status, op: prefix, values: [5]}], then: [`+mark("3")+`], stop: true},
		{when: [{field: query_arg, name: answer, op: exists}], then: [{respond: {status: 403}}, {rewrite: {query: late}}]},
		{when: [{field: query_arg, name: stop, op: exists}], then: [`+mark("4")+`, {rewrite: {query: stopped}}], stop: true},
		{then: [{rewrite: {query: last}}, `+mark("5")+`]}`)
	for _, c := range []struct {
		query          string
		status         int
		target, header string
	}{
		{"", 200, "/new?last", "R: 1, 2, 5"},
		{"", 502, "/new?last", "R: 1, 2, 3"},
		{"stop", 200, "/new?stopped", "R: 1, 2, 4"},
		{"answer", 403, "/new?answer", "R: 1, 2, 5"},
		{"answer&stop", 403, "/new?answer&stop", "R: 1, 2, 4"},
	} {
		v := newVisit("/old?"+c.query, "A: old").through(program)
		want(t, "the target after "+c.query, string(v.Request.Target), c.target)
		want(t, "the marks after "+c.query, v.answered(c.status), c.header)
	}
}

func TestHeaderEdits(t *testing.T) {
	v := newVisit("/", "x_user: forged", "X-USER: forged", "Cookie: a=1", "Debug: 1", "debug: 2").through(compile(t, `{then: [
		{request_header: {op: set, name: X-User, value: " {header.Absent} {client_ip}"}}, {request_header: {op: append, name: Cookie, value: b=2}},
		{request_header: {op: delete, name: Debug}}, {response_header: {op: append, name: Set-Cookie, value: "d={header.Debug}"}},
		{response_header: {op: append, name: Vary, value: Origin}}, {response_header: {op: set, name: Server, value: "{status} {response_header.Server}"}}]}`))
	want(t, "the request", linesOf(v.Request.Header), "Cookie: a=1; b=2|X-User: 192.0.2.7")

	stored := []byte("Accept and what follows it in a stored record")
	v.Response.Header.Add([]byte("Vary"), stored[:len("Accept")])
	want(t, "the response", v.answered(200, "Set-Cookie: c=1", "Server: o"), "Vary: Accept, Origin|Set-Cookie: c=1|Set-Cookie: d=1|Server: 200 o")
	want(t, "the bytes that were lent", string(stored), "Accept and what follows it in a stored record")
}

func TestCapturesCountThroughTheConditions(t *testing.T) {
	v := newVisit("/Shoes/42").through(compile(t, `{when: [
		{field: response_header, name: A, op: regex, values: ["(.)$"]}, {field: host, op: regex, values: ['^(\w+)\.']},
		{field: query, op: regex, values: ["(x)"], negate: true},
		{field: path, op: regex, values: ['^/none/(?P<id>.)', '^/(\w+)/(?P<id>\d+)(z)?'], transforms: [lowercase]}],
		then: [{response_header: {op: set, name: A, value: "{1} {2} {3} {capture.id} [{5}] {segment.1}"}}]}`))
	want(t, "the header", v.answered(200, "A: xyz"), "A: z www shoes 42 [] Shoes")
}

func TestValuesStayValues(t *testing.T) {
	const refused = "refused"
	for _, c := range []struct{ action, target, want string }{
		{`redirect: {path: "/{1}"}`, "/go//evil.test?a=b", "/evil.test?a=b"},
		{`redirect: {path: "{1}"}`, `/go/\evil.test`, "/%5Cevil.test"},
		{`redirect: {query: ""}`, "//evil.test/?a", "/evil.test/"},
		{`redirect: {query: ""}`, `/\evil.test`, "/%5Cevil.test"},
		{`redirect: {path: "/{query_arg.to}", query: ""}`, "/go/?to=/evil.test%0D%0AA:+b", "/%2Fevil.test%0D%0AA:%20b"},
		{`redirect: {path: "/{query_arg.none}/evil.test"}`, "/go/", "/evil.test"},
		{`redirect: {path: /in, query: "next={path}&q={query_arg.q}", fragment: "{query_arg.q}"}`, "/go/a%20b?q=%26x=%23", "/in?next=/go/a%2520b&q=%26x%3D%23#%26x%3D%23"},
		{`redirect: {host: "{query_arg.h}.shop.test:81"}`, "/go/?h=eu", "https://eu.shop.test:81/go/?h=eu"},
		{`redirect: {host: "{query_arg.h}.shop.test"}`, "/go/?h=evil.test/", refused},
		{`redirect: {host: "shop.test{query_arg.h}"}`, "/go/?h=.evil.test", refused},
		{`redirect: {host: "{query_arg.h}"}`, "/go/", refused},
		{`redirect: {host: "m.{host}", scheme: http}`, "/go/", "http://m.www.shop.test/go/"},
		{`redirect: {scheme: http}`, "/go/", "http://www.shop.test/go/"},
		{`rewrite: {path: "/pub/{1}"}`, "/go/a%2Fb/c%20d?k", "/pub/a%2Fb/c%20d?k"},
		{`rewrite: {path: "/pub/{1}"}`, "/go/..%2Fsecret", refused},
		{`rewrite: {path: "/pub/{1}"}`, "/go/..;/secret", refused},
		{`rewrite: {path: "/pub/{query_arg.f}"}`, "/go/?f=..", refused},
		{`rewrite: {path: "/pub/.{query_arg.f}/x"}`, "/go/?f=.", refused},
		{`rewrite: {path: "/pub/{query_arg.f}"}`, "/go/?f=..%5Cx", refused},
		{`rewrite: {path: "/pub/{query_arg.f}", query: ""}`, "/go/?f=a%3Fb%23c%252e", "/pub/a%3Fb%23c%252e"},
		{`rewrite: {path: "/é{path}", query: "v=2&{query}"}`, "/go/", "/%C3%A9/go/?v=2"},
		{`rewrite: {query: "id={1}&{query}"}`, "/go/a%20b&admin=1?k=v#", "/go/a%20b&admin=1?id=a%20b%26admin%3D1&k=v%23"},
		{`respond: {headers: {A: "{query_arg.v}"}}`, "/go/?v=a%0D%0AB:%00", "A: a%0D%0AB:%00"},
		{`respond: {body: '{"a":{"v":"{query_arg.v}"}} {{host}} {} { host }', content_type: application/json}`, `/go/?v=%22%5C`, `{"a":{"v":"\u0022\u005C"}} {host} {} { host }`},
		{`respond: {body: "<p>{query_arg.v}", content_type: text/html}`, "/go/?v=<b>", "<p>&#x3C;b&#x3E;"},
	} {
		v := newVisit(c.target).through(compile(t, `{when: [{field: path, op: regex, values: ["^/go/(.*)", ""]}], then: [{`+c.action+`}]}`))
		got := string(v.Request.Target)
		switch {
		case v.Failure != nil:
			got = refused
		case v.Body != nil:
			got = string(v.Body)
		case v.Status != 0:
			got = strings.TrimPrefix(linesOf(v.Response.Header), "Location: ")
		}
		want(t, c.action+" of "+c.target, got, c.want)
	}
}

func TestPercentagesAddUp(t *testing.T) {
	program := compile(t, `{then: [{origin_group: {name: a, percent: 10}}]}, {then: [{origin_group: {name: b, percent: 30}}, {origin_group: {name: a, percent: 0}}]}`)
	counts := map[int]int{}
	for i := range 10_000 {
		v := newVisit("/")
		v.ID = fmt.Append(nil, i)
		counts[v.through(program).Group]++
	}
	for group, share := range map[int]int{0: 1000, 1: 3000, -1: 6000} {
		want(t, fmt.Sprintf("group %d has %d, which is near %d", group, counts[group], share), max(counts[group]-share, share-counts[group]) < 150, true)
	}
}

func TestCachingIsOverridden(t *testing.T) {
	program := compile(t, `{then: [{cache: {ttl: 1m}}]}, {when: [{field: cookie, name: session, op: exists}], then: [{cache: {enabled: false}}]}`)
	want(t, "caching", newVisit("/").through(program).caching.Enabled(), true)
	want(t, "caching in a session", newVisit("/", "Cookie: session=1").through(program).caching.Enabled(), false)
}

func TestARequestThatCostsTooMuchIsRefused(t *testing.T) {
	long := "A: " + strings.Repeat("b", 60<<10)
	for _, rules := range []string{
		`{when: [{field: header, name: A, op: regex, values: ["[ab]{900}c"], negate: true}], then: [{respond: {}}]}`,
		`{then: [{request_header: {op: set, name: B, value: "` + strings.Repeat("{header.A}", 100) + `"}}]}`,
	} {
		program := compile(t, rules)
		v := newVisit("/", long).through(program)
		want(t, "refused", v.Failure != nil && v.Failure.Blame == exchange.BlameClient && v.Status == 0 && len(v.run.text) < 2*maxText, true)
		want(t, "a short request's failure", newVisit("/", "A: b").through(program).Failure, nil)
	}
}

func FuzzTemplates(f *testing.F) {
	f.Add("/a/{query_arg.v}{1}", "/..%2f\\", "\r\n.%2e")
	f.Add("{path}/{header.V}{{host}}", "//evil.test", "..")
	f.Add("{header.V}.test{query}{", "/?#", "a@b/")
	f.Fuzz(func(t *testing.T, text, target, value string) {
		expand := func(in setting) (*visit, *template, []capture) {
			v := newVisit(target+"?v="+value, "V: "+value)
			v.run.Begin(&v.Exchange, v.client())
			compiled, _ := compileTemplate([]byte(text+"x"), in) // a bad one is empty
			return v, compiled, []capture{{value: []byte(value), kind: decodedPath}, {value: []byte(value), kind: queryText}}
		}
		v, header, captures := expand(inHeader)
		if got := header.headerValue(&v.run.Facts, captures); bytes.ContainsFunc(got, func(r rune) bool { return r < ' ' && r != '\t' || r == 0x7F }) {
			t.Errorf("the header %q", got)
		}
		v, path, captures := expand(inPath)
		_, query, _ := expand(inQuery)
		location := string((&destination{path: path, query: query}).location(&v.run.Facts, captures))
		onlyPath, _, _ := strings.Cut(location, "?")
		unsafe := strings.ContainsFunc(location, func(r rune) bool { return r <= ' ' || r > '~' || r == '#' || r == '\\' }) ||
			location[0] != '/' || strings.HasPrefix(location, "//") || strings.Contains(strings.ReplaceAll(strings.ToLower(onlyPath)+"/", "%2e", "."), "/../")
		if v.Failure == nil && unsafe {
			t.Errorf("the location %q", location)
		}
		v, host, captures := expand(inHost)
		location = string((&destination{host: host}).location(&v.run.Facts, captures))
		if authority, _, _ := strings.Cut(strings.TrimPrefix(location, "https://"), "/"); v.Failure == nil && (authority == "" || strings.ContainsAny(authority, "@\\?# \r\n")) {
			t.Errorf("the location %q", location)
		}
	})
}
