package e2e

import (
	"crypto/tls"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"lintel/e2e/harness"
)

// disguises returns text, and what it is in base64 at each alignment.
func disguises(text string) []string {
	all := []string{text}
	for skip := range 3 {
		part := text[skip:]
		all = append(all, base64.StdEncoding.EncodeToString([]byte(part[:len(part)/3*3])))
	}
	return all
}

// tracesOf returns pieces of a P-256 key's private number, in each form that it could be stored in.
func tracesOf(pair harness.KeyPair) []string {
	block, _ := pem.Decode([]byte(pair.Key))
	return slices.Concat(disguises(string(block.Bytes[36:68])), disguises(strings.Split(pair.Key, "\n")[2][:24]))
}

func holdsAny(text string, traces []string) bool {
	return slices.ContainsFunc(traces, func(trace string) bool { return strings.Contains(text, trace) })
}

// filesHolding also checks that all in a directory is private.
func filesHolding(t *testing.T, dir string, traces []string) (names []string) {
	t.Helper()
	expect(t, "reading the data directory", filepath.WalkDir(dir, func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if info, err := entry.Info(); err == nil && info.Mode()&0o077 != 0 && !strings.Contains(name, "/builds/") {
			t.Errorf("%s is %v", name, info.Mode())
		}
		if entry.Type().IsRegular() && !strings.Contains(name, "/builds/") {
			content, err := os.ReadFile(name)
			if holdsAny(string(content), traces) {
				names = append(names, name)
			}
			return err
		}
		return nil
	}), nil)
	return names
}

