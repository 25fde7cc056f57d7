package tenant

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"lintel/cache/tenant/tenanttest"
)

const beforeTLS = "hosts: [a.test]\norigins: [http://a]\n"

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func withTLS(certificate, key string) string {
	return fmt.Sprintf("%stls:\n  certificate: %q\n  key: %q\n", beforeTLS, certificate, key)
}

func indented(text string) string { return "    " + strings.ReplaceAll(text, "\n", "\n    ") + "\n" }

func TestPEMIsReadAsPeoplePasteIt(t *testing.T) {
	ecKey, rsaKey := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)), must(rsa.GenerateKey(rand.Reader, 2048))
	issuer := tenanttest.NewPair(t, time.Now()).Certificate
	for traditional, pair := range map[string]tenanttest.Pair{
		tenanttest.PEM("RSA PRIVATE KEY", x509.MarshalPKCS1PrivateKey(rsaKey)):                                               tenanttest.PairFor(t, rsaKey, time.Now(), "a.test"),
		tenanttest.PEM("EC PARAMETERS", []byte{6}) + tenanttest.PEM("EC PRIVATE KEY", must(x509.MarshalECPrivateKey(ecKey))): tenanttest.PairFor(t, ecKey, time.Now(), "a.test"),
	} {
		chain, key := pair.Certificate+issuer, pair.Key
		replaced := func(with string) string {
			return withTLS(strings.ReplaceAll(chain, "\n", with), strings.ReplaceAll(key, "\n", with))
		}
		styled := func(open, end string) string {
			return beforeTLS + "tls:\n  certificate: " + open + indented(chain+end) + "  key: " + open + indented(key+end)
		}
		for name, text := range map[string]string{
			"traditional key":  withTLS(chain, traditional),
			"CRLF":             replaced("\r\n"),
			"indented":         replaced("\n\t  "),
			"literal escapes":  replaced(`\r\n`),
			"one line":         replaced(""),
			"text around":      withTLS("subject=CN = a.test\n"+chain+"done", "Bag Attributes\n  x: 1\n"+key),
			"leaf last":        withTLS(issuer+pair.Certificate, key),
			"one file in both": withTLS(key+chain, key+chain),
			"literal block":    styled("|\n", ""),
			"folded block":     styled(">\n", ""),
			"quoted lines":     styled(`"`, `"`),
			"bare lines":       styled("\n", ""),
			"JSON, raw lines":  `{"hosts": ["a.test"], "origins": ["http://a"], "tls": {"certificate": "` + chain + `", "key": "` + key + `"}}`,
		} {
			t.Run(name, func(t *testing.T) {
				if got := mustParse(t, text).TLS; got.Certificate != chain || string(got.Key) != key {
					t.Errorf("got %+v", got)
				}
			})
		}
	}
}

func TestABadKeyPairIsRefusedWithItsCure(t *testing.T) {
	now := time.Now()
	good := tenanttest.NewPair(t, now, "a.test")
	paired := func(p tenanttest.Pair) string { return withTLS(p.Certificate, p.Key) }
	certificate := func(message string) FieldError { return FieldError{"tls.certificate", 4, message} }
	key := func(message string) FieldError { return FieldError{"tls.key", 5, message} }
	for name, c := range map[string]struct {
		text string
		want Errors
	}{
		"swapped":       {withTLS(good.Key, good.Certificate), Errors{certificate("swapped"), key("swapped")}},
		"file names":    {withTLS("cert.pem", "/etc/ssl/key"), Errors{certificate("file name"), key("file name")}},
		"another key":   {withTLS(good.Certificate, tenanttest.NewPair(t, now).Key), Errors{key("does not match")}},
		"no key":        {withTLS(good.Certificate+good.Key, ""), Errors{key("both fields")}},
		"encrypted":     {withTLS(good.Certificate, tenanttest.PEM("ENCRYPTED PRIVATE KEY", []byte{1})), Errors{key("openssl pkey")}},
		"old encrypted": {withTLS(good.Certificate, strings.Replace(good.Key, "\n", "\nProc-Type: 4,ENCRYPTED\n", 1)), Errors{key("is encrypted")}},
		"base64 again":  {withTLS(good.Certificate, base64.StdEncoding.EncodeToString([]byte(good.Key))), Errors{key("base64 -d")}},
		"cut short":     {withTLS(good.Certificate+good.Certificate[:99], good.Key), Errors{certificate("END line")}},
		"a line lost":   {withTLS(good.Certificate, good.Key[:28]+good.Key[93:]), Errors{key("damaged")}},
		"weak key":      {paired(tenanttest.PairFor(t, must(rsa.GenerateKey(rand.Reader, 1024)), now, "a.test")), Errors{key("RSA of 2048")}},
		"another host":  {paired(tenanttest.NewPair(t, now, "*.a.test")), Errors{certificate(`does not cover "a.test": it is for "*.a.test"`)}},
		"no names":      {paired(tenanttest.NewPair(t, now)), Errors{certificate("subjectAltName")}},
		"expired":       {paired(tenanttest.NewPair(t, now.Add(-2*time.Hour), "a.test")), Errors{certificate("renew")}},
		"too early":     {paired(tenanttest.NewPair(t, now.Add(2*time.Hour), "a.test")), Errors{certificate("not valid until")}},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := ParseWith(Options{Name: "shop", Now: now}, []byte(c.text))
			checkFaults(t, err, c.want...)
		})
	}
}

