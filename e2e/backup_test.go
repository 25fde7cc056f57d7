package e2e

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"lintel/e2e/harness"
)

const (
	sourceSecret = "test-secret-of-the-first-cluster-not-for-use"
	targetSecret = "test-secret-of-the-second-cluster-not-for-use"
)

type storedBackup struct{ Name, Node, Error string }

type backupRecord struct {
	Last, Failure *storedBackup
	Failures      int
}

// succeed runs a command that must, and returns what it printed.
func succeed(t *testing.T, dir string, args ...string) string {
	t.Helper()
	result := harness.Run(t, dir, args...)
	if result.Code != 0 {
		t.Fatalf("lintel %v: %+v", args, result)
	}
	return strings.TrimSpace(result.Stdout)
}

func expectFailure(t *testing.T, result harness.Result, cause string) {
	t.Helper()
	if result.Code == 0 || !strings.Contains(result.Stderr, cause) {
		t.Errorf("got %+v; want a failure for %q", result, cause)
	}
}

func deployShared(t *testing.T, api harness.API, name, document string) {
	t.Helper()
	api.Do("PUT", "/v1/"+name+"?wait=true", document).Expect(t, http.StatusOK)
}

func manyTenants(format string, count int, rest string) string {
	var lines strings.Builder
	for i := range count {
		fmt.Fprintf(&lines, `{"name": "%s", "hosts": ["%[1]s.saas.test"], %s}`+"\n", fmt.Sprintf(format, i), rest)
	}
	return lines.String()
}

func TestBackupMovesToAnotherCluster(t *testing.T) {
	t.Parallel()
	origin, ca, dir := harness.NewOrigin(t, "saas", http.StatusOK), harness.NewCA(t), harness.Dir(t)
	pair := ca.Issue("*.saas.test")
	from := oneNode(t, harness.Workers(1), harness.Secret(sourceSecret))
	to := oneNode(t, harness.Workers(1), harness.Secret(targetSecret))
	deployShared(t, from.API, "certificates/wild", pair.JSON())
	deployShared(t, from.API, "profiles/saas", fmt.Sprintf(`{"origins": [%q], "tls": {"certificate_ref": "wild"}}`, origin.URL))
	// More than one part, and named so that they sort before what they use.
	from.Do("POST", "/v1/tenants?wait=true", manyTenants("a%d", 1100, `"profile": "saas"`)).Expect(t, http.StatusOK)

	sealed := from.Do("GET", "/v1/backup", "").Expect(t, http.StatusOK).Body
	if strings.Contains(sealed, "PRIVATE KEY") || strings.Contains(sealed, "saas.test") {
		t.Fatal("the backup can be read")
	}
	again := from.Do("POST", "/v1/restore", sealed).Expect(t, http.StatusOK)
	expect(t, "changed, by a cluster's own backup", harness.Decode[harness.Rollout](t, again).Changed, false)
	expectText(t, expectProblem(t, to.Do("POST", "/v1/restore", sealed), 422, "encrypted_backup").Detail, "--secret")

	recipient := succeed(t, dir, "backup", "keygen", "key")
	succeed(t, dir, "backup", "keygen", "other-key")
	succeed(t, dir, "backup", "file", "--admin", from.Admin, "--recipient", recipient)
	expectFailure(t, harness.Run(t, dir, "backup", "file", "--admin", from.Admin), "never overwritten")
	expectText(t, succeed(t, dir, "backup", "verify", "file", "--identity", "key"), "tenants 1100, profiles 1, certificates 1")
	expectFailure(t, harness.Run(t, dir, "backup", "verify", "file", "--identity", "other-key"), "not the one at hand")
	file, err := os.ReadFile(filepath.Join(dir, "file"))
	if err != nil || os.WriteFile(filepath.Join(dir, "cut"), file[:len(file)-1], 0o600) != nil {
		t.Fatal("cannot cut the backup off: ", err)
	}
	expectFailure(t, harness.Run(t, dir, "backup", "verify", "cut", "--identity", "key"), "cut off")
	expectText(t, expectProblem(t, from.Do("POST", "/v1/restore", string(file)), 422, "encrypted_backup").Detail, "--identity")

	restore := []string{"restore", "file", "--identity", "key", "--admin", to.Admin}
	plan := succeed(t, dir, append(restore, "--tenant", "a7", "--dry-run", "--json")...)
	expectText(t, plan, `"create": 3`)
	if strings.Contains(plan, "PRIVATE KEY") || strings.Contains(plan, "could not be compared") {
		t.Errorf("the plan is %s", plan)
	}
	expectText(t, succeed(t, dir, restore...), "is complete", "and 1097 more")
	expect(t, "tenants", to.Tenants("").Total, 1100)
	response, err := harness.TLSClient(t, to.HTTPS, ca.TLSConfig("a999.saas.test")).Get("https://a999.saas.test/")
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	expect(t, "status", response.StatusCode, http.StatusOK)
}

