package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"lintel/e2e/harness"
	"lintel/node/api"
)

const explainedShop = `
hosts: [shop.test, "*.shop.test"]
origin_groups:
  default: {origins: [%[1]q]}
  api: {origins: [{url: "http://127.0.0.1:1"}, {url: %[2]q, priority: 2}, {url: %[1]q, enabled: false}]}
routes:
  - {name: api, paths: [/api/*], origin_group: api, origin_path: /v2/, rule_sets: [site]}
  - {name: login, paths: [/login], https_redirect: true}
  - {name: pages, paths: [/pages/*], rule_sets: [site], cache: {ttl: 1m}}
  - {name: scripted, paths: [/scripted], action: mark}
rule_sets:
  site:
    - when: [{field: path, op: regex, values: ['^/pages/old/(.+)$']}]
      then: [{redirect: {status: 301, path: "/pages/{1}"}}]
    - when: [{field: header, name: X-Beta, op: exists}]
      then: [{rewrite: {path: /beta}}, {origin_group: api}, {response_header: {op: set, name: X-Arm, value: b}}]
    - when: [{field: client_ip, op: in_list, values: [office]}, {field: method, op: equals, values: [DELETE]}]
      then: [{respond: {status: 418}}]
actions:
  mark: {hooks: [request], javascript: "function handler(event) { return event }"}
waf:
  rules: [{name: admin, when: [{field: path, op: prefix, values: [/admin]}], action: block}]
`

func TestExplainSaysWhatARequestThenGets(t *testing.T) {
	t.Parallel()
	n := oneNode(t, harness.Workers(1), harness.Token(operatorToken))
	var heard atomic.Int32
	echo := func(w http.ResponseWriter, r *http.Request) {
		heard.Add(1)
		w.Header().Set("Test-Saw", fmt.Sprint("http://", r.Context().Value(http.LocalAddrContextKey), r.RequestURI))
	}
	n.Do(http.MethodPut, "/v1/datasets/office?wait=true", "127.0.0.0/8\n").Expect(t, http.StatusOK)
	n.Deploy("shop", fmt.Sprintf(explainedShop, originServing(t, echo), originServing(t, echo)))
	n.Do(http.MethodPut, "/v1/blocks/spam?wait=true", `{"cidrs": ["192.0.2.0/24"], "tenant": "shop"}`).Expect(t, http.StatusOK)
	send := func(method, address, header string) harness.WireReply {
		host, target, _ := strings.Cut(address, "/")
		if header != "" {
			header += "\r\n"
		}
		return harness.DialWire(t, n.HTTP).Ask(fmt.Sprintf("%s /%s HTTP/1.1\r\nHost: %s\r\n%s\r\n", method, target, host, header))
	}
	for range 2 { // the node finds the first origin of api down
		send("GET", "shop.test/api/", "").Expect(t, http.StatusOK)
	}

	for _, c := range []struct{ method, address, header, outcome, route, says string }{
		{"GET", "shop.test/api/x/../users?id=7", "", "proxied", "api", `/api/* is the longest`},
		{"GET", "WWW.shop.test/pages/a", "", "proxied", "pages", `is kept for 1m0s`},
		{"GET", "shop.test/pages/b", "X-Beta: 1", "proxied", "pages", `"index":1,"does":["rewrites the target to /beta","chooses the origin group api","sets the response header X-Arm"]`},
		{"GET", "shop.test/pages/old/c?d", "", "answered", "pages", `redirects with 301`},
		{"DELETE", "shop.test/pages/d", "", "answered", "pages", `answers with 418`},
		{"GET", "shop.test/login", "", "answered", "login", `exactly the path /login`},
		{"GET", "shop.test/scripted", "", "proxied", "scripted", `"actions":["mark"]`},
		{"GET", "shop.test/admin", "", "refused", "", `by its rule admin`},
		{"GET", "shop.test/nowhere", "", "no_route", "", `no route of the tenant`},
		{"GET", "a.b.shop.test/", "", "no_tenant", "", `a.b.shop.test or *.b.shop.test`},
	} {
		query := url.Values{"url": {"http://" + c.address}, "method": {c.method}}
		if c.header != "" {
			query["header"] = []string{"Accept: */*", c.header}
		}
		before := heard.Load()
		said := fetched[api.Explanation](t, n.API, "/v1/explain?"+query.Encode())
		expect(t, "requests that an origin got for explaining "+c.address, heard.Load(), before)
		text, _ := json.Marshal(said)
		expectText(t, string(text), c.says)
		if said.Outcome != c.outcome || (said.Route != nil) != (c.route != "") || said.Route != nil && said.Route.Name != c.route {
			t.Errorf("%s: got %s", c.address, text)
		}

		got, status, saw := send(c.method, c.address, c.header), said.Status, ""
		if i := slices.IndexFunc(said.Origins, func(o api.ExplainedOrigin) bool { return o.Share == 1 }); i >= 0 {
			status, saw = http.StatusOK, said.Origins[i].URL+said.OriginPath
		}
		if got.Status != status || got.Header.Get("Location") != said.Location || got.Header.Get("Test-Saw") != saw {
			t.Errorf("%s got %d %v, and was explained as %s", c.address, got.Status, got.Header, text)
		}
	}

	const page = "/v1/explain?url=http://shop.test/pages/e"
	expect(t, "a blocked client", fetched[api.Explanation](t, n.API, page+"&client=192.0.2.7").Status, http.StatusForbidden)
	expect(t, "a client off the list", fetched[api.Explanation](t, n.API, page+"&method=DELETE&client=198.51.100.7").Outcome, "proxied")
	stranger := fetched[api.Explanation](t, n.As(grant(t, n, "stranger", `"role": "read", "tenants": ["blog"]`)), page)
	expect(t, "for another's token", stranger.Outcome+stranger.Tenant+stranger.Matched, "no_tenant")
	for _, query := range []string{"", "url=shop.test", "url=ftp://shop.test/", "url=http://shop.test/&method=G+T", "url=http://shop.test/&header=X", "url=http://shop.test/&header=X:%0d%0aY:1", "url=http://shop.test/&client=me"} {
		expectProblem(t, n.Do(http.MethodGet, "/v1/explain?"+query, ""), http.StatusBadRequest, "invalid_parameter")
	}

	command := harness.Run(t, harness.Dir(t), "explain", "www.shop.test/pages/f", "-H", "Accept: a/b, c/d", "-H", "X-Beta: 1", "-X", "HEAD",
		"--client", "198.51.100.7", "--admin", n.Admin, "--admin-token", operatorToken)
	expect(t, "exit code, after "+command.Stderr, command.Code, 0)
	expectText(t, command.Stdout, "HEAD http://www.shop.test/pages/f, from 198.51.100.7", "shop, by its host *.shop.test; revision 1",
		"site[1] rewrites the target to /beta", "unhealthy  requests fail", "100%", "worker 0")

	n.Do(http.MethodPost, "/v1/tenants/shop/quarantine", "").Expect(t, http.StatusOK)
	harness.Eventually(t, "a quarantine worker explains it", func() error {
		said, err := harness.Get[api.Explanation](n.API, page)
		if err == nil && (said.Outcome != "proxied" || !said.Nodes[0].Quarantined) {
			return fmt.Errorf("got %+v", said)
		}
		return err
	})
	workers := fetched[api.Shards](t, n.API, "/v1/shards").Nodes[0].Workers
	if last := workers[len(workers)-1]; last.Role != "quarantine" || !slices.Equal(last.Tenants, []string{"shop"}) {
		t.Errorf("in quarantine: %+v", workers)
	}
}
