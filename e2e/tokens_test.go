package e2e

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"lintel/e2e/harness"
	"lintel/node/client"
)

const operatorToken = "an-admin-token-of-32-characters-or-more"

func grant(t *testing.T, n *harness.Node, name, fields string) string {
	t.Helper()
	made := n.Do(http.MethodPost, "/v1/tokens", fmt.Sprintf(`{"name": %q, %s}`, name, fields)).Expect(t, http.StatusCreated)
	return harness.Decode[struct{ Token string }](t, made).Token
}

// streamAs opens the audit trail, and returns a function that reads it to its end.
func streamAs(t *testing.T, n *harness.Node, token string) func() string {
	t.Helper()
	c, err := client.New(n.Admin, token, "")
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), harness.Patience)
	t.Cleanup(cancel)
	stream, err := c.Do(ctx, http.MethodGet, "/v1/events?since=0", nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { stream.Body.Close() })
	return func() string {
		t.Helper()
		text, err := io.ReadAll(stream.Body)
		if err != nil {
			t.Fatalf("the stream did not end with its token: %v", err)
		}
		return string(text)
	}
}

func TestATokenHoldsOnEveryNodeUntilItEnds(t *testing.T) {
	t.Parallel()
	cluster := harness.NewCluster(t, 2, harness.Workers(1), harness.Token(operatorToken), harness.Bakes(time.Hour, time.Hour))
	leader := cluster.Leader()
	other := cluster.Running(leader)[0]
	expectProblem(t, other.As("").Do("GET", "/v1/tenants", ""), 401, "unauthorized")

	// The refusal comes while the body is still owed.
	conn, err := net.Dial("tcp", other.Admin)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	fmt.Fprint(conn, "PUT /v1/tenants/a HTTP/1.1\r\nHost: a\r\nContent-Length: 100\r\n\r\n")
	_ = conn.SetDeadline(time.Now().Add(harness.Patience))
	refusal, err := io.ReadAll(conn)
	expect(t, "the connection's end", err, nil)
	expectText(t, string(refusal), "401 Unauthorized", "Bearer")

	reader, writer := grant(t, leader, "dash", `"role": "read"`), grant(t, leader, "ci_1", `"role": "write"`)
	rollout := other.As(writer).Put("shop", harness.NewOrigin(t, "a", 200).Document("shop.test"))
	expectText(t, other.As(reader).Do("GET", "/v1/tenants/shop/revisions", "").Body, `"author": "ci_1"`)
	expectProblem(t, other.As(reader).Do("DELETE", "/v1/tenants/shop", ""), 403, "forbidden")
	expectProblem(t, other.As(writer).Do("GET", "/v1/tokens", ""), 403, "forbidden")
	expectProblem(t, other.As(writer+"x").Do("GET", "/v1/tenants", ""), 401, "unauthorized")
	expectProblem(t, other.Do("POST", "/v1/tokens", `{"name": "dash", "role": "admin"}`), 409, "name_taken")
	shown := other.Do("GET", "/v1/tokens", "").Body + other.Do("GET", "/v1/tokens/ci_1", "").Expect(t, 200).Body

	waited := make(chan harness.Response, 1)
	go func() {
		r, _ := other.As(writer).Try("GET", "/v1/rollouts/"+rollout.ID+"?wait=true", "")
		waited <- r
	}()
	rest := streamAs(t, other, writer)
	leader.Do("DELETE", "/v1/tokens/ci_1", "").Expect(t, 200)
	expectProblem(t, other.As(writer).Do("GET", "/v1/tenants", ""), 401, "unauthorized")
	expectProblem(t, <-waited, 401, "unauthorized")
	trail := rest()
	expectText(t, trail, "token_created")

	other.As(grant(t, leader, "once", `"role": "admin"`)).Do("DELETE", "/v1/tokens/once", "").Expect(t, 200)
	brief := grant(t, leader, "brief", `"role": "read", "expires_in": "5s"`)
	rest = streamAs(t, other, brief)

	leader.Stop()
	expect(t, "without a quorum", other.As(reader).Do("GET", "/v1/tenants", "").Expect(t, 200).Header.Get("Lintel-Stale"), "true")
	rest()
	expectText(t, other.As(brief).Do("GET", "/v1/tenants", "").Expect(t, 401).Body, "expired")

	kept := shown + trail + leader.Output() + other.Output()
	files, _ := filepath.Glob(filepath.Join(leader.DataDir, "raft", "*"))
	for _, file := range files {
		content, _ := os.ReadFile(file)
		kept += string(content)
	}
	expectText(t, kept, `"name":"dash","hash"`)
	for _, secret := range []string{operatorToken, reader, writer} {
		expect(t, "a secret is kept or shown", strings.Contains(kept, secret), false)
	}
}

