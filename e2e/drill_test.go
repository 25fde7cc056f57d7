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

// These use mass-delete, which has no time limit for a busy machine to miss. `make drills` runs all.

type drillOutcome struct {
	Name, Error, Logs string
	Passed            bool
	TimeToDetect      *int `json:"time_to_detect_ms"`
	Tenants           []struct {
		Name             string
		Victim           bool
		Requests, Failed int
	}
	Checks []struct {
		Claim, Measured string
		Passed          bool
	}
}

// onlyOutcome reads what --json printed for one drill.
func onlyOutcome(t *testing.T, result harness.Result) drillOutcome {
	t.Helper()
	var report struct{ Drills []drillOutcome }
	if err := json.Unmarshal([]byte(result.Stdout), &report); err != nil || len(report.Drills) != 1 {
		t.Fatalf("%v: %+v", err, result)
	}
	outcome := report.Drills[0]
	t.Cleanup(func() { _ = os.RemoveAll(outcome.Logs) })
	return outcome
}

// stageOf returns the directory of a drill's cluster.
func stageOf(drill *harness.Command) string { return drill.AwaitOutput(`cluster of \d+ in (\S+)\.`)[1] }

// leftovers names what there still is of a drill's cluster.
func leftovers(dir string) error {
	processes, err := exec.Command("ps", "-A", "-ww", "-o", "args").Output()
	if err != nil {
		return err
	}
	for line := range strings.Lines(string(processes)) {
		if strings.Contains(line, dir) {
			return fmt.Errorf("%s still runs", line)
		}
	}
	if _, err := os.Stat(dir); !errors.Is(err, os.ErrNotExist) {
		return fmt.Errorf("%s is still there", dir)
	}
	return nil
}

func TestADrillPassesWithAUsersTenantsAndTouchesNothingOfTheirs(t *testing.T) {
	t.Parallel()
	dir, theirs := harness.Dir(t), harness.NewOrigin(t, "theirs", http.StatusOK)
	n := oneNode(t, harness.Workers(1), harness.Flags("--region", "eu"))
	n.Do(http.MethodPut, "/v1/datasets/local?wait=true", "127.0.0.1/32\n").Expect(t, http.StatusOK)
	n.Do(http.MethodPut, "/v1/profiles/saas?wait=true",
		fmt.Sprintf(`{"origin_groups": {"default": {"origins": [%q], "probe": {"interval": "100ms"}}}}`, theirs.URL)).Expect(t, http.StatusOK)
	n.Do(http.MethodPost, "/v1/tenants?wait=true", strings.ReplaceAll(`
{"name": "api-only", "hosts": ["api.example"], "origins": [URL], "routes": [{"paths": ["/v1/*"]}]}
{"name": "closed", "hosts": ["closed.example"], "origins": [URL], "waf": {"rules": [{"name": "listed", "when": [{"field": "client_ip", "op": "in_list", "values": ["local"]}], "action": "block"}]}}
{"name": "moved", "hosts": ["moved.example"], "origins": [URL], "routes": [{"https_redirect": true}]}
{"name": "shop", "hosts": ["*.shop.example"], "profile": "saas", "placement": {"regions": ["eu"]}, "limits": {"requests_per_second": 1}}
`, "URL", fmt.Sprintf("%q", theirs.URL))).Expect(t, http.StatusOK)
	key := strings.TrimSpace(harness.Run(t, dir, "backup", "keygen", "key").Stdout)
	expect(t, "the backup's exit code", harness.Run(t, dir, "backup", "file", "--admin", n.Admin, "--recipient", key).Code, 0)
	n.Kill()
	expectFailure(t, harness.Run(t, dir, "drill", "mass-delete", "--from", "file"), "--identity")
	expectFailure(t, harness.Run(t, dir, "drill", "mass-delete", "--from", "file", "--identity", "key", "--report", "file"), "is the backup")
	before := theirs.Requests()

	drill := harness.Start(t, dir, "drill", "mass-delete", "--from", "file", "--identity", "key", "--json", "--report", "report.html")
	stage := stageOf(drill)
	drill.AwaitOutput("The victim is|FAILED")
	result := drill.Wait()
	outcome := onlyOutcome(t, result)
	if result.Code != 0 || !outcome.Passed || outcome.TimeToDetect == nil || outcome.Logs != "" {
		t.Fatalf("it ended with %d:\n%s", result.Code, result.Stderr)
	}
	expectText(t, result.Stderr, "4 of its 4 tenants", "Left out: probes", "varies: api-only.", "closed (403), moved (308) and shop (200)", "The victim is shop.")
	expect(t, "tenants with visitors", len(outcome.Tenants), 7)
	expect(t, "requests to the user's origin", theirs.Requests(), before)
	mustWork(t, leftovers(stage))
	page, err := os.ReadFile(filepath.Join(dir, "report.html"))
	mustWork(t, err)
	expectText(t, string(page), "<svg", "shop (victim)", "The job is refused with no selector")
}