// backupOfPair writes a backup of the certificate "own" and the tenant "shop".
func backupOfPair(certificate, tenant string) string {
	text := strings.Join([]string{`{"lintel_backup":1,"policy":{}}`, `{"name":"certificates/own"}`, certificate, `{"name":"shop"}`, tenant, ""}, "\n")
	return fmt.Sprintf(`%s{"end":{"certificates":1,"profiles":0,"tenants":1},"sha256":"%x"}`+"\n", text, sha256.Sum256([]byte(text)))
}

func TestRestoreIntoARunningCluster(t *testing.T) {
	t.Parallel()
	before, after := harness.NewOrigin(t, "before", http.StatusOK), harness.NewOrigin(t, "after", http.StatusOK)
	n := oneNode(t, harness.Workers(1))
	deployShared(t, n.API, "profiles/saas", fmt.Sprintf(`{"origins": [%q]}`, before.URL))
	n.Deploy("shop", `{"hosts": ["shop.test"], "profile": "saas"}`)
	n.Deploy("blog", before.Document("blog.test"))
	file := n.Do("GET", "/v1/backup", "").Expect(t, http.StatusOK).Body

	n.Do("DELETE", "/v1/tenants/shop?wait=true", "").Expect(t, http.StatusOK)
	n.Do("DELETE", "/v1/profiles/saas?wait=true", "").Expect(t, http.StatusOK)
	n.Deploy("blog", after.Document("blog.test"))
	n.Do("POST", "/v1/tenants?wait=true", manyTenants("new%d", 11, fmt.Sprintf(`"origins": [%q]`, after.URL))).Expect(t, http.StatusOK)

	for cause, bad := range map[string]string{
		"cut off":  strings.Split(file, `{"end"`)[0],
		"checksum": strings.Replace(file, `"hosts"`, `"hosty"`, 1),
		"newer":    strings.Replace(file, `:1,`, `:2,`, 1),
	} {
		for _, query := range []string{"confirm=11", "tenant=shop"} {
			expectText(t, expectProblem(t, n.Do("POST", "/v1/restore?"+query, bad), 422, "invalid_backup").Detail, cause)
		}
	}
	expectProblem(t, n.Do("POST", "/v1/restore?tenant=", file), 400, "invalid_parameter")
	expectProblem(t, n.Do("POST", "/v1/restore?tenant=new1", file), 404, "not_found")
	expectProblem(t, n.Do("POST", "/v1/restore", file), 409, "confirmation_required")
	expectText(t, n.Do("POST", "/v1/restore?confirm=11&dry_run=true", file).Body, `"create": 2`, `"update": 1`, `"delete": 11`)
	expect(t, "tenants after the refusals", n.Tenants("").Total, 12)

	n.Do("POST", "/v1/restore?tenant=shop&wait=true", file).Expect(t, http.StatusOK)
	expect(t, "shop", n.Visit(shop), before.Answer())
	expect(t, "blog", n.Visit("blog.test"), after.Answer())

	setPolicy(t, n, `{"frozen": true, "soak": "7m"}`)
	n.Do("POST", "/v1/restore?confirm=11&wait=true", file).Expect(t, http.StatusOK)
	expect(t, "blog", n.Visit("blog.test"), before.Answer())
	expect(t, "a tenant that the backup lacks", n.Visit("new1.saas.test"), unknownHost)
	expectText(t, n.Do("GET", "/v1/policy", "").Body, `"soak": "7m"`, `"frozen": true`)

	setPolicy(t, n, `{"frozen": false}`)
	expired := pairUntil(t, shop, 2001).JSON()
	user := func(host string) string {
		return fmt.Sprintf(`{"hosts": [%q], "origins": [%q], "tls": {"certificate_ref": "own"}}`, host, after.URL)
	}
	misfit := n.Do("POST", "/v1/restore", backupOfPair(expired, user("uncovered.test")))
	expectText(t, expectProblem(t, misfit, 422, "invalid_document").Detail, `tenant "shop"`, "uncovered.test")
	n.Do("POST", "/v1/restore?wait=true", backupOfPair(expired, user(shop))).Expect(t, http.StatusOK)
	expect(t, "shop, with a certificate that has expired", n.Visit(shop), after.Answer())

	expectText(t, expectProblem(t, n.Do("GET", "/v1/backup", ""), 409, "recipient_required").Detail, `"own"`)
	expectProblem(t, n.Do("GET", "/v1/backup?recipient=", ""), 400, "invalid_parameter")
}

