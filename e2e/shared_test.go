package e2e

import (
	"crypto/tls"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"lintel/e2e/harness"
)

// sharing is a node, and ways to ask it that check the answer.
type sharing struct {
	*harness.Node
	t *testing.T
}

func newSharing(t *testing.T) sharing {
	return sharing{harness.NewCluster(t, 1).Leader(), t}
}

// expect returns a body that has the status and all the texts.
func (s sharing) expect(status int, method, path, body string, texts ...string) string {
	s.t.Helper()
	r := s.Do(method, path, body).Expect(s.t, status)
	for _, text := range texts {
		if !strings.Contains(strings.ReplaceAll(r.Body, `\"`, `"`), text) {
			s.t.Errorf("%s %s lacks %q: %v", method, path, text, r)
		}
	}
	if strings.Contains(r.Body, "BEGIN PRIVATE KEY") {
		s.t.Errorf("%s %s shows a key: %v", method, path, r)
	}
	return r.Body
}

func (s sharing) store(path, body string, texts ...string) {
	s.t.Helper()
	s.expect(http.StatusOK, http.MethodPut, path+"?wait=true", body, texts...)
}

func (s sharing) get(path string, texts ...string) string {
	s.t.Helper()
	return s.expect(http.StatusOK, http.MethodGet, path, "", texts...)
}

func (s sharing) refuse(path, body string, texts ...string) string {
	s.t.Helper()
	return s.expect(http.StatusUnprocessableEntity, http.MethodPut, path, body, texts...)
}

// awaitIssuer waits until a host's certificate is one that ca signed.
func (s sharing) awaitIssuer(host string, ca *harness.CA) {
	s.t.Helper()
	harness.Eventually(s.t, host+" has the certificate", func() error {
		conn, err := tls.Dial("tcp", s.HTTPS, ca.TLSConfig(host))
		if err != nil {
			return err
		}
		return conn.Close()
	})
}

func originsOf(o *harness.Origin) string { return fmt.Sprintf("origins: [%q]\n", o.URL) }

func TestAProfileIsSharedAndChangedInOneRollout(t *testing.T) {
	t.Parallel()
	s := newSharing(t)
	blue, green := harness.NewOrigin(t, "blue", http.StatusOK), harness.NewOrigin(t, "green", http.StatusOK)
	const saas, shop = "/v1/profiles/saas", "hosts: [shop.test]\nprofile: saas\norigin_groups: {default: {timeout: 9s}}\n"

	s.refuse("/v1/tenants/shop", shop, `"path": "profile"`, `"line": 2`, `there is no profile "saas"`)
	s.refuse(saas, "hosts: [a.test]\nprofile: other\n", "each tenant that uses it lists its own", "cannot use another")
	s.refuse("/v1/tenants/profiles%2Fsaas", originsOf(blue), "invalid_name")
	s.store(saas, originsOf(blue)+"labels: {tier: gold}\n")
	s.store("/v1/tenants/shop", shop)
	s.store("/v1/tenants/own", "hosts: [own.test]\nprofile: saas\n"+originsOf(blue))
	s.AwaitAnswer("shop.test", blue.Answer())
	s.expect(http.StatusNotFound, http.MethodGet, "/v1/tenants/profiles%2Fsaas", "")
	if own := s.get("/v1/tenants/shop", `"profile":"saas"`); strings.Contains(own, blue.URL) {
		t.Errorf("the tenant has a copy of its profile: %s", own)
	}
	s.get("/v1/tenants/shop?effective=true", blue.URL, `"timeout":"9s"`, `"tier":"gold"`)
	s.get("/v1/profiles", `"name": "saas"`, `"users": 2`)
	s.get("/v1/tenants", `"total": 2`)

	s.expect(http.StatusOK, http.MethodPut, "/v1/tenants/shop?dry_run=true", "hosts: [shop.test]\nprofile: saas\n"+originsOf(green),
		`"path": "origins"`, `"findings": [`+"\n")
	s.expect(http.StatusOK, http.MethodPut, saas+"?dry_run=true", originsOf(green), `"path": "origins[0]"`)
	if refusal := s.refuse(saas, "labels: {tier: gold}\n", "breaks_tenants", "would break shop,"); strings.Contains(refusal, `\"own\"`) {
		t.Errorf("a tenant with origins of its own is named: %s", refusal)
	}

	before := s.Info().Cache.Translations
	s.Do(http.MethodPut, saas, originsOf(green), `If-Match: "7"`).Expect(t, http.StatusPreconditionFailed)
	s.store(saas, originsOf(green))
	s.AwaitAnswer("shop.test", green.Answer())
	s.AwaitAnswer("own.test", blue.Answer())
	if translated := s.Info().Cache.Translations - before; translated != 1 || s.Status("shop").Revision != 1 {
		t.Errorf("%d documents were translated, and the tenant is at revision %d", translated, s.Status("shop").Revision)
	}
	s.expect(http.StatusOK, http.MethodPost, saas+"/rollback?wait=true", "")
	s.AwaitAnswer("shop.test", blue.Answer())
	s.get(saas+"/revisions", `"revision": 3`)
	s.get(saas+"/status", `"users": 2`)

	s.expect(http.StatusConflict, http.MethodDelete, saas, "", "in_use", "own, shop")
	s.store("/v1/tenants/shop", blue.Document("shop.test"))
	s.expect(http.StatusOK, http.MethodDelete, "/v1/tenants/own?wait=true", "")
	s.expect(http.StatusOK, http.MethodDelete, saas+"?wait=true", "")
	s.expect(http.StatusNotFound, http.MethodGet, saas, "", `there is no profile "saas"`)
	s.expect(http.StatusUnprocessableEntity, http.MethodPost, "/v1/tenants/shop/rollback", `{"revision": 1}`, "revision 1", "has been deleted")
}