func TestAScopedTokenSeesAndChangesOnlyItsOwn(t *testing.T) {
	t.Parallel()
	n, origin := oneNode(t, harness.Workers(1), harness.Flags("--allow-faults")), harness.NewOrigin(t, "a", 200)
	line := func(name, host, more string) string {
		return fmt.Sprintf(`{"name": %q, "labels": {"team": "web"}, %s%s`, name, more, origin.Document(host)[1:]) + "\n"
	}
	for _, profile := range []string{"base", "gold"} {
		n.Do("PUT", "/v1/profiles/"+profile+"?wait=true", `{"labels": {"plan": "x"}}`).Expect(t, 200)
	}
	theirs := n.Deploy("rival", line("rival", "taken.acme.test", ""))
	mixed := harness.Decode[harness.Rollout](t, n.Do("POST", "/v1/tenants?wait=true",
		line("acme-old", "elsewhere.test", "")+line("rival-wild", "*.eu.acme.test", "")).Expect(t, 200))
	n.Do("POST", "/v1/tenants/rival/quarantine", "").Expect(t, 200)

	token := grant(t, n, "acme", `"role": "write", "tenants": ["acme-*"], "hosts": ["*.acme.test"], "origins": ["127.0.0.1"], "profiles": ["base"]`)
	acme, rest := n.As(token), streamAs(t, n, token)
	own := acme.Deploy("acme-shop", line("acme-shop", "shop.acme.test", `"profile": "base", `))
	expect(t, "its tenant's answer", n.Visit("shop.acme.test"), origin.Answer())
	acme.Deploy("acme-old", line("acme-old", "old.eu2.acme.test", ""))

	var seen string
	for _, c := range []struct {
		call, body string
		status     int
	}{
		{"PUT /v1/tenants/other", line("other", "a.acme.test", ""), 403},
		{"PUT /v1/tenants/acme-a", line("acme-a", "a.test", ""), 403},
		{"PUT /v1/tenants/acme-a", line("acme-a", "taken.acme.test", ""), 409},
		{"PUT /v1/tenants/acme-a?dry_run=true", line("acme-a", "taken.acme.test", ""), 409},
		{"PUT /v1/tenants/acme-a", line("acme-a", "a.eu.acme.test", ""), 409},
		{"PUT /v1/tenants/acme-a", line("acme-a", "a.acme.test", `"profile": "gold", `), 403},
		{"PUT /v1/tenants/acme-a", line("acme-a", "a.acme.test", `"profile": "none", `), 403},
		{"PUT /v1/tenants/acme-a", harness.WithFault(origin.Document("a.acme.test"), "crash", "taste", "0s"), 403},
		{"PUT /v1/tenants/acme-a", `{"hosts": ["a.acme.test"], "origins": ["http://127.0.0.2:9"]}`, 422},
		{"POST /v1/tenants", line("acme-a", "a.acme.test", "") + line("other", "b.acme.test", ""), 403},
		{"POST /v1/tenants/acme-old/rollback", `{"revision": 1}`, 403},
		{"POST /v1/rollouts/" + theirs.ID + "/abort", "", 404},
		{"POST /v1/rollouts/" + mixed.ID + "/abort", "", 403},
		{"GET /v1/rollouts/" + theirs.ID, "", 404},
		{"GET /v1/rollouts/" + mixed.ID, "", 200},
		{"GET /v1/rollouts", "", 200},
		{"GET /v1/hosts/taken.acme.test", "", 404},
		{"GET /v1/hosts/shop.acme.test", "", 200},
		{"GET /v1/quarantine", "", 200},
		{"GET /v1/tenants?selector=team=web", "", 200},
		{"GET /v1/tenants/acme-old/status", "", 200},
		{"GET /metrics", "", 403},
	} {
		method, path, _ := strings.Cut(c.call, " ")
		got := acme.Do(method, path, c.body)
		if seen += got.Body; got.Status != c.status {
			t.Errorf("%s %s: got %v, want %d", c.call, c.body, got, c.status)
		}
	}
	for _, path := range []string{"/v1/tenants/rival", "/v1/tenants/absent", "/v1/tenants/rival/revisions", "/v1/node/tenants/rival"} {
		expectProblem(t, acme.Do("GET", path, ""), 403, "out_of_scope")
	}
	expect(t, "its total", acme.Tenants("limit=1").Total, 2)
	export := acme.Do("GET", "/v1/tenants", "", "Accept: application/x-ndjson").Body
	expect(t, "lines of its export", strings.Count(export, "\n"), 2)

	// A rollback is held to the origins of whoever asks for it.
	public := n.As(grant(t, n, "public", `"role": "write", "tenants": ["acme-*"]`))
	expectText(t, public.Do("POST", "/v1/tenants/acme-old/rollback", `{"revision": 1}`).Expect(t, 422).Body, "allowed origins")

	// Another's failed request is as unknown as one that never was.
	n.Deploy("rival-down", `{"hosts": ["down.test"], "origins": ["`+harness.NewOrigin(t, "down", 500).URL+`"]}`)
	failed := "/v1/requests/" + harness.NewAPI(t, n.HTTP).Do("GET", "/", "", "Host: down.test").Header.Get("X-Request-Id")
	harness.Eventually(t, "the failure is known", func() error { _, err := harness.Get[struct{}](n.API, failed); return err })
	acme.Do("GET", failed, "").Expect(t, 404)

	acme.Do("POST", "/v1/rollouts/"+own.ID+"/abort", "").Expect(t, 200)
	acme.Do("POST", "/v1/tenants?wait=true&prune=true&selector=team=web", line("acme-new", "new.acme.test", "")).Expect(t, 200)
	expect(t, "its tenants after a prune", acme.Tenants("").Total, 1)
	expect(t, "all tenants", n.Tenants("").Total, 4)

	n.Do("DELETE", "/v1/tokens/acme", "").Expect(t, 200)
	trail := rest()
	expectText(t, trail, "acme-shop: revision 1", `"author":"acme"`)
	if seen += export + trail; strings.Contains(seen, "rival") || strings.Contains(trail, "token_") {
		t.Errorf("it saw what is not its own: %s", seen)
	}
}

