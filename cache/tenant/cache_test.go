package tenant

import (
	"strings"
	"testing"
)

func TestBadCacheSectionIsRefusedWithItsPath(t *testing.T) {
	for section, want := range map[string]string{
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
