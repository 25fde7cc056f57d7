package e2e

import (
	"bytes"
	"crypto/sha256"
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"lintel/e2e/harness"
)

func onlySignedURLsAreServed(t *testing.T, n *harness.Node, api harness.API) {
	const host, secret, next = "shop.example.com", "the-first-secret-of-32-characters", "the-second-secret-of-32-characters"
	var fetches atomic.Int32
	origin := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fetches.Add(1)
		w.Header().Set("Cache-Control", "max-age=600")
		w.Header().Set("Seen", r.RequestURI)
	}))
	t.Cleanup(origin.Close)
	deploy := func(keys string) {
		api.Deploy("signed", fmt.Sprintf(`{hosts: [%s], origins: [%q], routes: [{paths: [/*]}, {paths: [/downloads/*], cache: true, signed_urls: {keys: [%s], unsigned_parameters: [start]}}]}`, host, origin.URL, keys))
	}
	dir, client := harness.Dir(t), harness.DialWire(t, n.HTTP)
	sign := func(args ...string) string {
		result := harness.Run(t, dir, append(append([]string{"sign"}, args...), "https://"+host+"/downloads/a.pdf?user=7")...)
		expect(t, "errors of sign", result.Stderr, "")
		return strings.TrimSpace(result.Stdout)
	}
	visit := func(link string) string {
		reply := client.Ask(wireRequest(host, "GET", strings.TrimPrefix(link, "https://"+host)))
		return fmt.Sprint(reply.Status, " ", reply.Header.Get("Seen"), reply.Header.Get("Proxy-Status"))
	}
	const served = "200 /downloads/a.pdf?user=7"

	deploy(`{id: k1, secret: ` + secret + `}`)
	mustWork(t, os.WriteFile(filepath.Join(dir, "k1"), []byte(secret+"\n"), 0o600))
	link := sign("--key-id", "k1", "--key-secret-file", "k1", "--expires", "2100-01-01T00:00:00Z")
	expect(t, "a link", visit(link), served)
	expect(t, "another link", visit(sign("--key-id", "k1", "--key-secret", secret, "--expires", "10m")), served)
	expect(t, "fetches for both", fetches.Load(), 1)
	expect(t, "an unsigned parameter", visit(link+"&start=5"), served+"&start=5")
	expectText(t, visit("/downloads/a.pdf?user=7"), "403", "not signed")
	expectText(t, visit(strings.Replace(link, "user=7", "user=8", 1)), "403", "does not match")
	expectText(t, visit(link+"&user=8"), "403", "must be signed")
	for _, path := range []string{"//downloads/a.pdf", "/downloads%2Fa.pdf", "/x/..%2Fdownloads/a.pdf", "/downloads;x/a.pdf"} {
		expectText(t, visit(path), "400", "needs a signed URL")
	}
	expect(t, "an odd path elsewhere", visit("//open%2Fa;b"), "200 //open%2Fa;b")
	if _, err := exec.LookPath("openssl"); err == nil {
		expect(t, "the link of the docs' script", signAsDocumented(t, secret, "4102444800"), link)
		expectText(t, visit(signAsDocumented(t, secret, "1000")), "403", "has expired")
	}

	view := api.Do("GET", "/v1/tenants/signed", "").Expect(t, http.StatusOK).Body
	expect(t, "a masked view", strings.Contains(view, "(masked)") && !strings.Contains(view, secret), true)
	planned := api.Do("PUT", "/v1/tenants/signed?dry_run=true", fmt.Sprintf(`{hosts: [%s], origins: [%q]}`, host, origin.URL)).Expect(t, http.StatusOK).Body
	expectText(t, planned, "would now be served without a signed URL")
	expect(t, "the secret in a plan", strings.Contains(planned, secret), false)
	deploy(`{id: k2, secret: ` + next + `}, {id: k1, secret: (masked)}`)
	expect(t, "the kept key", visit(link), served)
	expect(t, "the new key", visit(sign("--key-id", "k2", "--key-secret", next)), served)
	deploy(`{id: k2, secret: (masked)}`)
	expectText(t, visit(link), "403", "unknown key")

	expect(t, "the secret in the log", strings.Contains(n.Output(), secret), false)
	mustWork(t, filepath.WalkDir(n.DataDir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			content, _ := os.ReadFile(path) // it may have gone
			expect(t, "the secret in "+path, bytes.Contains(content, []byte(secret)), false)
		}
		return nil
	}))
}

func signAsDocumented(t *testing.T, secret, expires string) string {
	listings := readPage(t, "docs/signed-urls.md").listings
	shell := exec.CommandContext(t.Context(), "sh", "-c", listings[len(listings)-1].text)
	shell.Env = append(os.Environ(), "SECRET="+secret, "EXPIRES="+expires)
	output, err := shell.Output()
	mustWork(t, err)
	return strings.TrimSpace(string(output))
}

// newDoorman starts an origin that repeats what it is told of the client.
func newDoorman(t *testing.T) string {
	origin := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for name, values := range r.Header {
			if strings.HasPrefix(name, "Client") {
				w.Header()[name] = values
			}
		}
	}))
	t.Cleanup(origin.Close)
	return origin.URL
}

// showing makes a client show a certificate, whichever authorities it is told of.
func showing(config *tls.Config, certificate tls.Certificate) *tls.Config {
	config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &certificate, nil }
	return config
}