func TestTheAdminAPIUnderTLSFollowsItsFiles(t *testing.T) {
	t.Parallel()
	dir := harness.Dir(t)
	write := func(name, content string) string {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		return filepath.Join(dir, name)
	}
	oldCA, newCA := harness.NewCA(t), harness.NewCA(t)
	oldPair, newPair := oldCA.Issue("127.0.0.1"), newCA.Issue("127.0.0.1")
	n := harness.NewNode(t, "n1", harness.Workers(1), harness.Flags("--admin-token-file", write("token", "\uFEFF"+operatorToken+"\r\n"),
		"--admin-tls-cert", write("cert", oldPair.Certificate), "--admin-tls-key", write("key", oldPair.Key)))
	n.Start()
	call := func(ca *harness.CA, token string) error {
		c, err := client.New(n.Admin, token, write("ca", ca.PEM))
		if err != nil {
			return err
		}
		response, err := c.Do(t.Context(), http.MethodGet, "/v1/node", nil)
		if err != nil {
			return err
		}
		return response.Body.Close()
	}
	harness.Eventually(t, "it answers", func() error { return call(oldCA, operatorToken) })
	if problem, ok := errors.AsType[*client.Problem](call(oldCA, "")); !ok || problem.Code != "unauthorized" {
		t.Errorf("without the token: %v", problem)
	}
	write("cert", newPair.Certificate)
	expect(t, "with half of the new pair", call(oldCA, operatorToken), nil)
	write("key", newPair.Key)
	expect(t, "with all of it", call(newCA, operatorToken), nil)
}
