package translate_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"lintel/cache/fb"
	"lintel/cache/tenant"
	"lintel/cache/translate"
)

// shop uses every field.
func shop(t *testing.T) *tenant.Document {
	t.Helper()
	doc, err := tenant.ParseAs("shop", []byte(`
hosts: [Shop.example, "*.example"]
origins: ["https://app", "h2c://[::1]:9000"]
origin_groups:
  default: {probe: {}}
  api:
    origins: [{url: "https://eu", priority: 2, weight: 7, enabled: false, region: eu, host_header: h, protocol: http1, tls: {server_name: sni}}]
    probe: {path: /up, interval: 1s}
    latency_band: 0s
    affinity: true
    timeout: 2s
routes:
- {name: api, hosts: [shop.example], paths: [/a, /b/*], protocols: [https], origin_group: api, origin_path: /v2/, case_sensitive: true}
- {https_redirect: true}
`))
	if err != nil {
		t.Fatal(err)
	}
	// The translator does not look inside PEM.
	doc.TLS = &tenant.TLS{Certificate: "chain", Key: "key"}
	tls := doc.OriginGroups["api"].Origins[0].TLS
	tls.CA, tls.Certificate, tls.Key = "ca", "client", "secret"
	return doc
}

func pair(p *fb.KeyPair) string {
	if p == nil {
		return "-"
	}
	return fmt.Sprintf("%s+%s", p.Certificate(), p.Key())
}

func list(length int, item func(int) []byte) (all []string) {
	for i := range length {
		all = append(all, string(item(i)))
	}
	return all
}

// fields reads all that a worker can.
func fields(flat []byte) (all []string) {
	add := func(format string, args ...any) { all = append(all, fmt.Sprintf(format, args...)) }
	root := fb.GetRootAsTenant(slices.Clip(flat), 0)
	add("%s %d %s", root.Name(), root.Revision(), root.Digest())
	add("%s %s", list(root.HostsLength(), root.Hosts), pair(root.Tls(nil)))
	var (
		g fb.OriginGroup
		o fb.Origin
		r fb.Route
	)
	for i := range root.OriginGroupsLength() {
		root.OriginGroups(&g, i)
		add("group %s %d %t %v", g.Name(), g.LatencyBand(), g.Affinity(), time.Duration(g.Timeout()))
		if p := g.Probe(nil); p != nil {
			add("probe %s %v %v", p.Path(), time.Duration(p.Interval()), time.Duration(p.Timeout()))
		}
		for j := range g.OriginsLength() {
			g.Origins(&o, j)
			add("%t %s %d %d %d %t (%s) %v (%s) (%s) %s (%s)", o.Tls(), o.Host(), o.Port(), o.Priority(), o.Weight(), o.Enabled(),
				o.HostHeader(), o.Protocol(), o.ServerName(), o.Ca(), pair(o.Client(nil)), o.Region())
		}
	}
	for i := range root.RoutesLength() {
		root.Routes(&r, i)
		add("route %s %s %s %t %t %d (%s) %t %t", r.Name(), list(r.HostsLength(), r.Hosts), list(r.PathsLength(), r.Paths),
			r.Http(), r.Https(), r.OriginGroup(), r.OriginPath(), r.HttpsRedirect(), r.CaseSensitive())
	}
	return all
}

func TestEveryFieldIsTranslatedInOrder(t *testing.T) {
	doc := shop(t)
	flat := translate.Tenant(doc, 7)
	if err := translate.Verify(flat); err != nil {
		t.Fatal(err)
	}
	want := []string{
		"shop 7 " + tenant.Digest(doc.Canonical()),
		"[shop.example *.example] chain+key",
		"group api 0 true 2s", "probe /up 1s 1s",
		"true eu 443 2 7 false (h) HTTP1 (sni) (ca) client+secret (eu)",
		"group default -1 false 1m0s", "probe / 5s 5s",
		"true app 443 1 50 true () Auto () () - ()",
		"false ::1 9000 1 50 true () HTTP2 () () - ()",
		"route api [shop.example] [/a /b/*] false true 0 (/v2/) false true",
		"route routes[1] [] [/*] true true 1 () true false",
	}
	if got := fields(flat); !slices.Equal(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}

func TestVerifyRefusesABufferCutShort(t *testing.T) {
	flat := translate.Tenant(shop(t), 7)
	const padding = 4 // after the last string; never read
	for size := range len(flat) - padding {
		if translate.Verify(flat[:size]) == nil {
			t.Errorf("%d of %d bytes passed", size, len(flat))
		}
	}
}

func TestVerifyRefusesATenantThatCannotBeServed(t *testing.T) {
	for name, spoil := range map[string]func(*tenant.Document){
		"no hosts":   func(d *tenant.Document) { d.Hosts = nil },
		"empty host": func(d *tenant.Document) { d.Hosts[1] = "" },
		"no origins": func(d *tenant.Document) { d.Origins = nil },
		"no group":   func(d *tenant.Document) { d.Routes[0].OriginGroup = "gone" },
		"no key":     func(d *tenant.Document) { d.TLS.Key = "" },
		"no port":    func(d *tenant.Document) { d.Origins[1].URL.Port = 0 },
	} {
		doc := shop(t)
		spoil(doc)
		if translate.Verify(translate.Tenant(doc, 1)) == nil {
			t.Errorf("%s: passed", name)
		}
	}
}

func TestWhatVerifyPassesCanBeRead(t *testing.T) {
	flat := translate.Tenant(shop(t), 7)
	rapid.Check(t, func(t *rapid.T) {
		damaged := slices.Clone(flat)
		for range rapid.IntRange(1, 4).Draw(t, "damaged bytes") {
			damaged[rapid.IntRange(0, len(flat)-1).Draw(t, "offset")] = rapid.Byte().Draw(t, "value")
		}
		if translate.Verify(damaged) != nil {
			return
		}
		if got := fields(damaged); len(got) < 4 {
			t.Errorf("passed without a host and an origin: %q", got)
		}
	})
}
