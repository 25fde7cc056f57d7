package translate_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"lintel/cache/fb"
	"lintel/cache/tenant"
	"lintel/cache/tenant/tenanttest"
	"lintel/cache/translate"
)

// object is a document as the rule of merging sees it, with no knowledge of its fields.
type object = map[string]any

// some draws an object that has any of the fields.
func some(fields map[string]*rapid.Generator[any]) *rapid.Generator[any] {
	return rapid.Custom(func(t *rapid.T) any {
		drawn := object{}
		for _, key := range slices.Sorted(maps.Keys(fields)) {
			if rapid.Bool().Draw(t, "has "+key) {
				drawn[key] = fields[key].Draw(t, key)
			}
		}
		return drawn
	})
}

func oneOf(values ...any) *rapid.Generator[any] { return rapid.SampledFrom(values) }

func parts(pair tenanttest.Pair) *rapid.Generator[any] {
	origins := oneOf([]any{"http://a"}, []any{"https://b", object{"url": "h2c://c", "weight": 3, "region": "eu"}})
	group := some(map[string]*rapid.Generator[any]{
		"origins": origins, "affinity": oneOf(true, false), "latency_band": oneOf("0s", "5ms"), "timeout": oneOf("60s", "2s"),
		"probe": some(map[string]*rapid.Generator[any]{"path": oneOf("/", "/up"), "interval": oneOf("1s", "5s"), "timeout": oneOf("5s", "2s")}),
	})
	allowance := map[string]*rapid.Generator[any]{
		"requests_per_second": oneOf(1, 5000), "burst": oneOf(2, 9), "connections": oneOf(3, 70000), "requests_in_flight": oneOf(4, 8),
	}
	limits := maps.Clone(allowance)
	limits["per_client"] = some(allowance)
	return some(map[string]*rapid.Generator[any]{
		"limits": some(limits), "shard_size": oneOf(1, 1024),
		"origins":       origins,
		"origin_groups": some(map[string]*rapid.Generator[any]{"default": group, "api": group, "web": group}),
		"routes": oneOf([]any{object{}}, []any{object{"action": "a"}}, []any{object{"rule_sets": []any{"b", "a"}}}, []any{object{"origin_group": "web"}, object{"paths": []any{"/a/*"}, "origin_group": "api"}},
			[]any{object{"protocols": []any{"http"}, "https_redirect": true}, object{"protocols": []any{"https"}, "origin_group": "default"}}),
		"tls": oneOf(object{"certificate_ref": "one"}, object{"certificate_ref": "two"}, object{"certificate": pair.Certificate, "key": pair.Key},
			object{"acme": true}, object{"acme": false}, object{"certificate_ref": "two", "acme": true},
			object{"client_auth": object{"ca": pair.Certificate}}, object{"certificate_ref": "one", "client_auth": object{"ca": pair.Certificate, "mode": "optional"}}),
		"fault": oneOf(object{"kind": "crash", "when": "taste"}, object{"kind": "hang", "when": "load", "after": "1s"},
			object{"kind": "cpu", "when": "apply", "after": "0s"}),
		"actions":   some(map[string]*rapid.Generator[any]{"a": drawnActions(), "b": drawnActions()}),
		"rule_sets": some(map[string]*rapid.Generator[any]{"a": ruleSets(), "b": ruleSets()}),
		"waf": some(map[string]*rapid.Generator[any]{
			"mode": oneOf("prevention", "detection"), "managed": oneOf(true, false), "block_page": oneOf(object{"status": 451, "body": "a"}, object{"status": 403, "body": "b"}),
			"rules": oneOf([]any{object{"name": "a", "action": "log"}}, []any{object{"name": "b", "action": "rate_limit", "rate_limit": object{"requests": 2}}}),
		}),
		"labels": some(map[string]*rapid.Generator[any]{"a": oneOf("", "1"), "b": oneOf("2")}),
	})
}

func overlay(own, under object) object {
	all := maps.Clone(under)
	for key, value := range own {
		above, isObject := value.(object)
		if below, both := under[key].(object); isObject && both && key == "tls" {
			value = overlayTLS(above, below)
		} else if isObject && both {
			value = overlay(above, below)
		}
		all[key] = value
	}
	return all
}

// overlayTLS takes the certificate from one or the other, and client_auth and acme likewise.
func overlayTLS(own, under object) object {
	all := maps.Clone(under)
	if own["certificate"] != nil || own["certificate_ref"] != nil {
		all = object{"client_auth": under["client_auth"], "acme": under["acme"]}
	}
	maps.Copy(all, own)
	return all
}

// longhand moves origins into the default group.
func longhand(doc object) object {
	if doc["origins"] != nil {
		doc = overlay(object{"origin_groups": object{"default": object{"origins": doc["origins"]}}}, doc)
		delete(doc, "origins")
	}
	return doc
}

func parse(name string, doc object, shared tenant.Lookup) (*tenant.Document, error) {
	raw, err := json.Marshal(doc)
	if err != nil {
		return nil, err
	}
	return tenant.ParseWith(tenant.Options{Name: name, Shared: shared}, raw)
}