func TestASharedCertificateStaysReplaced(t *testing.T) {
	t.Parallel()
	s := newSharing(t)
	origin, old, fresh := harness.NewOrigin(t, "blue", http.StatusOK), harness.NewCA(t), harness.NewCA(t)
	const wild, direct = "/v1/certificates/wild", "hosts: [direct.saas.test]\ntls: {certificate_ref: wild}\n"

	s.refuse("/v1/tenants/direct", direct+originsOf(origin), `"path": "tls.certificate_ref"`, `there is no certificate "wild"`)
	pair := old.Issue("*.saas.test")
	s.refuse(wild, pair.Certificate, "has no private key")
	s.store(wild, "Bag Attributes\r\n"+pair.Key+pair.Certificate)
	s.store(wild, s.get(wild, `"key":"(masked)"`), `"changed": false`)
	s.store("/v1/profiles/saas", originsOf(origin)+"tls: {certificate_ref: wild}\n")
	s.store("/v1/tenants/direct", direct+originsOf(origin))
	s.store("/v1/tenants/direct", direct+originsOf(origin)+"labels: {second: one}\n")
	s.store("/v1/tenants/through", "hosts: [through.saas.test]\nprofile: saas\n")
	s.refuse("/v1/tenants/stray", "hosts: [stray.test]\nprofile: saas\n", `in the profile "saas": does not cover "stray.test"`)
	s.awaitIssuer("through.saas.test", old)

	s.refuse(wild, fresh.Issue("direct.saas.test").JSON(), "would break through,")
	s.refuse(wild, fresh.Issue("other.test").JSON(), "would break direct, through,")
	s.store(wild, fresh.Issue("*.saas.test").JSON())
	s.expect(http.StatusOK, http.MethodPost, "/v1/tenants/direct/rollback?wait=true", `{"revision": 1}`)
	s.awaitIssuer("direct.saas.test", fresh)
	s.awaitIssuer("through.saas.test", fresh)

	status := harness.Decode[struct {
		Certificates []struct {
			Source   string
			Names    []string
			NotAfter time.Time `json:"not_after"`
		}
	}](t, s.Do(http.MethodGet, "/v1/tenants/through/status", ""))
	if c := status.Certificates; len(c) != 1 || c[0].Source != "certificates/wild" || !slices.Equal(c[0].Names, []string{"*.saas.test"}) || time.Until(c[0].NotAfter) < 0 {
		t.Errorf("the status has the certificates %+v", c)
	}
	s.store("/v1/certificates/zoo", old.Issue("zoo.test").JSON())
	s.get("/v1/certificates?limit=1", `"*.saas.test"`, `"not_after"`, `"users": 2`, `"next": "wild"`)
	s.get("/v1/certificates?after=wild", `"zoo.test"`, `"next": ""`)
	s.expect(http.StatusConflict, http.MethodDelete, wild, "", "in_use", "profiles/saas")
}

func TestAChangeToAProfileIsTastedAgainstEveryImportedUser(t *testing.T) {
	t.Parallel()
	s := newSharing(t)
	origin := harness.NewOrigin(t, "blue", http.StatusOK)
	s.store("/v1/profiles/saas", originsOf(origin)+fmt.Sprintf("origin_groups: {api: {origins: [%q]}}\n", origin.URL))

	var lines strings.Builder
	for i := range 1500 {
		fmt.Fprintf(&lines, `{"name": "t%d", "hosts": ["t%d.test"], "profile": "saas"}`+"\n", i, i)
	}
	// The escape hides the profile's name from all but a parser.
	lines.WriteString(`{"name": "zz", "hosts": ["zz.test"], "profile": "s\u0061as", "routes": [{"origin_group": "api"}]}`)
	s.expect(http.StatusOK, http.MethodPost, "/v1/tenants?wait=true", lines.String())
	s.AwaitAnswer("zz.test", origin.Answer())
	s.get("/v1/profiles", `"users": 1501`)
	s.refuse("/v1/profiles/saas", originsOf(origin), "would break zz,", `there is no origin group "api"`)
	s.refuse("/v1/profiles/saas", "{}", "and at least 95 more")
}

func TestOfTwoRacingChangesThatDoNotFitOneIsRefused(t *testing.T) {
	t.Parallel()
	s := newSharing(t)
	origins := originsOf(harness.NewOrigin(t, "blue", http.StatusOK))
	for i := range 5 {
		profile, statuses := fmt.Sprint("/v1/profiles/p", i), make(chan int, 2)
		s.expect(http.StatusAccepted, http.MethodPut, profile, origins)
		for path, body := range map[string]string{
			profile:                        "labels: {origins: none}",
			fmt.Sprint("/v1/tenants/t", i): fmt.Sprintf("hosts: [t%d.test]\nprofile: p%d", i, i),
		} {
			go func() {
				r, _ := s.Try(http.MethodPut, path, body)
				statuses <- r.Status
			}()
		}
		if first, second := <-statuses, <-statuses; min(first, second) != http.StatusAccepted || max(first, second) != http.StatusUnprocessableEntity {
			t.Errorf("they were answered with %d and %d", first, second)
		}
	}
}