func TestKeysAreNeverInTheClear(t *testing.T) {
	t.Parallel()
	const secret = "LINTEL_SECRET=the secret of a cluster that has keys"
	var (
		ca      = harness.NewCA(t)
		traces  []string
		replies strings.Builder
	)
	issue := func(host string) harness.KeyPair {
		pair := ca.Issue(host)
		traces = append(traces, tracesOf(pair)...)
		return pair
	}
	origin := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, r.TLS.PeerCertificates[0].Subject.CommonName)
	}))
	origin.TLS = &tls.Config{Certificates: []tls.Certificate{ca.Issue("127.0.0.1").TLS(t)}, ClientAuth: tls.RequireAnyClientCert}
	origin.StartTLS()
	t.Cleanup(origin.Close)
	client := issue("client.test")
	origins := fmt.Sprintf(`"origins": [{"url": %q, "tls": {"ca": %q, %s}]`, origin.URL, ca.PEM, client.JSON()[1:])
	own := func(host string) string {
		return fmt.Sprintf(`{"hosts": [%q], "tls": %s, %s}`, host, issue(host).JSON(), origins)
	}

	first := harness.NewCluster(t, 1, harness.Workers(1)).Nodes[0]
	ask := func(status int, method, path, body string) string {
		t.Helper()
		r := first.Do(method, path, body).Expect(t, status)
		fmt.Fprintln(&replies, r.Header, r.Body)
		return r.Body
	}
	bundle := issue("shared.test")
	ask(200, "PUT", "/v1/certificates/shared?wait=true", bundle.Certificate+bundle.Key)
	ask(200, "PUT", "/v1/profiles/saas?wait=true", fmt.Sprintf(`{"tls": %s, %s}`, issue("profile.test").JSON(), origins))
	ask(200, "POST", "/v1/tenants?wait=true", strings.Join([]string{
		`{"name": "own", ` + own("own.test")[1:],
		`{"name": "profile", "hosts": ["profile.test"], "profile": "saas"}`,
		`{"name": "shared", "hosts": ["shared.test"], "tls": {"certificate_ref": "shared"}, ` + origins + `}`,
		`{"name": "minted", "hosts": ["minted.test"], ` + origins + `}`,
	}, "\n"))
	expectText(t, ask(200, "PUT", "/v1/tenants/own?dry_run=true", own("own.test")), "tls.key")
	ask(200, "PUT", "/v1/tenants/own?wait=true", own("own.test"))
	ask(200, "PUT", "/v1/tenants/own?wait=true", `{"labels": {"a": "b"}, `+ask(200, "GET", "/v1/tenants/own", "")[1:])
	ask(200, "POST", "/v1/tenants/own/rollback?wait=true", `{"revision": 1}`)
	ask(422, "PUT", "/v1/tenants/bad", fmt.Sprintf(`{"hosts": [%q], %[1]q: 1}`, issue("bad.test").Key))
	ask(422, "PUT", "/v1/certificates/shared", issue("other.test").JSON())
	for _, subject := range []string{"tenants/own", "tenants/profile", "tenants/shared", "profiles/saas", "certificates/shared"} {
		ask(200, "GET", "/v1/"+subject, "")
		ask(200, "GET", "/v1/"+subject+"/revisions", "")
		expectText(t, ask(200, "GET", "/v1/"+subject+"/status", ""), "not_after")
	}
	for _, path := range []string{
		"tenants/profile?effective=true", "tenants", "profiles", "certificates", "rollouts", "checkpoints", "hosts/own.test", "node/tenants/own", "ca.pem",
	} {
		ask(200, "GET", "/v1/"+path, "")
	}
	ask(200, "GET", "/metrics", "")
	for _, stream := range [][3]string{{"tenants", "application/x-ndjson", `"shared"`}, {"events?since=0", "text/event-stream", "a rollback to revision 1"}} {
		replies.WriteString(readUntil(t, "http://"+first.Admin+"/v1/"+stream[0], stream[1], stream[2]))
	}

	roots := first.TLSConfig("")
	roots.RootCAs.AppendCertsFromPEM([]byte(ca.PEM))
	served := func(n *harness.Node) {
		t.Helper()
		for _, host := range []string{"own.test", "profile.test", "shared.test", "minted.test"} {
			r, err := harness.TLSClient(t, n.HTTPS, roots).Get("https://" + host)
			expect(t, "visiting "+host, err, nil)
			body, _ := io.ReadAll(r.Body)
			r.Body.Close()
			expect(t, "whom the origin of "+host+" saw", string(body), "client.test")
		}
	}
	served(first)

	first.Env = []string{secret}
	first.Restart()
	second := harness.NewNode(t, "second", harness.Workers(1), harness.Flags("--join", first.Cluster))
	second.Env = first.Env
	second.Restart()
	served(second)
	first.Stop()

	// From here on there is no quorum.
	wrongSecret := func() {
		t.Helper()
		second.Env = []string{secret + "?"}
		second.Start()
		expect(t, "the exit code with a wrong secret", second.Wait().Code, 1)
		second.Env = first.Env
	}
	second.KillProcess("node", 0)
	wrongSecret()
	served(second)
	second.Start()
	second.AwaitReplacement("master", 0, second.KillProcess("master", 0))
	second.AwaitReplacement("worker", 0, second.KillProcess("worker", 0))
	second.AwaitAnswer("own.test", harness.Answer{Status: http.StatusOK})
	served(second)
	second.Stop()
	wrongSecret()
	expect(t, "the status from what a wrong secret leaves running", second.Visit("own.test").Status, 0)
	expectText(t, second.Output(), "the cluster secret does not open")
	second.Start()
	second.PID("worker", 0)
	served(second)
	second.Stop()

	if !holdsAny(base64.StdEncoding.EncodeToString([]byte(origins)), traces) || !holdsAny(origins, traces) {
		t.Fatal("the search would miss a key")
	}
	expect(t, "a key is in a reply or a log", holdsAny(replies.String()+first.Output()+second.Output(), traces), false)
	for _, n := range []*harness.Node{first, second} {
		expect(t, "files with a key", fmt.Sprint(filesHolding(t, n.DataDir, slices.Concat(traces, disguises("BEGIN PRIVATE KEY")))), "[]")
		expectText(t, fmt.Sprint(filesHolding(t, n.DataDir, disguises("BEGIN CERTIFICATE"))), "/raft/", "/cache/")
	}
}

// readUntil returns the start of a stream, once that has the text.
func readUntil(t *testing.T, url, accept, text string) string {
	t.Helper()
	request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	request.Header.Set("Accept", accept)
	r, err := (&http.Client{Timeout: time.Minute}).Do(request)
	expect(t, "asking for "+url, err, nil)
	defer r.Body.Close()
	var read strings.Builder
	for !strings.Contains(read.String(), text) {
		if _, err := io.CopyN(&read, r.Body, 1); err != nil {
			t.Fatalf("%s: %v, after %s", url, err, &read)
		}
	}
	return read.String()
}
