package e2e

import (
	"crypto/tls"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"lintel/e2e/harness"
	"lintel/node/acme/acmetest"
)

type hostCertificate struct {
	Host, State, Source, Error string
	NotAfter                   time.Time `json:"not_after"`
	NextTry                    time.Time `json:"next_try"`
}

func awaitHostCertificate(t *testing.T, api harness.API, tenant, host, state, source string) (found hostCertificate) {
	t.Helper()
	harness.Eventually(t, host+" to be "+state, func() error {
		status, err := harness.Get[struct{ Hosts []hostCertificate }](api, "/v1/tenants/"+tenant+"/status")
		i := slices.IndexFunc(status.Hosts, func(h hostCertificate) bool { return h.Host == host && h.State == state && h.Source == source })
		if i < 0 {
			return fmt.Errorf("got %+v, %w", status.Hosts, err)
		}
		found = status.Hosts[i]
		return nil
	})
	return found
}

// awaitTrusted waits for nodes to show a certificate that config trusts.
func awaitTrusted(t *testing.T, config *tls.Config, nodes ...*harness.Node) {
	t.Helper()
	for _, n := range nodes {
		harness.Eventually(t, n.Name+" to be trusted for "+config.ServerName, func() error {
			conn, err := tls.DialWithDialer(&net.Dialer{Timeout: harness.Patience}, "tcp", n.HTTPS, config)
			if err != nil {
				return err
			}
			return conn.Close()
		})
	}
}

func TestAutomaticCertificates(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, 3, harness.Workers(1), harness.Secret(sourceSecret))
	origin, imported, leader := harness.NewOrigin(t, "shop", http.StatusOK), harness.NewCA(t), c.Leader()
	follower := c.Running(leader)[0]
	pebble := acmetest.Start(t, acmetest.Config{HTTP: follower.HTTP, HTTPS: follower.HTTPS, NeedsExternalAccount: true})
	issued := func(host string) *tls.Config { return &tls.Config{ServerName: host, RootCAs: pebble.Roots} }
	setPolicy := func(hmacKey, challenge string) {
		roots, _ := json.Marshal(pebble.CA)
		policy := follower.Do("PATCH", "/v1/policy", fmt.Sprintf(`{"acme": {"directory": %q, "ca": %s, "email": "ops@example.com", "challenges": [%q],
			"external_account": {"key_id": %q, "hmac_key": %q}}}`, pebble.Directory, roots, challenge, acmetest.KeyID, hmacKey)).Expect(t, http.StatusOK)
		if !strings.Contains(policy.Body, `"(masked)"`) {
			t.Errorf("the policy is shown as %s", policy.Body)
		}
	}
	long := strings.Repeat(strings.Repeat("x", 60)+".", 4) + "test"

	// Until there is a directory, the imported certificate serves what it covers, and the cluster's the rest.
	deployShared(t, follower.API, "certificates/old", imported.Issue("shop.test").JSON())
	follower.Deploy("shop", fmt.Sprintf(`{"hosts": ["shop.test", %q, "*.shop.test"], "origins": [%q], "routes": [{"https_redirect": true}],
		"tls": {"acme": true, "certificate_ref": "old", "client_auth": {"ca": %q}}}`, long, origin.URL, imported.PEM))
	awaitHostCertificate(t, follower.API, "shop", "shop.test", "no_directory", "certificates/old")
	awaitHostCertificate(t, follower.API, "shop", "*.shop.test", "ineligible", "cluster")
	awaitTrusted(t, imported.TLSConfig("shop.test"), follower)
	awaitTrusted(t, follower.TLSConfig(long), follower)

	// HTTP-01, at a node that does not lead, and ahead of the redirect and of client_auth.
	setPolicy(acmetest.HMACKey, "http-01")
	if h := awaitHostCertificate(t, follower.API, "shop", "shop.test", "issued", "acme"); !h.NextTry.Before(h.NotAfter) || h.Error != "" {
		t.Errorf("got %+v", h)
	}
	awaitTrusted(t, issued("shop.test"), c.Nodes...)
	awaitTrusted(t, issued(long), c.Nodes...)
	if revision := follower.Status("shop").Revision; revision != 1 {
		t.Errorf("the tenant is at revision %d", revision)
	}

	// TLS-ALPN-01, by way of a profile. A token that is not the cluster's is the origin's.
	setPolicy("(masked)", "tls-alpn-01")
	deployShared(t, follower.API, "profiles/saas", fmt.Sprintf(`{"origins": [%q], "tls": {"acme": true}}`, origin.URL))
	follower.Deploy("blog", `{"hosts": ["blog.test"], "profile": "saas"}`)
	awaitTrusted(t, issued("blog.test"), c.Nodes...)
	if got := harness.Visit(follower.HTTP, "blog.test", "/.well-known/acme-challenge/other"); got != origin.Answer() {
		t.Errorf("an unknown token got %v", got)
	}

	// The leader goes in mid-order.
	stalled := pebble.Stall(acmetest.Challenge)
	follower.Deploy("wiki", fmt.Sprintf(`{"hosts": ["wiki.test"], "profile": "saas", "tls": {"client_auth": {"ca": %q}}}`, imported.PEM))
	select {
	case <-stalled:
	case <-time.After(harness.Patience):
		t.Fatal("nothing was ordered for wiki.test")
	}
	c.Leader().Stop()
	for _, n := range c.Running() {
		awaitHostCertificate(t, n.API, "wiki", "wiki.test", "issued", "acme")
		awaitTrusted(t, issued("wiki.test"), n)
	}
	if metrics := follower.Do("GET", "/metrics", "").Body; !strings.Contains(metrics, `lintel_acme_hosts{state="issued"} 4`) {
		t.Errorf("the metrics do not count 4 issued hosts:\n%s", metrics)
	}

	// Another cluster takes the certificates from a backup, and the external account with the policy.
	backup := follower.Do("GET", "/v1/backup", "").Expect(t, http.StatusOK)
	heir := harness.NewNode(t, "heir", harness.Workers(1), harness.Secret(sourceSecret))
	heir.Start()
	heir.AwaitReady()
	heir.Do("POST", "/v1/restore?wait=true", backup.Body).Expect(t, http.StatusOK)
	awaitHostCertificate(t, heir.API, "wiki", "wiki.test", "issued", "acme")
	awaitTrusted(t, issued("wiki.test"), heir)
	if orders, accounts := pebble.Requests(acmetest.NewOrder), pebble.Requests(acmetest.NewAccount); orders != 4 || accounts != 1 {
		t.Errorf("there were %d orders for 4 hosts, and %d accounts", orders, accounts)
	}
	heir.Deploy("news", `{"hosts": ["nowhere.test"], "profile": "saas"}`)
	if h := awaitHostCertificate(t, heir.API, "news", "nowhere.test", "failed", "cluster"); !strings.Contains(h.Error, "resolve") || h.NextTry.IsZero() {
		t.Errorf("got %+v", h)
	}
}
