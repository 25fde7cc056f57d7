package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"lintel/e2e/harness"
)

type postureReport struct {
	Goal, Status string
	Stale        bool
	Parts        []struct{ Name, Status string }
}

func (r postureReport) unmet() string {
	var names []string
	for _, p := range r.Parts {
		if p.Status != "met" {
			names = append(names, p.Name+":"+p.Status)
		}
	}
	return strings.Join(names, " ")
}

// printedFor returns the commands that a screen of doctor gives for a part.
func printedFor(t *testing.T, screen, part string) (commands []string) {
	t.Helper()
	section := regexp.MustCompile(`(?m)^  not met +` + part + ` .*\n(      .*\n)+`).FindString(screen)
	for _, match := range regexp.MustCompile(`run:  (.*)`).FindAllStringSubmatch(section, -1) {
		commands = append(commands, match[1])
	}
	if len(commands) == 0 {
		t.Fatalf("no command for %s in:\n%s", part, screen)
	}
	return commands
}

// shortLived makes a pair that expires in a week.
func shortLived(t *testing.T, host string) harness.KeyPair {
	return pairEnding(t, host, time.Now().AddDate(0, 0, 7))
}

func TestFollowingTheDoctorMeetsTheGoal(t *testing.T) {
	t.Parallel()
	for _, tool := range []string{"curl", "jq"} {
		if _, err := exec.LookPath(tool); err != nil {
			t.Skipf("the printed commands need %s", tool)
		}
	}
	const token = "the-admin-token-of-the-doctors-test"
	n, dir := oneNode(t, harness.Workers(1), harness.Token(token), harness.Flags("--zone", "a")), harness.Dir(t)
	file := func(name, text string) string {
		mustWork(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
		return filepath.Join(dir, name)
	}
	tokenFile, origin, renewed := file("token", token), harness.NewOrigin(t, "first", http.StatusOK), harness.NewCA(t).Issue(shop, "blog.example")
	doctor := func(args ...string) harness.Result {
		return harness.Run(t, dir, append([]string{"doctor", "--admin", n.Admin, "--admin-token-file", tokenFile}, args...)...)
	}
	n.Do(http.MethodPut, "/v1/certificates/blog?wait=true", shortLived(t, "blog.example").JSON()).Expect(t, http.StatusOK)
	n.Do(http.MethodPut, "/v1/profiles/saas?wait=true", fmt.Sprintf(`{"origin_groups": {"default": {"origins": [%q]}}}`, origin.URL)).Expect(t, http.StatusOK)
	n.Deploy("blog", `{"hosts": ["blog.example"], "profile": "saas", "tls": {"certificate_ref": "blog"}}`)
	n.Deploy("shop", fmt.Sprintf(`{"hosts": [%q], "origins": [%q], "tls": %s}`, shop, origin.URL, shortLived(t, shop).JSON()))
	expectProblem(t, n.Do(http.MethodPatch, "/v1/policy", `{"goal": "rack"}`), http.StatusUnprocessableEntity, "invalid_document")
	expectProblem(t, n.Do(http.MethodGet, "/v1/posture?goal=rack", ""), http.StatusBadRequest, "invalid_parameter")
	expect(t, "a drill's faults", faults(expectProblem(t, n.Do(http.MethodPost, "/v1/drills", `{"name": "a\nb"}`), http.StatusUnprocessableEntity, "invalid_document")), "1:name 1:passed")
	n.Do(http.MethodPatch, "/v1/policy", `{"goal": "zone"}`).Expect(t, http.StatusOK)

	before := doctor()
	expect(t, "the exit code at first", before.Code, 1)
	expectText(t, before.Stdout, "the loss of a zone. It is not met", "2 of 2: blog (default), shop (default)", "near expiry: 2 of 2")

	blanks := []string{
		"<TOKEN_FILE>", tokenFile, "<ORIGIN_URL>", harness.NewOrigin(t, "second", http.StatusOK).URL, "<HEALTH_PATH>", "/",
		"<CERTIFICATE_FILE>", file("certificate", renewed.Certificate), "<KEY_FILE>", file("key", renewed.Key),
		"<BACKUP_DIR>", harness.Dir(t), "<IDENTITY_FILE>", "identity",
	}
	// The drills would take minutes.
	expectText(t, printedFor(t, before.Stdout, "drill")[0], "lintel drill --all --record --admin")
	n.Do(http.MethodPost, "/v1/drills", `{"name": "lose a zone", "passed": true}`).Expect(t, http.StatusCreated)
	for _, part := range []string{"origins", "probes", "certificates", "backup"} {
		for _, command := range printedFor(t, before.Stdout, part) {
			shell := exec.CommandContext(t.Context(), "sh", "-c", `lintel() { "$0" "$@"; }; `+strings.NewReplacer(blanks...).Replace(command), harness.Binary())
			shell.Dir, shell.Env = dir, append(os.Environ(), "no_proxy=*")
			out, err := shell.CombinedOutput()
			if err != nil {
				t.Fatalf("%s: %v: %s", command, err, out)
			}
			if key := regexp.MustCompile(`age1\w+`).Find(out); key != nil {
				blanks = append(blanks, "<PUBLIC_KEY>", string(key))
			}
		}
	}
	var added []*harness.Command
	for i, command := range printedFor(t, before.Stdout, "voters") {
		at := harness.Reserve(t)
		fill := strings.NewReplacer(append(blanks, "<DATA_DIR>", filepath.Join(dir, fmt.Sprint("new", i)), "<OTHER_ZONE>", fmt.Sprint("new", i),
			"<CLUSTER_ADDRESS>", at.Cluster, "<HTTP_ADDRESS>", at.HTTP, "<HTTPS_ADDRESS>", at.HTTPS)...)
		// They share a machine, which the command does not expect.
		added = append(added, harness.Start(t, dir, slices.Concat(strings.Fields(fill.Replace(command))[1:], []string{"--admin", at.Admin, "--workers", "1"})...))
	}
	awaitMembership(t, n, "the votes have moved", func(m harness.Membership) bool { return m.SurvivesZoneLoss })
	harness.Eventually(t, "the goal is met", func() error {
		var report postureReport
		if after := doctor("--json"); json.Unmarshal([]byte(after.Stdout), &report) != nil || after.Code != 0 || report.unmet() != "fallback:not_met" {
			return fmt.Errorf("%+v", after)
		}
		return nil
	})
	tried := harness.Decode[postureReport](t, n.Do(http.MethodGet, "/v1/posture?goal=region", ""))
	expect(t, "another goal, for which no node has a label", tried.Goal+" "+tried.Status, "region not_evaluated")

	for _, c := range added {
		c.Kill()
	}
	harness.Eventually(t, "the lost quorum is reported", func() error {
		if r := doctor(); r.Code != 1 || !strings.Contains(r.Stdout, "zone. It is not met.\nThis node cannot reach a leader") || !strings.Contains(r.Stdout, "lost already") {
			return fmt.Errorf("%+v", r)
		}
		return nil
	})
	n.Kill()
	expect(t, "the exit code with nobody to ask", doctor().Code, 2)
}
