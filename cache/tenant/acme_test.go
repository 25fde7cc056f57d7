package tenant

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"lintel/cache/tenant/tenanttest"
)

func TestAnImportedCertificateMayLeaveHostsToACME(t *testing.T) {
	pair := tenanttest.NewPair(t, time.Now(), "a.test")
	own := fmt.Sprintf("certificate: %q, key: %q", pair.Certificate, pair.Key)
	for _, c := range []struct {
		tenant, profile string
		good            bool
	}{
		{own, "", false},
		{own + ", acme: true", "", true},
		{own + ", acme: false", "", false},
		{"certificate_ref: one, acme: true", "", true},
		{own, "acme: true", true},
		{own, "acme: false", false},
		{own + ", acme: false", "acme: true", false},
		{"certificate_ref: one", "acme: true", true},
		{"acme: true", own, true},
		{"acme: false", own + ", acme: true", false},
		{"acme: false", "certificate_ref: one, acme: true", false},
	} {
		shelf := map[string]*Document{"certificates/one": must(ParseAs("certificates/one", []byte(pair.JSON())))}
		text := "hosts: [a.test, b.test]\norigins: [http://a]\ntls: {" + c.tenant + "}\n"
		if c.profile != "" {
			shelf["profiles/saas"] = must(ParseAs("profiles/saas", []byte("tls: {"+c.profile+"}")))
			text += "profile: saas\n"
		}
		_, err := ParseWith(Options{Name: "shop", Shared: func(name string) *Document { return shelf[name] }}, []byte(text))
		if c.good != (err == nil) || err != nil && !strings.Contains(err.Error(), `does not cover "b.test"`) {
			t.Errorf("%s over %s: got %v", strings.Replace(c.tenant, own, "own", 1), strings.Replace(c.profile, own, "own", 1), err)
		}
	}
}

func TestCheckIssuable(t *testing.T) {
	for host, cause := range map[string]string{
		"shop.localhost": "", "xn--bcher-kva.example": "", "*.a.test": "dns-01", "192.0.2.1": "IP address", "[::1]": "IP address",
		"a_b.test": "letters", strings.Repeat("a.", 124) + "b": "248",
	} {
		if err := CheckIssuable(host); (err == nil) != (cause == "") || err != nil && !strings.Contains(err.Error(), cause) {
			t.Errorf("%s: got %v, want %q", host, err, cause)
		}
	}
}