// reading is all that a worker can read, but for the digest.
func reading(flat []byte) []string {
	root := fb.GetRootAsTenant(flat, 0)
	all := fields(flat)
	all[0] = fmt.Sprintf("%s %d", root.Name(), root.Revision())
	all = append(all, fmt.Sprint(root.ShardSize(), root.Acme()), readWAF(root.Waf(nil)))
	all = append(all, rulesOf(root)...)
	for i, l := range []*fb.Limits{root.Limits(nil), root.ClientLimits(nil)} {
		if l != nil {
			all = append(all, fmt.Sprint(i, l.RequestsPerSecond(), l.Burst(), l.Connections(), l.RequestsInFlight()))
		}
	}
	if c := root.ClientAuth(nil); c != nil {
		all = append(all, fmt.Sprint(string(c.Ca()), c.Optional()))
	}
	if f := root.Fault(nil); f != nil {
		all = append(all, fmt.Sprint(f.Kind(), f.When(), f.After()))
	}
	return all
}

func checkAlone(t *rapid.T, part []byte) {
	if tried, err := translate.Alone(part); err != nil || translate.Verify(tried) != nil {
		t.Fatalf("a part cannot be tried alone: %v, %v", err, translate.Verify(tried))
	}
}

func TestALinkedTenantReadsAsItsMergedDocument(t *testing.T) {
	newPair := func() tenanttest.Pair { return tenanttest.NewPair(t, time.Now(), "shop.example") }
	pairs, shelf := map[string]object{}, map[string]*tenant.Document{}
	for _, name := range []string{"certificates/one", "certificates/two"} {
		pair := newPair()
		pairs[name] = object{"certificate": pair.Certificate, "key": pair.Key}
		var err error
		if shelf[name], err = parse(name, pairs[name], nil); err != nil {
			t.Fatal(err)
		}
	}
	owns, profiles := parts(newPair()), parts(newPair())
	alone := func(name string, fixed object) func(any) bool {
		return func(doc any) bool { _, err := parse(name, overlay(fixed, doc.(object)), nil); return err == nil }
	}
	named := object{"hosts": []any{"shop.example"}, "profile": "saas"}

	rapid.Check(t, func(t *rapid.T) {
		for range 10 {
			own := overlay(named, owns.Filter(alone("shop", named)).Draw(t, "tenant").(object))
			under := profiles.Filter(alone("profiles/saas", nil)).Draw(t, "profile").(object)
			shelf["profiles/saas"], _ = parse("profiles/saas", under, nil)
			doc, _ := parse("shop", own, nil)
			flat, profile := translate.Tenant(doc, 7), translate.Tenant(shelf["profiles/saas"], 3)

			merged := overlay(longhand(own), longhand(under))
			delete(merged, "profile")
			var certificate []byte
			if tls, _ := merged["tls"].(object); tls["certificate_ref"] != nil {
				merged["tls"] = overlayTLS(pairs[fmt.Sprint("certificates/", tls["certificate_ref"])], tls)
			}
			if name := translate.CertificateOf(fb.GetRootAsTenant(flat, 0), fb.GetRootAsTenant(profile, 0)); name != "" {
				certificate = translate.Tenant(shelf[name], 2)
			}
			linked, err := translate.Link(flat, profile, certificate)
			if err != nil {
				t.Fatal(err)
			}
			checkAlone(t, flat)
			checkAlone(t, profile)

			want, wantErr := parse("shop", withImpliedRoute(merged), nil)
			judged, err := parse("shop", own, func(name string) *tenant.Document { return shelf[name] })
			if (err == nil) != (wantErr == nil) {
				t.Fatalf("judged with its profile: %v; merged by hand: %v", err, wantErr)
			}
			if err != nil {
				continue
			}
			if got, want := reading(linked), reading(translate.Tenant(want, 7)); !slices.Equal(got, want) {
				t.Fatalf("linked %q\nmerged %q", got, want)
			}
			effective, _ := translate.Link(translate.Tenant(judged.Effective(), 7), nil, certificate)
			if got := reading(effective); !slices.Equal(got, reading(linked)) || !maps.Equal(judged.Effective().Labels, want.Labels) {
				t.Fatalf("effective %q\nlinked    %q", got, reading(linked))
			}
		}
	})
}

func TestLinkNeverPanicsOnADamagedPart(t *testing.T) {
	flat := translate.Tenant(shop(t), 7)
	for size := 1; size < len(flat)/2; size++ {
		if linked, err := translate.Link(flat[:size], flat, nil); err == nil && translate.Verify(linked) == nil {
			t.Errorf("%d of %d bytes passed", size, len(flat))
		}
	}
}

func BenchmarkLink(b *testing.B) {
	own, _ := parse("shop", object{"hosts": []any{"shop.example"}, "profile": "saas"}, nil)
	profile, _ := tenant.ParseAs("profiles/saas", []byte(`{origins: ["http://a"], origin_groups: {api: {origins: ["http://b"], probe: {}}}, routes: [{}, {paths: [/a], origin_group: api}]}`))
	pair := tenanttest.NewPair(b, time.Now(), "shop.example")
	certificate, _ := tenant.ParseAs("certificates/one", []byte(pair.Certificate+pair.Key))
	first, second, third := translate.Tenant(own, 1), translate.Tenant(profile, 1), translate.Tenant(certificate, 1)
	for b.Loop() {
		if _, err := translate.Link(first, second, third); err != nil {
			b.Fatal(err)
		}
	}
}
