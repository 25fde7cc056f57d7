package certs

import (
	"testing"
	"time"

	"lintel/cache/fb"
	"lintel/cache/tenant"
	"lintel/cache/tenant/tenanttest"
	"lintel/cache/translate"
)

func TestChallengesAreReplacedWhole(t *testing.T) {
	dir, one, two := ChallengesIn(t.TempDir()), Challenge{"http-01", "a.test"}, Challenge{"tls-alpn-01", "a.test"}
	for _, answers := range []map[Challenge]string{nil, {one: "a"}, {one: "b", two: "c"}, {two: "c"}, nil} {
		if err := dir.Replace(answers); err != nil {
			t.Fatal(err)
		}
		if first, second := dir.Answer(one), dir.Answer(two); string(first) != answers[one] || string(second) != answers[two] {
			t.Errorf("after %v, the answers are %q and %q", answers, first, second)
		}
	}
}

func TestAnIssuedCertificateIsGoodForItsHostUntilItExpires(t *testing.T) {
	now := time.Now()
	doc, err := tenant.ParseAs(tenant.IssuedFor("a.test"), []byte(tenanttest.NewPair(t, now, "a.test").JSON()))
	if err != nil {
		t.Fatal(err)
	}
	set, err := Load(fb.GetRootAsTenant(translate.Tenant(doc, 1), 0), nil)
	if err != nil {
		t.Fatal(err)
	}
	good, other, late := set.IsGoodFor("a.test", now), set.IsGoodFor("b.test", now), set.IsGoodFor("a.test", doc.Leaf().NotAfter.Add(time.Second))
	if !good || other || late {
		t.Errorf("good now: %v; for another host: %v; once it has expired: %v", good, other, late)
	}
}
