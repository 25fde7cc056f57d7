package admin

import (
	"slices"
	"testing"
	"time"
)

func TestATokenThatWouldGrantMoreThanWasMeantIsRefused(t *testing.T) {
	for fields, path := range map[string]string{
		`"name": "A B"`:                           "name",
		`"role": "root"`:                          "role",
		`"role": "admin", "tenants": ["a"]`:       "role",
		`"tenant": ["a"]`:                         "tenant",
		`"tenants": []`:                           "tenants",
		`"tenants": null`:                         "tenants",
		`"tenants": "a"`:                          "tenants",
		`"tenants": [""]`:                         "tenants",
		`"tenants": ["*-a"]`:                      "tenants",
		`"tenants": ["profiles/*"]`:               "tenants",
		`"hosts": ["a.test"]`:                     "tenants",
		`"tenants": ["a"], "hosts": ["*"]`:        "hosts",
		`"tenants": ["a"], "hosts": ["*a.test"]`:  "hosts",
		`"tenants": ["a"], "origins": ["10/8 x"]`: "origins",
		`"expires_in": "0s"`:                      "expires_in",
		`"expires_in": 60`:                        "expires_in",
		`"expires": "2001-01-01T00:00:00Z"`:       "expires",
	} {
		_, faults := parseToken([]byte(`{"name": "ci", "role": "write", `+fields+`}`), time.Now())
		if len(faults) != 1 || faults[0].Path != path {
			t.Errorf("%s: got %v, want a fault in %s", fields, faults, path)
		}
	}
}

func TestAScopeIsSpelledAsTenantsAreAndKeptToPublicOrigins(t *testing.T) {
	token, faults := parseToken([]byte(`{"name": "ci", "role": "read", "tenants": ["a*"], "hosts": ["*.Bücher.Test."]}`), time.Now())
	if faults != nil || !slices.Equal(token.Scope.Hosts, []string{"*.xn--bcher-kva.test"}) || !slices.Equal(token.Scope.Origins, []string{"public"}) {
		t.Errorf("got %+v, %v", token.Scope, faults)
	}
}
