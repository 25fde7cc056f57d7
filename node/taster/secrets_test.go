package taster

import (
	"bytes"
	"reflect"
	"strings"
	"testing"
	"time"

	"lintel/cache/fault"
	"lintel/cache/tenant/tenanttest"
)

func withCertificate(t *testing.T, validAt time.Time) []byte {
	pair := tenanttest.NewPair(t, validAt, "shop.example")
	return []byte(`{"hosts": ["shop.example"], "origins": ["http://app"], "tls": ` + pair.JSON() + `}`)
}

func TestDatesCountOnlyAtAdmission(t *testing.T) {
	sample := Sample{Name: "shop", Document: withCertificate(t, time.Now().AddDate(-1, 0, 0))}
	if got := taste(sample, fault.Injector{}).Errors.Error(); !strings.Contains(got, "expired") {
		t.Errorf("at admission: %q", got)
	}
	sample.Revision = 1
	if got := taste(sample, fault.Injector{}); got.Errors != nil || got.Flat == nil {
		t.Errorf("as a stored revision: %v", got.Errors)
	}
}

func TestAViewIsTastedAgainWithThePreviousDocument(t *testing.T) {
	first := taste(Sample{Name: "shop", Document: withCertificate(t, time.Now())}, fault.Injector{})
	if key := []byte("PRIVATE KEY"); bytes.Contains(first.View, key) || !bytes.Contains(first.Document, key) {
		t.Fatalf("got %v, and the view %s", first.Errors, first.View)
	}
	sample := Sample{Document: append([]byte(`{"name":"shop",`), first.View[1:]...)}
	if got := taste(sample, fault.Injector{}); !reflect.DeepEqual(got, Verdict{Name: "shop", NeedsPrevious: true}) {
		t.Errorf("alone: %+v", got)
	}
	sample.Previous = first.Document
	if got := taste(sample, fault.Injector{}); !reflect.DeepEqual(got, first) {
		t.Errorf("with the previous document: %+v", got)
	}
	sample.Previous = []byte("{}")
	if got := taste(sample, fault.Injector{}); got.NeedsPrevious || !strings.Contains(got.Errors.Error(), "tls.key: is masked") {
		t.Errorf("with none: %+v", got)
	}
}
