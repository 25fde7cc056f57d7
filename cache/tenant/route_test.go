package tenant

import (
	"fmt"
	"strings"
	"testing"
)

const fullYAML = `hosts: [shop.example, "*.shop.example"]
origins: [H2C://app:80/]
origin_groups:
  default: {timeout: 1 M}
  api:
    origins:
      - {url: "https://eu.example", priority: 2, weight: 70.0, enabled: false, host_header: "API.example:443", protocol: HTTP1}
      - {url: "https://us.example", tls: {server_name: US.example.}}
    probe: {path: "/sant\u00e9?full=1", interval: 0.1s}
    latency_band: 0
    affinity: true
routes:
  - name: api
    hosts: [Shop.Example, eu.shop.example, shop.example]
    paths: [/%61pi/*, /api/*, "/caf\u00e9", /a%2fb]
    protocols: [HTTPS, http]
    origin_group: api
    origin_path: /v2/
    https_redirect: true
    case_sensitive: true
  - {}
`

func TestAFullDocumentHasOneSpelling(t *testing.T) {
	const want = `{"hosts":["shop.example","*.shop.example"],"origins":["h2c://app"],"origin_groups":{"api":{"origins":[` +
		`{"url":"https://eu.example","priority":2,"weight":70,"enabled":false,"host_header":"api.example:443","protocol":"http1"},` +
		`{"url":"https://us.example","tls":{"server_name":"us.example"}}],"probe":{"path":"/sant%C3%A9?full=1","interval":"100ms"},` +
		`"latency_band":"0s","affinity":true},"default":{"timeout":"60s"}},"routes":[{"name":"api","hosts":["shop.example","eu.shop.example"],` +
		`"paths":["/api/*","/caf%C3%A9","/a%2Fb"],"protocols":["http","https"],"origin_group":"api","origin_path":"/v2/",` +
		`"https_redirect":true,"case_sensitive":true},{}]}`
	if got := string(mustParse(t, fullYAML).Canonical()); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	checkParse(t, []byte(fullYAML))
}

func withRoutes(routes ...string) string {
	return "hosts: [a.test, b.test, '*.w.test']\norigins: [http://a]\nroutes:\n- " + strings.Join(routes, "\n- ") + "\n"
}

func withGroup(group string) string {
	return "hosts: [a.test]\norigin_groups:\n  api: " + group + "\n"
}

func flowItems(format string, count int) string {
	items := make([]string, count)
	for i := range items {
		items[i] = fmt.Sprintf(format, i)
	}
	return strings.Join(items, ", ")
}

func TestBadRoutesAreRefusedWithTheirCure(t *testing.T) {
	for route, want := range map[string][2]string{
		`{origin_group: dfault2}`:                      {"origin_group", `did you mean "default"?`},
		`{origin_group: images}`:                       {"origin_group", "the groups are default"},
		`{hosts: [c.test]}`:                            {"hosts[0]", "add it to the tenant's hosts"},
		`{hosts: [x.y.w.test]}`:                        {"hosts[0]", "not one of the tenant's"},
		`{hosts: [w.test]}`:                            {"hosts[0]", "not one of the tenant's"},
		`{hosts: ["*.test"]}`:                          {"hosts[0]", "not one of the tenant's"},
		`{hosts: ["*.x.w.test"]}`:                      {"hosts[0]", "not one of the tenant's"},
		`{hosts: []}`:                                  {"hosts", "at least one"},
		`{paths: [api/*]}`:                             {"paths[0]", `write "/api/*"`},
		`{paths: [/api*]}`:                             {"paths[0]", `write "/api/*"`},
		`{paths: [/*.css]}`:                            {"paths[0]", "before its end"},
		`{paths: ["/a?b=1"]}`:                          {"paths[0]", `write "/a"`},
		`{paths: ["/a b"]}`:                            {"paths[0]", "%20"},
		`{paths: [/100%]}`:                             {"paths[0]", "%25"},
		`{paths: [/a/%2E./b]}`:                         {"paths[0]", "has the segment"},
		`{paths: ["http://a.test/"]}`:                  {"paths[0]", "not a URL"},
		`{paths: [/` + strings.Repeat("a", 512) + `]}`: {"paths[0]", "the limit is 512"},
		`{origin_path: "/a\r\nX: y"}`:                  {"origin_path", "cannot carry"},
		`{origin_path: /v2/../}`:                       {"origin_path", "has the segment"},
		`{origin_path: /v2/*}`:                         {"origin_path", `write "/v2/"`},
		`{protocols: [ftp], https_redirect: true}`:     {"protocols[0]", "http, https"},
		`{protocols: [https], https_redirect: true}`:   {"https_redirect", `add "http"`},
		`{name: "a\nb"}`:                               {"name", "not a name"},
		`{compress: gzip}`:                             {"compress", "true or false"},
		`{path: /a}`:                                   {"path", `did you mean "paths"?`},
	} {
		t.Run(route, func(t *testing.T) {
			_, err := Parse([]byte(withRoutes(route, "{paths: [/other]}")))
			checkFaults(t, err, FieldError{"routes[0]." + want[0], 4, want[1]})
		})
	}
}

