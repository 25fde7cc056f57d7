package translate_test

import (
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"lintel/cache/fb"
	"lintel/cache/tenant"
	"lintel/cache/translate"
)

func shop(t *testing.T) *tenant.Document {
	t.Helper()
	doc, err := tenant.ParseAs("shop", []byte(`{"hosts": ["Shop.example", "*.example"], "origins": ["https://app", "http://[::1]:9000"]}`))
	if err != nil {
		t.Fatal(err)
	}
	return doc
}

// fields reads all that a worker can.
func fields(flat []byte) []string {
	root := fb.GetRootAsTenant(slices.Clip(flat), 0)
	all := []string{fmt.Sprintf("%s %d %s", root.Name(), root.Revision(), root.Digest())}
	for i := range root.HostsLength() {
		all = append(all, string(root.Hosts(i)))
	}
	var (
		group  fb.OriginGroup
		origin fb.Origin
	)
	for i := range root.OriginGroupsLength() {
		root.OriginGroups(&group, i)
		for j := range group.OriginsLength() {
			group.Origins(&origin, j)
			all = append(all, fmt.Sprintf("%s %t %s %d", group.Name(), origin.Tls(), origin.Host(), origin.Port()))
		}
	}
	return all
}

func TestEveryFieldIsTranslatedInOrder(t *testing.T) {
	doc := shop(t)
	flat := translate.Tenant(doc, 7)
	if err := translate.Verify(flat); err != nil {
		t.Fatal(err)
	}
	want := []string{
		"shop 7 " + tenant.Digest(doc.Canonical()),
		"shop.example", "*.example",
		"default true app 443", "default false ::1 9000",
	}
	if got := fields(flat); !slices.Equal(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}

func TestVerifyRefusesABufferCutShort(t *testing.T) {
	flat := translate.Tenant(shop(t), 7)
	const padding = 4 // after the last string; never read
	for size := range len(flat) - padding {
		if translate.Verify(flat[:size]) == nil {
			t.Errorf("%d of %d bytes passed", size, len(flat))
		}
	}
}

func TestVerifyRefusesATenantThatCannotBeServed(t *testing.T) {
	for name, spoil := range map[string]func(*tenant.Document){
		"no hosts":   func(d *tenant.Document) { d.Hosts = nil },
		"empty host": func(d *tenant.Document) { d.Hosts[1] = "" },
		"no origins": func(d *tenant.Document) { d.Origins = nil },
		"no port":    func(d *tenant.Document) { d.Origins[1].URL.Port = 0 },
	} {
		doc := shop(t)
		spoil(doc)
		if translate.Verify(translate.Tenant(doc, 1)) == nil {
			t.Errorf("%s: passed", name)
		}
	}
}

func TestWhatVerifyPassesCanBeRead(t *testing.T) {
	flat := translate.Tenant(shop(t), 7)
	rapid.Check(t, func(t *rapid.T) {
		damaged := slices.Clone(flat)
		for range rapid.IntRange(1, 4).Draw(t, "damaged bytes") {
			damaged[rapid.IntRange(0, len(flat)-1).Draw(t, "offset")] = rapid.Byte().Draw(t, "value")
		}
		if translate.Verify(damaged) != nil {
			return
		}
		if got := fields(damaged); len(got) < 3 {
			t.Errorf("passed without a host and an origin: %q", got)
		}
	})
}
