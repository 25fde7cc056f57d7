package taster

import (
	"slices"
	"strings"
	"testing"
	"time"

	"lintel/cache/fault"
	"lintel/cache/fb"
	"lintel/cache/tenant"
	"lintel/cache/tenant/tenanttest"
)

func admitted(t *testing.T, name, document string) *Shared {
	t.Helper()
	verdict := taste(Sample{Name: name, Revision: 1, Document: []byte(document)}, fault.Injector{})
	if verdict.Errors != nil {
		t.Fatal(verdict.Errors)
	}
	return &Shared{Name: name, Document: verdict.Document}
}

func TestATenantIsJudgedWithWhatItUses(t *testing.T) {
	pair := tenanttest.NewPair(t, time.Now(), "*.saas.test")
	stock := []*Shared{
		admitted(t, "certificates/wild", pair.Certificate+pair.Key),
		admitted(t, "profiles/saas", "origin_groups: {api: {timeout: 5s}}\nroutes: [{origin_group: web}]\ntls: {certificate_ref: wild}"),
		{Name: "profiles/gone"},
	}
	const api, web = "\n  api: {origins: [http://a]}", "\n  web: {origins: [http://b]}"
	for document, want := range map[string]tenant.FieldError{
		"hosts: [a.saas.test]\nprofile: gone":                       {Path: "profile", Line: 2, Message: `there is no profile "gone"`},
		"hosts: [a.saas.test]\nprofile: saas\norigin_groups:" + api: {Path: "routes[0].origin_group", Line: 2, Message: `in the profile "saas": there is no origin group "web"`},
		"hosts: [a.saas.test]\nprofile: saas\norigin_groups:" + web: {Path: "origin_groups.api.origins", Line: 2, Message: `in the profile "saas": is required`},
		"hosts: [a.test]\nprofile: saas\norigin_groups:" + api + web: {
			Path: "tls.certificate_ref", Line: 2, Message: `in the profile "saas": does not cover "a.test"`},
		"hosts: [a.saas.test]\nprofile: saas\norigin_groups:" + api + "\nroutes:\n- origin_group: apj": {
			Path: "routes[0].origin_group", Line: 6, Message: `there is no origin group "apj"; did you mean "api"?`},
	} {
		got := taste(Sample{Name: "shop", Document: []byte(document), Shared: stock}, fault.Injector{}).Errors
		if len(got) != 1 || got[0].Path != want.Path || got[0].Line != want.Line || !strings.HasPrefix(got[0].Message, want.Message) {
			t.Errorf("%s:\ngot  %v\nwant %v", document, got, tenant.Errors{want})
		}
	}

	sample := Sample{Name: "shop", Document: []byte("hosts: [a.saas.test]\nprofile: saas\norigin_groups:" + api + web), Shared: stock[1:]}
	if got := taste(sample, fault.Injector{}); !slices.Equal(got.Needs, []string{"certificates/wild"}) || got.Errors != nil {
		t.Errorf("without the profile's certificate, got %+v", got)
	}
	sample.Shared = stock
	if got := taste(sample, fault.Injector{}); !slices.Equal(got.Uses, []string{"profiles/saas"}) {
		t.Errorf("got %+v", got)
	}
}

func TestAStoredRevisionNeedsNothingBesideIt(t *testing.T) {
	const document = `{"profile":"saas","hosts":["a.test"],"routes":[{"origin_group":"web"}],"tls":{"certificate_ref":"wild"}}`
	verdict := taste(Sample{Name: "shop", Revision: 2, Document: []byte(document)}, fault.Injector{})
	if verdict.Flat == nil {
		t.Fatalf("got %+v", verdict)
	}
	if root := fb.GetRootAsTenant(verdict.Flat, 0); string(root.Profile()) != "profiles/saas" ||
		string(root.CertificateRef()) != "certificates/wild" || root.OriginGroupsLength() != 0 {
		t.Errorf("translated with %s, %s and %d groups", root.Profile(), root.CertificateRef(), root.OriginGroupsLength())
	}
}

func TestAParcelHoldsASharedThingOnce(t *testing.T) {
	samples, profile := good(100), &Shared{Name: "profiles/saas", Document: make([]byte, 100_000)}
	var scale Scale
	weight := 0
	for i := range samples {
		samples[i].Shared = []*Shared{profile}
		weight += scale.Weigh(samples[i])
	}
	parcel := Pack(samples)
	if len(parcel.Shared) != 1 || weight/len(profile.Document) != 1 || parcel.Samples[99].Shared != nil {
		t.Errorf("it holds %d shared things, and weighs %d", len(parcel.Shared), weight)
	}
	if got := parcel.Unpack()[99].Shared; !slices.Equal(got, samples[99].Shared) {
		t.Errorf("unpacked %v", got)
	}
}