func TestTwoRoutesCannotClaimOneRequest(t *testing.T) {
	for _, c := range []struct{ first, second, fault string }{
		{`{name: site}`, `{}`, `"/*" over http on every host is also claimed by the route "site" on line 4`},
		{`{}`, `{hosts: [b.test]}`, "on b.test"},
		{`{hosts: ["*.w.test"]}`, `{protocols: [https]}`, "over https on *.w.test"},
		{`{hosts: [x.w.test, a.test]}`, `{hosts: [x.w.test]}`, "on x.w.test"},
		{`{paths: [/a]}`, `{paths: [/%61]}`, "also claimed"},
		{`{paths: [/a]}`, `{paths: [/A], case_sensitive: true}`, "case_sensitive on both"},
		{`{paths: [/a], case_sensitive: true}`, `{paths: [/A], case_sensitive: true}`, ""},
		{`{paths: [/a, /A]}`, `{paths: [/a/, /a/*]}`, ""},
		{`{protocols: [http]}`, `{protocols: [https]}`, ""},
		{`{hosts: [a.test]}`, `{hosts: [b.test]}`, ""},
		{`{}`, `{hosts: [x.w.test]}`, ""},
	} {
		t.Run(c.first+c.second, func(t *testing.T) {
			if text := withRoutes(c.first, c.second); c.fault == "" {
				mustParse(t, text)
			} else {
				_, err := Parse([]byte(text))
				checkFaults(t, err, FieldError{"routes[1].paths[0]", 5, c.fault})
			}
		})
	}
}

func TestBadGroupsAreRefusedWithTheirCure(t *testing.T) {
	const origins = "origins: [http://a], "
	for group, want := range map[string][2]string{
		`affinity: true`:                                           {"origins", "is required"},
		`origins: []`:                                              {"origins", "at least one"},
		origins + `timeout: 30`:                                    {"timeout", `write "30s"`},
		origins + `timeout: 1 5s`:                                  {"timeout", "not a duration"},
		origins + `timeout: 0s`:                                    {"timeout", "from 1ms to 24h"},
		origins + `latency_band: -1ms`:                             {"latency_band", "from 0s to 60s"},
		origins + `probe: {interval: 99ms}`:                        {"probe.interval", "from 100ms"},
		origins + `probe: {path: "/ HTTP/1.1"}`:                    {"probe.path", "%20"},
		`origins: [{url: "http://a", priority: 0}]`:                {"origins[0].priority", "from 1 to 1000"},
		`origins: [{url: "http://a", weight: "70"}]`:               {"origins[0].weight", "remove its quotes"},
		`origins: [{url: "http://a", weight: 1001}]`:               {"origins[0].weight", "from 1 to 1000"},
		`origins: [{url: "http://a", host_header: "a\r\nb"}]`:      {"origins[0].host_header", "not a host"},
		`origins: [{url: "http://a", host_header: "http://a"}]`:    {"origins[0].host_header", "rest of the URL"},
		`origins: [{url: "http://a", region: "eu west"}]`:          {"origins[0].region", "region"},
		`origins: [{url: "http://a", protocol: h3}]`:               {"origins[0].protocol", "auto, http1, http2"},
		`origins: [{url: "h2c://a", protocol: http1}]`:             {"origins[0].protocol", "means http2"},
		`origins: [{url: "http://a", tls: {server_name: a}}]`:      {"origins[0].tls", "https://"},
		`origins: [{url: "https://a", tls: {server_name: "a b"}}]`: {"origins[0].tls.server_name", "not a name"},
		`origins: [{url: "https://a", tls: {ca: ca.pem}}]`:         {"origins[0].tls.ca", "file name"},
	} {
		t.Run(group, func(t *testing.T) {
			_, err := Parse([]byte(withGroup("{" + group + "}")))
			checkFaults(t, err, FieldError{"origin_groups.api." + want[0], 3, want[1]})
		})
	}
}

func TestRoutesAndGroupsAreCheckedTogether(t *testing.T) {
	const group = "{origins: [http://a]}"
	two := withGroup(group) + "  web: " + group + "\n"
	for name, c := range map[string]refusedDocument{
		"origins twice":   {"origins: [http://a]\nhosts: [a]\norigin_groups: {default: " + group + "}", FieldError{"origins", 1, "line 3; keep one"}},
		"no default":      {two, FieldError{"routes", 1, `none is named "default"`}},
		"no group named":  {two + "routes: [{}]", FieldError{"routes[0].origin_group", 5, "the groups are api, web"}},
		"one name twice":  {withRoutes("{name: a}", "{name: a, paths: [/a]}"), FieldError{"routes[1].name", 5, "line 4"}},
		"misspelt groups": {"hosts: [a]\norigin_group: {}\nroutes: [{origin_group: api}]", FieldError{"origin_group", 2, `"origin_groups"`}},
		"many groups":     {"hosts: [a]\norigin_groups: {" + flowItems("g%d: "+group, maxGroups+1) + "}", FieldError{"origin_groups", 2, "the limit is 100"}},
		"many routes":     {"hosts: [a]\norigins: [http://a]\nroutes: [" + flowItems("{paths: [/%d]}", maxRoutes+1) + "]", FieldError{"routes", 3, "the limit is 2000"}},
		"many pairs":      {withRoutes("{hosts: [" + flowItems("h%d.w.test", 150) + "], paths: [" + flowItems("/%d", 150) + "]}"), FieldError{"routes", 3, "22500 pairs"}},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := Parse([]byte(c.text))
			checkFaults(t, err, c.want)
		})
	}
	mustParse(t, two+"routes: [{protocols: [http], https_redirect: true}, {protocols: [https], origin_group: web}]")
}
