package e2e

import (
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"lintel/e2e/harness"
)

func TestRulesOfAProfileAndItsTenant(t *testing.T) {
	t.Parallel()
	var fetched atomic.Int32
	origin := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		size, _ := io.Copy(io.Discard, r.Body)
		w.Header().Set("X-Tag", "origin")
		if r.URL.Path == "/a.css" {
			fetched.Add(1)
		}
		fmt.Fprint(w, r.RequestURI, " ", size, " ", r.Header.Get("X-Client"))
	}))
	t.Cleanup(origin.Close)
	n := oneNode(t, harness.Workers(2), harness.Flags("--trusted-proxies", "127.0.0.1"))
	profile := n.Do(http.MethodPut, "/v1/profiles/saas?wait=true", `
routes: [{rule_sets: [base, own]}]
rule_sets:
  base:
  - then: [{response_header: {op: append, name: X-Tag, value: "{status}"}}]
  - when: [{field: path, op: prefix, values: [/admin]}]
    then: [{respond: {status: 403}}]
`)
	if profile.Status/100 != 2 {
		t.Fatal(profile)
	}
	document := fmt.Sprintf("hosts: [shop.test]\nprofile: saas\norigins: [%s]\norigin_groups: {beta: {origins: [%s]}}\n", origin.URL, targetEcho(t, "beta"))
	if got := n.Do(http.MethodPut, "/v1/tenants/shop", document).Expect(t, http.StatusUnprocessableEntity); !strings.Contains(got.Body, "routes[0].rule_sets[1]") {
		t.Errorf("a missing rule set: %s", got)
	}
	n.Deploy("shop", document+`
rule_sets:
  own:
  - when: [{field: path, op: regex, values: ['^/old/(.*)']}]
    then: [{redirect: {status: 301, path: "/{1}"}}]
  - when: [{field: query_arg, name: beta, op: exists}]
    then: [{origin_group: beta}, {rewrite: {path: "/v2{path}", query: ""}}]
  - when: [{field: file_extension, op: equals, values: [css]}]
    then: [{cache: {ttl: 1h}}]
  - when: [{field: form_arg, name: role, op: equals, values: [root]}]
    then: [{respond: {body: no}}]
  - when: [{field: method, op: equals, values: [POST]}]
    then: [{request_header: {op: set, name: X-Client, value: "{client_ip} {socket_ip} {port} {http_version} {tls_version}"}}]
`)
	for target, want := range map[string]string{
		"/x/../%61dmin": "403", "/old//evil.test?a": "301 /evil.test?a", "/p?beta": "beta /v2/p", "/p": "/p 0 ",
	} {
		if got := whereTo(t, n, "http", "shop.test", target); got != want {
			t.Errorf("%s: got %q, want %q", target, got, want)
		}
	}

	wire := harness.DialWire(t, n.HTTP)
	for _, c := range [][2]string{{"/a.css", "origin, 200"}, {"/a.css", "origin, 200"}, {"/a.css", "origin, 200"}, {"/admin", "403"}} {
		if got := wire.Ask("GET " + c[0] + " HTTP/1.1\r\nHost: shop.test\r\n\r\n").Header.Get("X-Tag"); got != c[1] {
			t.Errorf("the tag of %s is %q", c[0], got)
		}
	}
	if fetched.Load() != 1 {
		t.Errorf("what a rule caches was fetched %d times", fetched.Load())
	}

	config := n.TLSConfig("shop.test", "h2")
	config.MaxVersion = tls.VersionTLS12
	client, port := harness.TLSClient(t, n.HTTPS, config), n.HTTPS[strings.LastIndexByte(n.HTTPS, ':')+1:]
	for form, want := range map[string]string{
		"a=1&role=r%6Fot": "no", "a=" + strings.Repeat("b", 299_998): "/ 300000 192.0.2.7 127.0.0.1 " + port + " 2 1.2",
	} {
		r, _ := http.NewRequest(http.MethodPost, "https://shop.test/", strings.NewReader(form))
		r.Header = http.Header{"Content-Type": {"application/x-www-form-urlencoded"}, "X-Forwarded-For": {"192.0.2.7"}, "Expect": {"100-continue"}}
		response, err := client.Do(r)
		if err != nil {
			t.Fatal(err)
		}
		body, err := io.ReadAll(response.Body)
		if response.Body.Close(); err != nil || string(body) != want {
			t.Errorf("a form in HTTP/2: got %q, %v; want %q", body, err, want)
		}
	}
}
