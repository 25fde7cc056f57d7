package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"syscall"
	"testing"

	"lintel/e2e/harness"
	"lintel/node/rundir"
)

// deployScripted deploys NAME.test, whose action answers 202 at once, unless the path makes it misbehave.
func deployScripted(t *testing.T, n *harness.Node, name string) {
	const source = `function handler(e) {
		if (e.request.uri == "/stuck") Array.prototype.copyWithin.call({length: 2 ** 52}, 0, 1)
		e.response.response_code = 202
		return e
	}`
	n.Deploy(name, fmt.Sprintf(`{"hosts": ["%s.test"], "origins": [%q], "routes": [{"action": "x"}],
		"actions": {"x": {"hooks": ["request"], "on_error": "reject", "javascript": %q}}}`, name, harness.NewOrigin(t, name, http.StatusOK).URL, source))
}

func runnersOf(n *harness.Node, tenant string) (pids []int) {
	for _, p := range n.Info().Processes {
		if p.Role == rundir.Runner && p.Tenant == tenant {
			pids = append(pids, p.PID)
		}
	}
	return pids
}

func awaitGone(t *testing.T, n *harness.Node, role string, pids []int) {
	t.Helper()
	harness.Eventually(t, fmt.Sprintf("the %s processes %v have ended", role, pids), func() error {
		if now := seated(n, role); slices.ContainsFunc(now, func(pid int) bool { return slices.Contains(pids, pid) }) {
			return fmt.Errorf("there are %v", now)
		}
		return nil
	})
}

// behead kills `lintel node` and then its master, so that nothing starts a runner.
func behead(t *testing.T, n *harness.Node) {
	master := n.PID(rundir.Master, 0)
	n.KillProcess("node", 0)
	expect(t, "killing the master", syscall.Kill(master, syscall.SIGKILL), nil)
	awaitGone(t, n, rundir.Master, []int{master})
}

func TestRunnersComeAndGoWithoutHarmToOthers(t *testing.T) {
	t.Parallel()
	n := harness.NewCluster(t, 1, harness.Workers(1)).Nodes[0]
	expect(t, "runners before any action", len(seated(n, rundir.Runner)), 0)
	deployScripted(t, n, "a")
	deployScripted(t, n, "b")
	served := func(when string) {
		t.Helper()
		expect(t, "a "+when, n.Visit("a.test").Status, http.StatusAccepted)
		expect(t, "b "+when, n.Visit("b.test").Status, http.StatusAccepted)
	}
	served("at first")
	a, b, worker := runnersOf(n, "a"), runnersOf(n, "b"), n.PID(rundir.Worker, 0)
	if len(a) != 1 || len(b) != 1 {
		t.Fatalf("a has the runners %v, and b %v", a, b)
	}

	expect(t, "a stuck script", harness.Visit(n.HTTP, "a.test", "/stuck").Status, http.StatusServiceUnavailable)
	awaitGone(t, n, rundir.Runner, a)
	served("after a runner's death")
	expect(t, "the other's runner", runnersOf(n, "b")[0], b[0])
	expect(t, "the worker", n.PID(rundir.Worker, 0), worker)
	expect(t, "in quarantine", n.Placement("a").Quarantined, false)

	old := seated(n, rundir.Runner)
	behead(t, n)
	served("with no master")
	n.Start()
	n.AwaitReady()
	awaitGone(t, n, rundir.Runner, old)
	served("under the next master")

	last := runnersOf(n, "a")[0]
	behead(t, n)
	expect(t, "stopping a runner", syscall.Kill(last, syscall.SIGSTOP), nil)
	expectText(t, harness.Run(t, n.DataDir, "stop", "--data-dir", n.DataDir).Stdout, "stopped")
	expect(t, "runners after lintel stop", len(seated(n, rundir.Runner)), 0)
}

func TestATenantWhoseRunnersCannotStartIsServedByAnotherNode(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, 2, harness.Workers(1))
	far, near := c.Nodes[0], c.Nodes[1]
	deployScripted(t, far, "a")
	origin := harness.NewOrigin(t, "plain", http.StatusOK)
	far.Deploy("plain", fmt.Sprintf(`{"hosts": ["plain.test"], "origins": [%q]}`, origin.URL))
	awaitBriefing(t, near, far)
	// stays reports whether a new connection is served, and by the node that it was made to.
	stays := func(host string, status int) bool {
		before := scrape(t, far)[steeredIn]
		expect(t, host, near.Visit(host).Status, status)
		return scrape(t, far)[steeredIn] == before
	}
	expect(t, "at first, it stays", stays("a.test", http.StatusAccepted), true)

	behead(t, near)
	old := seated(near, rundir.Runner)
	for _, pid := range old {
		_ = syscall.Kill(pid, syscall.SIGKILL) // the spare may have ended by itself
	}
	awaitGone(t, near, rundir.Runner, old)
	expect(t, "the request that finds out", near.Visit("a.test").Status, http.StatusServiceUnavailable)
	expect(t, "a tenant with no action stays", stays("plain.test", http.StatusOK), true)
	for range 3 {
		expect(t, "with no runner here", near.Visit("a.test").Status, http.StatusAccepted)
	}
	harness.Eventually(t, "the other node has counted them", func() error {
		if in := scrape(t, far)[steeredIn]; in != 3 {
			return fmt.Errorf("%v", in)
		}
		return nil
	})

	near.Start()
	near.AwaitReady()
	far.Kill()
	near.AwaitAnswer("a.test", harness.Answer{Status: http.StatusAccepted})
	expect(t, "its runners at home", len(runnersOf(near, "a")) > 0, true)
}
