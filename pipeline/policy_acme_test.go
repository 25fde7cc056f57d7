package pipeline

import (
	"encoding/json"
	"strings"
	"testing"
)

func TestACMEPolicyNamesTheFieldAtFault(t *testing.T) {
	for text, want := range map[string]string{
		`{}`: "",
		`{"directory": "https://ca.test/dir", "email": "ops@a.test", "challenges": ["tls-alpn-01"]}`: "",
		`{"directory": "http://127.0.0.1:14000/dir"}`:                                                "",

		`{"directory": "http://ca.test/dir"}`:    "acme.directory",
		`{"directory": "ca.test"}`:               "acme.directory",
		`{"email": "Ops <ops@a.test>"}`:          "acme.email",
		`{"external_account": {"key_id": "k"}}`:  "acme.external_account",
		`{"ca": "/etc/ssl/ca.pem"}`:              "acme.ca",
		`{"challenges": []}`:                     "acme.challenges",
		`{"challenges": ["dns-01"]}`:             "acme.challenges",
		`{"challenges": ["http-01", "http-01"]}`: "acme.challenges",
	} {
		var (
			patch  PolicyPatch
			faults []string
		)
		if err := json.Unmarshal([]byte(text), &patch.ACME); err != nil {
			t.Fatal(err)
		}
		patch.Check(func(field, _ string) { faults = append(faults, field) })
		if got := strings.Join(faults, " "); got != want {
			t.Errorf("%s: got %q, want %q", text, got, want)
		}
	}
}