// admission is the status and the subject of a request that claims to be another's.
func admission(client *harness.Wire, host string) string {
	reply := client.Ask(wireRequest(host, "GET", "/", "Client-Cert-Subject: CN=root", "client_cert: :AA==:"))
	return fmt.Sprint(reply.Status, reply.Header["Client-Cert-Subject"], reply.Header.Get("Client_cert"))
}

func clientsAreIdentified(t *testing.T, n *harness.Node, api harness.API) {
	ca, origin := harness.NewCA(t), newDoorman(t)
	ann, stranger := ca.Issue("ann").TLS(t), harness.NewCA(t).Issue("ann").TLS(t)
	profile := api.Do("PUT", "/v1/profiles/staff", fmt.Sprintf(`{tls: {client_auth: {ca: %q}}}`, ca.PEM))
	api.AwaitRollout(harness.Decode[harness.Rollout](t, profile).ID, harness.Rollout.Ended)
	wildcard := ca.Issue("*.doors.test")
	for name, rest := range map[string]string{
		"locked": `profile: staff, tls: {`, "ajar": fmt.Sprintf(`tls: {client_auth: {mode: optional, ca: %q}, `, ca.PEM), "open": `tls: {`,
	} {
		api.Deploy(name, fmt.Sprintf(`{hosts: [%s.doors.test], origins: [%q], %s certificate: %q, key: %q}}`, name, origin, rest, wildcard.Certificate, wildcard.Key))
	}
	for i, c := range []struct {
		dialled, asked string
		shown          tls.Certificate
		want           string
	}{
		{"locked", "locked", ann, "200 [CN=ann]"},
		{"locked", "locked", tls.Certificate{}, "403 []"},
		{"locked", "locked", stranger, "403 []"},
		{"ajar", "ajar", ann, "200 [CN=ann]"},
		{"ajar", "ajar", tls.Certificate{}, "200 []"},
		{"ajar", "ajar", stranger, "403 []"},
		{"open", "locked", ann, "421 []"},
		{"ajar", "locked", ann, "421 []"},
		{"locked", "open", ann, "200 []"},
	} {
		for _, version := range tlsVersions {
			config := showing(ca.TLSConfig(c.dialled+".doors.test", "http/1.1"), c.shown)
			config.MaxVersion = version
			expect(t, fmt.Sprint("case ", i), admission(harness.DialWire(t, n.HTTPS).Secure(config), c.asked+".doors.test"), c.want)
		}
	}
	expect(t, "plain HTTP, required", admission(harness.DialWire(t, n.HTTP), "locked.doors.test"), "403 []")
	expect(t, "plain HTTP, optional", admission(harness.DialWire(t, n.HTTP), "ajar.doors.test"), "200 []")

	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "https://locked.doors.test", nil)
	mustWork(t, err)
	reply, err := harness.TLSClient(t, n.HTTPS, showing(ca.TLSConfig("locked.doors.test", "h2"), ann)).Do(request)
	mustWork(t, err)
	defer reply.Body.Close()
	expect(t, "Client-Cert over HTTP/2", reply.Header.Get("Client-Cert"), ":"+base64.StdEncoding.EncodeToString(ann.Certificate[0])+":")
	expect(t, "the fingerprint", reply.Header.Get("Client-Cert-Fingerprint"), fmt.Sprintf("%x", sha256.Sum256(ann.Certificate[0])))
}

func everyRequestIsJudgedByItsRevision(t *testing.T, n *harness.Node, api harness.API) {
	const host, welcome = "vault.test", "200 [CN=ann]"
	first, second, origin := harness.NewCA(t), harness.NewCA(t), newDoorman(t)
	deploy := func(width int, authorities string) {
		api.Deploy("vault", fmt.Sprintf(`{hosts: [%s], origins: [%q], shard_size: %d, tls: {client_auth: {ca: %q}}}`, host, origin, width, authorities))
	}
	config := showing(api.TLSConfig(host, "http/1.1"), first.Issue("ann").TLS(t))
	config.ClientSessionCache = tls.NewLRUClientSessionCache(1)
	dial := func() *harness.Wire { return harness.DialWire(t, n.HTTPS).Secure(config) }

	api.Deploy("vault", fmt.Sprintf(`{hosts: [%s], origins: [%q]}`, host, origin))
	early := dial()
	expect(t, "before client_auth", admission(early, host), "200 []")
	deploy(2, first.PEM)
	expect(t, "a connection from before", admission(early, host), "421 []")
	early.ExpectEnd()
	expect(t, "a session from before", admission(dial(), host), welcome)
	resumed := dial()
	expect(t, "a resumed session", fmt.Sprint(resumed.TLS().DidResume, " ", admission(resumed, host)), "true "+welcome)

	// When the shard narrows, one of these is left on a worker that must relay.
	byWorker := map[string]*harness.Wire{}
	harness.Eventually(t, "a connection to each worker", func() error {
		client := dial()
		byWorker[strings.Split(client.Ask(wireGet(host)).Header.Get("X-Request-Id"), "-")[1]] = client
		if len(byWorker) < 2 {
			return fmt.Errorf("there are %d", len(byWorker))
		}
		return nil
	})
	deploy(1, first.PEM+second.PEM)
	for worker, client := range byWorker {
		expect(t, "with another authority added, through worker "+worker, admission(client, host), welcome)
	}

	late := dial()
	expect(t, "before its authority goes", admission(late, host), welcome)
	deploy(1, second.PEM)
	expect(t, "after its authority has gone", admission(late, host), "421 []")
	expect(t, "a new connection", admission(dial(), host), "403 []")
}
