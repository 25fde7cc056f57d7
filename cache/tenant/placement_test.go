package tenant_test

import (
	"strings"
	"testing"

	"lintel/cache/tenant"
)

const unplaced = "hosts: [shop.example]\norigins: ['http://a']\n"

func TestAPlacementHasOneSpelling(t *testing.T) {
	for field, path := range map[string]string{
		`placement: [us, eu, us]`:        "placement",
		`placement: {regions: [eu, us]}`: "placement.regions",
	} {
		doc, err := tenant.ParseAs("shop", []byte(unplaced+field))
		if err != nil {
			t.Fatal(err)
		}
		if got := string(doc.Canonical()); !strings.Contains(got, `"placement":{"regions":["eu","us"]}`) {
			t.Errorf("%s became %s", field, got)
		}
		if at := doc.RegionsAt(); at.Path != path || at.Line != 3 {
			t.Errorf("%s is at %+v", field, at)
		}
	}
}

func TestABadPlacementNamesItsField(t *testing.T) {
	for field, want := range map[string]string{
		`placement: []`:                     "placement: is empty",
		`placement: {}`:                     "placement.regions: is required",
		`placement: eu`:                     "must be a list or an object",
		`placement: {region: [eu]}`:         `did you mean "regions"`,
		`placement: {regions: [eu, "e u"]}`: `placement.regions[1]: "e u" is not a region`,
		`placement: [""]`:                   `placement[0]: "" is not a region`,
	} {
		if _, err := tenant.ParseAs("shop", []byte(unplaced+field)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v; want %q", field, err, want)
		}
	}
	if _, err := tenant.ParseAs("profiles/saas", []byte("placement: [eu]")); err == nil || !strings.Contains(err.Error(), "placement: is not for a profile") {
		t.Errorf("a profile got %v", err)
	}
}