func TestTheSameDrillFailsWithoutItsDefence(t *testing.T) {
	t.Parallel()
	own := oneNode(t, harness.Workers(1))
	drill := harness.StartDefenceless(t, harness.Dir(t), "drill", "mass-delete", "--json", "--record", "--admin", own.Admin)
	stage := stageOf(drill)
	drill.AwaitOutput("The victim is|FAILED")
	result := drill.Wait()
	outcome := onlyOutcome(t, result)
	if result.Code != 1 || outcome.Passed || outcome.Error != "" {
		t.Fatalf("it ended with %d:\n%s", result.Code, result.Stderr)
	}
	var failed strings.Builder
	for _, check := range outcome.Checks {
		if !check.Passed {
			fmt.Fprintf(&failed, "%s: %s\n", check.Claim, check.Measured)
		}
	}
	expectText(t, failed.String(), "with no selector: it was accepted", "still there: 1 of 6", "No request fails", "got 404 from Lintel")
	expect(t, "tenants with visitors", len(outcome.Tenants), 4)
	for _, tenant := range outcome.Tenants {
		if tenant.Failed == 0 || tenant.Failed == tenant.Requests {
			t.Errorf("%+v should have been served until it was deleted", tenant)
		}
	}

	expectText(t, result.Stderr, "logs are in "+outcome.Logs)
	_, err := os.Stat(filepath.Join(outcome.Logs, "n3.log"))
	mustWork(t, errors.Join(err, leftovers(stage)))
	expectText(t, own.Do(http.MethodGet, "/v1/posture", "").Body, `\"lintel drill mass-delete\", failed`)
}

func TestAnInterruptedDrillLeavesNothingBehind(t *testing.T) {
	t.Parallel()
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGKILL} {
		drill := harness.Start(t, harness.Dir(t), "drill", "late-crash", "hang")
		stage := stageOf(drill)
		drill.AwaitOutput("The victim is")
		if err := leftovers(stage); err == nil || !strings.Contains(err.Error(), "still runs") {
			t.Fatalf("its processes are not in sight: %v", err)
		}
		drill.SignalAll(signal)
		result := drill.Wait()
		if signal == syscall.SIGKILL {
			harness.Eventually(t, "the sweeper has cleared up", func() error { return leftovers(stage) })
			continue
		}
		mustWork(t, leftovers(stage))
		if result.Code != 1 || !strings.Contains(result.Stderr, "interrupted") || strings.Count(result.Stdout, "To pass") > 1 {
			t.Errorf("it ended as %+v", result)
		}
	}
}

func TestDrillsAreListedAndMistakesNamed(t *testing.T) {
	t.Parallel()
	dir := harness.Dir(t)
	expectText(t, harness.Run(t, dir, "drill").Stdout, "poison-config", "fleet-down")
	for want, args := range map[string][]string{
		`no drill "hung"`: {"drill", "hang", "hung"},
		"but not both":    {"drill", "hang", "--all"},
		"needs the name":  {"drill", "--report", "page.html"},
		"no such file":    {"drill", "hang", "--report", "nowhere/page.html"},
	} {
		expectFailure(t, harness.Run(t, dir, args...), want)
	}
}
