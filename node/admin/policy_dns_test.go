package admin

import (
	"encoding/json"
	"strings"
	"testing"

	"lintel/pipeline"
)

func TestAPatchOfDNSKeepsItsOtherKeys(t *testing.T) {
	var policy pipeline.Policy
	for _, step := range []struct{ patch, want string }{
		{`{"name": "Edge.Test."}`, `{"name":"edge.test","ttl":"10s"}`},
		{`{"ttl": 5, "last_resort": "::ffff:192.0.2.1"}`, `{"name":"edge.test","ttl":"5s","last_resort":["192.0.2.1"]}`},
		{`{"last_resort": null, "networks": {"eu": ["10.1.2.3/8", "10.0.0.0/8"]}}`, `{"name":"edge.test","ttl":"5s","networks":{"eu":["10.0.0.0/8"]}}`},
		{`{"networks": {}, "countries": {"eu": ["de"]}, "ttl": "1m"}`, `{"name":"edge.test","ttl":"1m","countries":{"eu":["DE"]}}`},
		{`null`, `null`},
	} {
		patch, faults := new(API).parsePolicyPatch([]byte(`{"dns": ` + step.patch + `}`))
		entry, _ := json.Marshal(patch) // as the log carries it
		var logged pipeline.PolicyPatch
		if err := json.Unmarshal(entry, &logged); err != nil || len(faults) > 0 {
			t.Fatalf("%s: %v, %v", step.patch, faults, err)
		}
		policy = policy.With(logged)
		if got, _ := json.Marshal(policy.DNS); string(got) != step.want {
			t.Errorf("after %s: got %s, want %s", step.patch, got, step.want)
		}
	}
}

func TestABadDNSPolicyNamesItsField(t *testing.T) {
	for patch, want := range map[string]string{
		`"edge.test"`:                      "dns: must be an object",
		`{"name": ""}`:                     "dns.name: ",
		`{"name": null}`:                   "dns.name: ",
		`{"name": "https://edge.test"}`:    "dns.name: ",
		`{"name": "*.edge.test"}`:          "dns.name: ",
		`{"ttl": 0}`:                       "dns.ttl: must be whole seconds",
		`{"ttl": "1500ms"}`:                "dns.ttl: must be whole seconds",
		`{"ttl": "soon"}`:                  "dns.ttl: must be a duration",
		`{"nameservers": ["192.0.2.1"]}`:   "dns.nameservers: ",
		`{"networks": ["10.0.0.0/8"]}`:     `dns.networks: must be an object with a list for each region, such as {"eu"`,
		`{"networks": {"eu": ["10/33"]}}`:  `dns.networks: under the region "eu"`,
		`{"networks": {"10.0.0.0/8": []}}`: `dns.networks: "10.0.0.0/8" is not a region`,
		`{"countries": {"eu": ["DEU"]}}`:   `dns.countries: "DEU"`,
		`{"last_resort": ["0.0.0.0"]}`:     "dns.last_resort: 0.0.0.0 is not",
		`{"last_resort": ["a.test"]}`:      `dns.last_resort: "a.test" is not`,
		`{"zone": "edge.test"}`:            "dns.zone: unknown field",

		`{"countries": {"eu": ["TR"], "me": ["tr"]}}`: "dns.countries: TR is under both eu and me",
	} {
		_, faults := new(API).parsePolicyPatch([]byte(`{"dns": ` + patch + `}`))
		if len(faults) != 1 || !strings.HasPrefix(faults[0].Path+": "+faults[0].Message, want) {
			t.Errorf("%s: got %+v, want %q", patch, faults, want)
		}
	}
}

func TestAKeyOfDNSAtTheTopIsShownItsPlace(t *testing.T) {
	_, faults := new(API).parsePolicyPatch([]byte(`{"last_resort": ["192.0.2.1"]}`))
	if len(faults) != 1 || !strings.Contains(faults[0].Message, `{"dns": {"last_resort":`) {
		t.Errorf("got %+v", faults)
	}
}