func TestScheduledBackups(t *testing.T) {
	t.Parallel()
	c, dir := harness.NewCluster(t, 2, harness.Workers(1)), harness.Dir(t)
	leader := c.Leader()
	n, kept := c.Running(leader)[0], filepath.Join(dir, "kept")
	recipient := succeed(t, dir, "backup", "keygen", "key")
	expectProblem(t, n.Do("POST", "/v1/backups", ""), 409, "no_backup_directory")
	if err := os.Symlink(n.DataDir, filepath.Join(dir, "link")); err != nil {
		t.Fatal(err)
	}
	for cause, policy := range map[string]string{
		"inside the data directory": fmt.Sprintf(`{"directory": "%s/link/backups"}`, dir),
		"absolute":                  `{"directory": "backups"}`,
		"need a directory":          `{"every": "1h"}`,
		"not an age public key":     `{"recipients": ["age1"]}`,
	} {
		expectText(t, expectProblem(t, n.Do("PATCH", "/v1/policy", `{"backup": `+policy+`}`), 422, "invalid_document").Detail, cause)
	}
	schedule := func(directory, every string) {
		setPolicy(t, n, fmt.Sprintf(`{"backup": {"directory": %q, "recipients": [%q], "every": %q, "keep": 2}}`, directory, recipient, every))
	}
	await := func(what string, good func(backupRecord) bool) (record backupRecord) {
		harness.Eventually(t, what, func() (err error) {
			if record, err = harness.Get[backupRecord](n.API, "/v1/backups"); err == nil && !good(record) {
				return fmt.Errorf("%+v", record)
			}
			return err
		})
		return record
	}

	schedule(filepath.Join(dir, "key", "under-a-file"), "1s")
	await("a backup has failed", func(r backupRecord) bool { return r.Failure != nil })
	leader.AwaitOutput("a backup failed")
	if metrics := n.Do("GET", "/metrics", "").Body; !strings.Contains(metrics, "\nlintel_backup_failures_total ") || strings.Contains(metrics, "backup_failures_total 0") {
		t.Error("the metrics show no failure")
	}
	schedule(kept, "1s")
	first := await("a backup is written", func(r backupRecord) bool { return r.Last != nil && r.Failure == nil }).Last
	expect(t, "the writer", first.Node, leader.Name)
	schedule(kept, "0s")
	var last storedBackup
	for range 2 {
		last = harness.Decode[storedBackup](t, n.Do("POST", "/v1/backups", "").Expect(t, http.StatusCreated))
	}
	files, _ := filepath.Glob(filepath.Join(kept, "lintel-*"))
	if len(files) != 2 || slices.Contains(files, filepath.Join(kept, first.Name)) {
		t.Errorf("kept %v; want two that are newer than %s", files, first.Name)
	}
	if info, err := os.Stat(filepath.Join(kept, last.Name)); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the last backup is %v, %v", info, err)
	}
	expectText(t, succeed(t, kept, "backup", "verify", last.Name, "--identity", "../key"), "is whole")

	leader.Kill()
	succeed(t, dir, "backup", "stale", "--admin", n.Admin)
	expectText(t, succeed(t, dir, "backup", "verify", "stale", "--identity", "key"), "is stale")
}
