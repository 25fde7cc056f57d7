package tenant

import (
	"strings"
	"testing"
)

func TestBadCacheSectionIsRefusedWithItsPath(t *testing.T) {
	for section, want := range map[string]string{
		`1h`:                                  "must be true, false or an object, not a string; its fields are enabled, default_ttl",
		`{ttl: -1s}`:                          "routes[0].cache.ttl",
		`{max_ttl: 9000h}`:                    "routes[0].cache.max_ttl",
		`{query: some}`:                       "routes[0].cache.query",
		`{query: include}`:                    "routes[0].cache.query_args",
		`{query_args: [a]}`:                   "routes[0].cache.query_args",
		`{query: exclude, query_args: [a=b]}`: "routes[0].cache.query_args[0]",
	} {
		_, err := ParseAs("shop", []byte("hosts: [shop.test]\norigins: [http://10.0.0.1]\nroutes: [{cache: "+section+"}]"))
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want a fault at %s", section, err, want)
		}
	}
}

func TestABooleanIsShortForACacheSection(t *testing.T) {
	canonical := func(route, action string) string {
		doc, err := ParseAs("shop", []byte("hosts: [shop.test]\norigins: [http://10.0.0.1]\nroutes: [{rule_sets: [s], cache: "+route+"}]\n"+
			"rule_sets: {s: [{then: [{cache: "+action+"}]}]}"))
		if err != nil {
			t.Fatal(err)
		}
		return string(doc.Canonical())
	}
	if short, long := canonical("true", "false"), canonical("{enabled: true}", "{enabled: false}"); short != long {
		t.Errorf("got %s, want %s", short, long)
	}
}
