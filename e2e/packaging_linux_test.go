package e2e

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/prometheus/procfs"

	"lintel/e2e/harness"
)

// inContainer makes a command process 1 of a namespace, with a /proc of its own, for as long as unshare lives.
var inContainer = []string{"unshare", "--map-root-user", "--pid", "--fork", "--kill-child", "--mount-proc"}

// childrenOf returns the children of a process by their sub-command. That of a zombie is empty.
func childrenOf(t *testing.T, parent int) map[string]int {
	all, err := procfs.AllProcs()
	if err != nil {
		t.Fatal(err)
	}
	children := map[string]int{}
	for _, p := range all {
		if stat, err := p.Stat(); err == nil && stat.PPID == parent {
			args, _ := p.CmdLine()
			children[append(args, "", "")[1]] = p.PID
		}
	}
	return children
}

func killAndAwaitReaping(t *testing.T, pid int) {
	t.Helper()
	if pid == 0 {
		t.Fatal("there is no such process")
	}
	if err := syscall.Kill(pid, syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	harness.Eventually(t, "the process is reaped", func() error {
		if stat, err := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat"); err == nil {
			return fmt.Errorf("%s", stat)
		}
		return nil
	})
}

func TestAsProcessOneANodeReapsOutlivesACrashAndStops(t *testing.T) {
	t.Parallel()
	if said, err := exec.Command(inContainer[0], slices.Concat(inContainer[1:], []string{"true"})...).CombinedOutput(); err != nil {
		t.Skipf("there are no namespaces to be had: %v: %s", err, strings.TrimSpace(string(said)))
	}
	refused := harness.NewNode(t, "refused", harness.Workers(0))
	refused.Under(inContainer...)
	refused.Start()
	result := refused.Wait()
	expect(t, "the exit code of a node that cannot start", result.Code, 1)
	expect(t, "times that it says why", strings.Count(result.Stderr, "lintel:"), 1)

	n, origin := harness.NewNode(t, "n1", harness.Workers(1)), harness.NewOrigin(t, "origin", http.StatusOK)
	n.Under(inContainer...)
	n.Restart()
	defer n.Kill() // after a failure: unshare passes no signal on
	n.Do(http.MethodPatch, "/v1/policy", `{"canary_bake": "200ms"}`).Expect(t, http.StatusOK)
	n.Deploy("shop", origin.Document(shop))
	first := childrenOf(t, n.ProcessID())["node"]
	traffic := harness.StartTraffic(t, shop, n)

	killAndAwaitReaping(t, childrenOf(t, first)["node"])
	n.AwaitReady()
	killAndAwaitReaping(t, childrenOf(t, first)["master"]) // an orphan, by now
	n.Deploy("blog", origin.Document("blog.test"))
	expectNoFailedRequest(t, traffic, n, origin.Answer())

	if err := syscall.Kill(first, syscall.SIGTERM); err != nil {
		t.Fatal(err)
	}
	n.AwaitCleanExit()
}
