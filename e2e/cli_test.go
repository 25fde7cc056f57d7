package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"lintel/e2e/harness"
)

// desk is where an operator works: a directory, and a node to ask.
type desk struct {
	t         *testing.T
	dir       string
	node      *harness.Node
	tokenFile string
}

func (d desk) write(name, text string) {
	d.t.Helper()
	path := filepath.Join(d.dir, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		d.t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		d.t.Fatal(err)
	}
}

func (d desk) start(line string) *harness.Command {
	return harness.Start(d.t, d.dir, append(strings.Fields(line), "--admin", d.node.Admin, "--admin-token-file", d.tokenFile)...)
}

// run expects an exit code, and some texts on either stream. It returns standard output.
func (d desk) run(line string, code int, says ...string) string {
	d.t.Helper()
	result := d.start(line).Wait()
	if result.Code != code || strings.Contains(result.Stdout, "\x1b") {
		d.t.Fatalf("lintel %s: want %d and no escapes, got %+v", line, code, result)
	}
	expectText(d.t, result.Stdout+result.Stderr, says...)
	return result.Stdout
}

func TestTheCommandLine(t *testing.T) {
	t.Parallel()
	token := strings.Repeat("t", 32)
	nodes := harness.NewCluster(t, 2, harness.Workers(1), harness.Token(token)).Nodes
	origin := harness.NewOrigin(t, "origin", http.StatusOK)
	d := desk{t, harness.Dir(t), nodes[1], "token"}
	d.write("token", token)
	d.run("policy set soak=200ms", 0, "soak: 200ms")

	t.Log("a directory goes in the order of use")
	shopFile := fmt.Sprintf("# ours\r\nhosts: [shop.test]\r\nlabels: {team: web}\r\norigins:\r\n  - %s\r\n", origin.URL)
	pair := harness.NewCA(t).Issue("*.saas.test")
	d.write("edge/shop.yaml", "\ufeff"+shopFile)
	d.write("edge/shop.yaml~", "stale")
	d.write("edge/certificates/wild.pem", pair.Certificate+pair.Key)
	d.write("edge/profiles/saas.yaml", "origins: ["+origin.URL+"]\ntls: {certificate_ref: wild}")
	d.write("edge/customers.ndjson", `{"name": "a", "hosts": ["a.saas.test"], "profile": "saas"}`+"\n")
	d.write("edge/blocks/flood.yaml", "cidrs: [192.0.2.0/24]\ntenant: shop")
	expectText(t, succeed(t, d.dir, "validate", "edge"), "valid: 5 documents")
	d.run("apply -f edge --soak", 0, "canary: passed", "wave-1: passed", "is complete: shop, a", "is complete: blocks/flood")
	for _, n := range nodes {
		expect(t, "shop", n.Visit("shop.test"), origin.Answer())
	}

	t.Log("what get prints, apply takes back")
	d.write("copies.yaml", d.run("get shop", 0)+"---\n"+d.run("get certificates/wild", 0, "(masked)"))
	d.write("export.ndjson", d.run("get --export --selector team=web", 0, `{"name":"shop",`))
	d.run("apply copies.yaml", 0, "certificates/wild: unchanged\nshop: unchanged")
	d.run("apply export.ndjson", 0, "tenants: unchanged")
	d.run("get --limit 1", 0, "a.saas.test", "--after a")
	d.run("get blocks", 0, "192.0.2.0/24")

	t.Log("a bad change is planned, refused or rolled back")
	d.write("shop.yaml", shopFile+"routes:\n  - paths: [api]\n")
	d.write("b.yaml", "hosts: [b.saas.test]\nprofile: saas")
	d.run("apply shop.yaml b.yaml", 1, "shop.yaml:7: routes[0].paths[0]: ")
	d.run("apply shop.yaml b.yaml --partial", 0, "shop.yaml:7: ", "1 tenant left out", "is complete")
	d.write("shop.yaml", shopFile+"routes:\n  - paths: [/api/*]\n")
	// A worker that is slow to give its sample is left out of a replay.
	harness.Eventually(t, "the plan has the replay", func() error {
		if plan := d.run("plan -f shop.yaml", 0, "update shop", "+ routes"); !strings.Contains(plan, "would now get 404") {
			return errors.New(plan)
		}
		return nil
	})
	d.write("shop.yaml", strings.Replace(shopFile, origin.URL, "http://"+harness.Reserve(t).HTTP, 1))
	d.run("apply -f shop.yaml", 3, "canary: failed", "origins  ", "wave-1: skipped", "was rolled back: shop")
	d.run("status shop", 0, "shop is at revision 1, since revision 2 was rolled back")
	d.run("get shop --revision 1 --json", 0, origin.URL)

	t.Log("Ctrl-C leaves a rollout running")
	d.run("policy set canary_bake=1h", 0)
	following := d.start("delete shop")
	id := following.AwaitOutput(`(?s)rollout (\w+) is running.*canary: running`)[1]
	following.SignalAll(syscall.SIGINT)
	if left := following.Wait(); left.Code != 2 || !strings.Contains(left.Stderr, "goes on: `lintel rollouts follow "+id) {
		t.Errorf("Ctrl-C gave %+v", left)
	}
	d.run("rollouts pause "+id, 0, "is paused in canary")
	d.run("status", 0, "The cluster is healthy: 2 of 2 nodes alive", id+" is paused")
	d.run("rollouts resume "+id, 0, "is running")
	d.run("rollouts abort "+id, 0, "is rolled back")
	d.run("rollouts follow", 3, id)
	d.run("policy set canary_bake=200ms", 0)

	t.Log("a pruned tenant comes back by a rollback, and a deleted one from a backup")
	recipient := succeed(t, d.dir, "backup", "keygen", "key")
	d.run("backup saved --json --recipient "+recipient, 0, `"file": "saved"`)
	expectText(t, succeed(t, d.dir, "backup", "verify", "saved", "--identity", "key", "--json"), `"tenants": 3`)
	d.write("blog.yaml", strings.Replace(shopFile, "shop.test", "blog.test", 1))
	d.run("apply blog.yaml --prune --selector team=web", 0, "is complete")
	d.run("status shop", 1, "(a deletion)", `there is no tenant "shop"`)
	d.run("rollback shop", 0, "is complete")
	d.run("restore saved --identity key --dry-run", 0, "delete blog", "0 to create, 0 to update, 1 to delete")
	d.run("restore saved --identity key", 0, "canary: passed", "is complete")
	expect(t, "shop at last", nodes[0].Visit("shop.test"), origin.Answer())

	testLookingAfter(t, d)
	testCompletionInBash(t, d)
}