func TestACertificateMustCoverEveryHost(t *testing.T) {
	pair := tenanttest.NewPair(t, time.Now(), "A.test", "*.w.test", "x.v.test", "::1")
	document := func(hosts string) []byte {
		return []byte("hosts: [" + hosts + "]\norigins: [http://a]\ntls: " + pair.JSON())
	}
	mustParse(t, string(document(`a.test, x.w.test, "*.w.test", "::1"`)))
	_, err := Parse(document(`a.test, w.test, x.y.w.test, "*.v.test"`))
	checkFaults(t, err, FieldError{"tls.certificate", 3, `does not cover "w.test", "x.y.w.test", "*.v.test":`})
}

func TestNoFaultQuotesAKey(t *testing.T) {
	key := tenanttest.NewPair(t, time.Now()).Key
	lines := strings.Split(strings.TrimSpace(key), "\n")
	places := rapid.SampledFrom([]string{"", "tls:\n  key: ", "tls:\n  key: |\n", "tls: ", "name: ", "labels:\n  a: ", "routes:\n- paths:\n  - ", "tls: {key: "})
	around := rapid.SampledFrom([]string{"", "", "", " ", "    ", "\t", "- ", ": ", ":", `"`, "*", "&", "!", "[", ",", "|", `\n`})
	rapid.Check(t, func(t *rapid.T) {
		text := beforeTLS + places.Draw(t, "place")
		for _, line := range lines {
			text += around.Draw(t, "before") + line + around.Draw(t, "after") + "\n"
		}
		_, err := Parse([]byte(text))
		for _, line := range lines[1 : len(lines)-1] {
			for i := 0; err != nil && i+8 <= len(line); i++ {
				if strings.Contains(err.Error(), line[i:i+8]) {
					t.Fatalf("%v\nquotes from\n%s", err, text)
				}
			}
		}
	})
}

func TestAMaskKeepsTheSecretAtItsPlace(t *testing.T) {
	now := time.Now()
	site, first, second := tenanttest.NewPair(t, now, "a.test"), tenanttest.NewPair(t, now), tenanttest.NewPair(t, now)
	origin := func(url string, p tenanttest.Pair) string { return fmt.Sprintf(`{"url":%q,"tls":%s}`, url, p.JSON()) }
	masked := func(p tenanttest.Pair) tenanttest.Pair { return tenanttest.Pair{Certificate: p.Certificate, Key: Mask} }
	doc := mustParse(t, fmt.Sprintf(`{"hosts":["a.test"],"origins":[%s,%s,%s],"tls":%s}`,
		origin("https://one", first), origin("https://two", second), origin("https://two", first), site.JSON()))
	options := Options{Name: "shop", Previous: doc.Canonical()}

	view := doc.View(options.Previous)
	want := string(options.Previous)
	for _, p := range []tenanttest.Pair{site, first, second} {
		want = strings.ReplaceAll(want, p.JSON(), masked(p).JSON())
	}
	if string(view) != want || strings.Contains(want, "PRIVATE") {
		t.Fatalf("the view is %s", view)
	}
	if again, err := ParseWith(options, view); err != nil || string(again.Canonical()) != string(options.Previous) {
		t.Errorf("the view came back as %+v, %v", again, err)
	}

	inGroup := func(group, url string) []byte {
		return fmt.Appendf(nil, `{"hosts":["a.test"],"origin_groups":{%q:{"origins":[%s]}}}`, group, origin(url, masked(second)))
	}
	if moved, err := ParseWith(options, inGroup("default", "HTTPS://two:443/")); err != nil || string(moved.Group("default").Origins[0].TLS.Key) != second.Key {
		t.Errorf("rearranged, it came back as %+v, %v", moved, err)
	}
	for group, url := range map[string]string{"default": "https://three", "other": "https://two"} {
		_, err := ParseWith(options, inGroup(group, url))
		checkFaults(t, err, FieldError{"origin_groups." + group + ".origins[0].tls.key", 1, "no secret stored here"})
		if missing, ok := errors.AsType[*MaskedError](err); !ok || missing.Name != "shop" {
			t.Errorf("the error is %#v", err)
		}
	}
}
