package drill

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"

	"lintel/cache/tenant"
	"lintel/node/backup"
)

const localURL = "http://127.0.0.1:9"

func TestAStandInLeadsNowhereButToItsLocalOrigin(t *testing.T) {
	theirs, err := tenant.ParseAs("shop", []byte(`
hosts: [shop.test]
origins: [{url: "https://a.outside.test", host_header: b.outside.test, region: outside, tls: {server_name: c.outside.test}}]
origin_groups:
  default: {probe: {path: /outside}, timeout: 7s}
  spare: {origins: [{url: "h2c://d.outside.test", enabled: false}, "http://e.outside.test"]}
tls: {acme: true, certificate_ref: outside}
placement: {regions: [outside]}
limits: {requests_per_second: 1}
fault: {kind: crash, when: load}
waf: {rules: [{name: slow, action: rate_limit, rate_limit: {requests: 3}}]}
`))
	if err != nil {
		t.Fatal(err)
	}
	before := string(encode(theirs))
	text := encode(standIn(theirs, localURL))
	const want = `{"hosts":["shop.test"],"origin_groups":{"default":{"origins":["` + localURL + `"],"timeout":"7s"},"spare":{"origins":["` + localURL + `"]}},` +
		`"waf":{"rules":[{"name":"slow","action":"rate_limit","rate_limit":{"requests":1000000}}]}}`
	if _, err := tenant.ParseAs("shop", text); err != nil || string(text) != want {
		t.Errorf("got %s (%v)\nwant %s", text, err, want)
	}
	if after := string(encode(theirs)); after != before {
		t.Errorf("the backup's own became %s", after)
	}
}

// backupOf has two profiles, and so many tenants that use the second.
func backupOf(tenants int) string {
	var text strings.Builder
	text.WriteString(`{"lintel_backup":1}` + "\n")
	for _, name := range []string{"idle", "saas"} {
		fmt.Fprintf(&text, `{"name":"profiles/%s"}`+"\n"+`{"origins":["http://outside.test"]}`+"\n", name)
	}
	for i := range tenants {
		fmt.Fprintf(&text, `{"name":"t%05d","uses":["certificates/wild","profiles/saas"]}`+"\n"+`{"profile":"saas","hosts":["*.t%[1]d.test"]}`+"\n", i)
	}
	return text.String() + fmt.Sprintf(`{"end":{"certificates":0,"profiles":2,"tenants":%d},"sha256":"%x"}`+"\n", tenants, sha256.Sum256([]byte(text.String())))
}

func readText(text string) (*Backup, error) {
	source, err := backup.NewReader(strings.NewReader(text))
	if err != nil {
		return nil, err
	}
	return ReadBackup(source)
}

func TestOnlySoMuchOfABackupIsTaken(t *testing.T) {
	text := backupOf(maxTenants + 50)
	b, err := readText(text)
	if err != nil {
		t.Fatal(err)
	}
	if used := b.used(); len(b.tenants) != maxTenants || b.counts.Tenants != maxTenants+50 || len(used) != 1 || used[0].name != "profiles/saas" {
		t.Errorf("it took %d of %d tenants, and %v", len(b.tenants), b.counts.Tenants, used)
	}

	blue, green := &Origin{URL: localURL}, &Origin{URL: "http://127.0.0.1:10"}
	first := b.tenant(b.tenants[0], blue)
	if first.Host != "drill.t0.test" || strings.Contains(first.Document(blue), "origins") || !strings.Contains(first.Document(green), green.URL) {
		t.Errorf("%s is %s, and changes to %s", first.Host, first.Document(blue), first.Document(green))
	}

	for want, bad := range map[string]string{"cut off": text[:len(text)-200], "no tenant": backupOf(0)} {
		if _, err := readText(bad); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