func testLookingAfter(t *testing.T, d desk) {
	live := d.start("events --follow --json")
	live.AwaitOutput(`"type":"aborted"`)
	d.run("purge shop /a.css --tag blue", 0, "purged shop on n1, n2")
	live.AwaitOutput(`"type":"purge"`)
	live.Stop()
	d.run("events --since 1h", 0, "rolled_back", "purge")
	d.run("nodes drain n1", 0)
	d.run("nodes", 0, "alive,drained")
	d.run("nodes undrain n1", 0, "undrained n1")

	scoped := d
	scoped.tokenFile = "ci.token"
	d.write("ci.token", d.run("token create ci --role write --tenant a --expires 1h", 0))
	if listed := scoped.run("get", 0, "a.saas.test"); strings.Contains(listed, "shop") {
		t.Errorf("a scoped token sees:\n%s", listed)
	}
	scoped.run("delete shop", 1)
	for _, read := range []string{"status", "status shop", "get", "get checkpoints", "rollouts", "nodes", "policy show", "token list", "plan b.yaml"} {
		if text := d.run(read+" --json", 0); !json.Valid([]byte(text)) {
			t.Errorf("%s --json printed %s", read, text)
		}
	}
	d.run("token revoke ci", 0, "revoked ci")
	scoped.run("get", 2)
}

func testCompletionInBash(t *testing.T, d desk) {
	if _, err := exec.LookPath("bash"); err != nil {
		t.Log("completion is not tried, since there is no bash")
		return
	}
	const script = `eval "$("$0" completion bash)"; COMP_LINE=$1 COMP_POINT=${#1}; _lintel "$0"; echo "${COMPREPLY[@]}"`
	// It gives the cluster a second, which a busy machine may not keep to.
	harness.Eventually(t, "bash completes a tenant's name", func() error {
		bash := exec.Command("bash", "-c", script, harness.Binary(), "lintel status --admin "+d.node.Admin+" --admin-token-file token sh")
		bash.Dir = d.dir
		said, err := bash.CombinedOutput()
		if err == nil && string(said) != "shop\n" {
			err = fmt.Errorf("it said %q", said)
		}
		return err
	})
}
