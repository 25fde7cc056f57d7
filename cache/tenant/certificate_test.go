package tenant_test

import (
	"bytes"
	"fmt"
	"strings"
	"testing"
	"time"

	"lintel/cache/tenant"
	"lintel/cache/tenant/tenanttest"
)

func TestACertificateIsReadHoweverItWasSaved(t *testing.T) {
	const name = "certificates/wild"
	pair := tenanttest.NewPair(t, time.Now(), "*.saas.test")
	want, err := tenant.ParseAs(name, []byte(pair.JSON()))
	if err != nil {
		t.Fatal(err)
	}
	block := func(pem string) string { return "|\n  " + strings.ReplaceAll(pem, "\n", "\n  ") }
	yaml := fmt.Sprintf("certificate: %s\nkey: %s", block(pair.Certificate), block(pair.Key))
	for form, body := range map[string]string{
		"YAML":            "name: wild\n" + yaml,
		"key first":       pair.Key + pair.Certificate,
		"from Windows":    "\ufeff" + strings.ReplaceAll(pair.Certificate+pair.Key, "\n", "\r\n"),
		"through curl -d": strings.ReplaceAll(pair.Certificate+pair.Key, "\n", ""),
		"openssl's text":  "Certificate:\n    Data:\n        keyid:AB:CD\n" + pair.Certificate + "Key Attributes: <No Attributes>\n" + pair.Key,
		"masked":          string(want.View(want.Canonical())),
	} {
		got, err := tenant.ParseWith(tenant.Options{Name: name, Previous: want.Canonical()}, []byte(body))
		if err != nil || !bytes.Equal(got.Canonical(), want.Canonical()) {
			t.Errorf("%s: read differently (%v)", form, err)
		}
	}
	for cause, body := range map[string]string{
		"has no private key":  pair.Certificate,
		"has no certificate":  pair.Key,
		"does not match":      pair.Certificate + tenanttest.NewPair(t, time.Now(), "other.test").Key,
		"removes line breaks": strings.ReplaceAll(yaml, "\n", ""),
		"is the file name":    "@wild.pem",
	} {
		if _, err := tenant.ParseAs(name, []byte(body)); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v; want %q", err, cause)
		}
	}
}
