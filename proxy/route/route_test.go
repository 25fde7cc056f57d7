package route_test

import (
	"fmt"
	"strings"
	"testing"

	"lintel/cache/fb"
	"lintel/cache/tenant"
	"lintel/cache/translate"
	"lintel/proxy/route"
)

const shop = `hosts: [a.test, b.w.test, "*.w.test"]
origins: [http://app]
routes:
- {name: site, hosts: [a.test, "*.w.test"]}
- {name: api, paths: [/api/*], origin_path: /v2/}
- {name: users, hosts: [a.test], paths: [/api/users/*], origin_path: /u}
- {name: login, paths: [/api/login, /café], origin_path: /signin}
- {name: upper, paths: [/Docs/*, /a%2Fb], case_sensitive: true}
- {name: secure, hosts: [s.w.test], paths: [/only], protocols: [https]}
`

func compile(doc *tenant.Document) *route.Table {
	flat := translate.Tenant(doc, 1)
	table, err := route.Compile(fb.GetRootAsTenant(flat, 0))
	if err != nil {
		panic(err)
	}
	clear(flat) // a table outlives its mapping
	return table
}

func parse(t testing.TB, text string) *tenant.Document {
	t.Helper()
	doc, err := tenant.Parse([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return doc
}

// follow returns a request's route and what its origin sees, or the status that refuses it.
func follow(table *route.Table, tls bool, host, target string) string {
	resolved, ok := route.Resolve(nil, []byte(target))
	if !ok {
		return "400"
	}
	m, ok := table.Match(tls, []byte(host), resolved)
	if !ok {
		return "404"
	}
	return m.Route.Name + " " + string(m.OriginTarget(nil, resolved))
}

func TestRequestsTakeTheirRoutes(t *testing.T) {
	table, long := compile(parse(t, shop)), strings.Repeat("é/", 2000)
	for request, want := range map[string]string{
		"http a.test /":                     "site /",
		"http a.test *":                     "site *",
		"http a.test /api":                  "site /api",
		"http a.test /api/":                 "api /v2/",
		"http a.test /API/X?b=1;a=2&a=%20+": "api /v2/X?b=1;a=2&a=%20+",
		"http a.test /%61p%49/%61/%2f/?":    "api /v2/%61/%2f/?",
		"http a.test /api%2Fx":              "site /api%2Fx",
		"http a.test /api/" + long:          "api /v2/" + long,
		"http a.test /api/users/-admin":     "users /u/-admin",
		"http a.test /api/login?to=/../a":   "login /signin?to=/../a",
		"http a.test /api/login/":           "api /v2/login/",
		"http a.test /caf%c3%a9":            "login /signin",
		"http a.test /café":                 "login /signin",
		"http a.test /D%6fcs/x":             "upper /D%6fcs/x",
		"http a.test /docs/x":               "site /docs/x",
		"http a.test /a%2fb":                "upper /a%2fb",
		"http a.test /a%%32Fb":              "site /a%%32Fb",
		"http a.test /api/%2e%2E/secret":    "site /secret",
		"http a.test /../x/.%2e/api/./y/.":  "api /v2/y/",
		"http a.test /api//../..%2Fx/.../":  "api /v2/..%2Fx/.../",
		`http a.test /api/..\x`:             "400",
		`http a.test /api/x\..`:             "400",
		"http a.test /api/..#":              "400",
		"http a.test api":                   "400",
		"http x.w.test /api/users/1":        "api /v2/users/1",
		"http x.w.test /":                   "site /",
		"http b.w.test /api/1":              "api /v2/1",
		"http b.w.test /":                   "404",
		"https s.w.test /only":              "secure /only",
		"https s.w.test /api/1":             "404",
		"http s.w.test /only":               "site /only",
	} {
		parts := strings.Fields(request)
		if got := follow(table, parts[0] == "https", parts[1], parts[2]); got != want {
			t.Errorf("%.80s: got %.80q, want %.80q", request, got, want)
		}
	}
}

func withRoutes(count int) string {
	text := "hosts: [a.test]\norigins: [http://app]\nroutes:\n- {}\n"
	for i := range count - 1 {
		text += fmt.Sprintf("- {paths: [/api/%d/*], origin_path: /v2/}\n", i)
	}
	return text
}

func TestRoutingAllocatesNothing(t *testing.T) {
	host, target := []byte("a.test"), []byte("/x/../API/7/"+strings.Repeat("%20", 400))
	first, second := make([]byte, 0, 2048), make([]byte, 0, 2048)
	for _, count := range []int{1, 1000} {
		table := compile(parse(t, withRoutes(count)))
		allocations := testing.AllocsPerRun(10, func() {
			resolved, _ := route.Resolve(first, target)
			m, _ := table.Match(false, host, resolved)
			m.OriginTarget(second, resolved)
		})
		if samples := len(table.Samples()); allocations != 0 || samples != min(count, 8) {
			t.Errorf("%d routes: %v allocations, %d samples", count, allocations, samples)
		}
	}
}

func BenchmarkRouting(b *testing.B) {
	host, target := []byte("a.test"), []byte("/api/7/products/1234.json?page=2")
	for _, count := range []int{1, 10, 1000} {
		table := compile(parse(b, withRoutes(count)))
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			for b.Loop() {
				resolved, _ := route.Resolve(nil, target)
				table.Match(false, host, resolved)
			}
		})
	}
}
