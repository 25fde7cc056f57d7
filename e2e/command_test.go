package e2e

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"lintel/e2e/harness"
)

// addresses are what a node prints as it starts.
type addresses struct{ http, admin, cluster string }

func printed(c *harness.Command) addresses {
	match := c.AwaitOutput(`http +(\S+)\n.*\n +admin +(\S+)\n +cluster +(\S+)\n`)
	return addresses{match[1], match[2], match[3]}
}

// These take turns, since both use the default ports.
func TestFirstSteps(t *testing.T) {
	t.Parallel()
	t.Run("quick start", testQuickStart)
	t.Run("demo", testDemo)
}

func testQuickStart(t *testing.T) {
	dir, origin := harness.Dir(t), harness.NewOrigin(t, "origin", http.StatusOK)
	nodes := []*harness.Command{harness.Start(t, dir, "node", "--data-dir", "n1")}
	first := printed(nodes[0])
	for i := 2; i <= 5; i++ {
		nodes = append(nodes, harness.Start(t, dir, "node", "--data-dir", fmt.Sprint("n", i), "--join", first.cluster))
	}
	api := harness.NewAPI(t, strings.Replace(first.admin, "127.0.0.1", "localhost", 1))
	api.Do(http.MethodPatch, "/v1/policy", `{"canary_bake": "200ms", "wave_bake": "200ms"}`).Expect(t, http.StatusOK)
	api.Deploy("shop", origin.Document("shop.localhost"))

	expectServes := func(a addresses) {
		_, port, _ := net.SplitHostPort(a.http)
		harness.Eventually(t, a.http+" serves the tenant", func() error {
			if got := harness.Visit(a.http, "shop.localhost:"+port, "/"); got != origin.Answer() {
				return errors.New(got.String())
			}
			return nil
		})
	}
	for _, n := range nodes {
		expectServes(printed(n))
	}

	t.Log("a node keeps its addresses, though lower ones are free again")
	for _, i := range []int{0, 4} {
		expectText(t, harness.Run(t, dir, "stop", "--data-dir", fmt.Sprint("n", i+1)).Stdout, "stopped")
		nodes[i].AwaitCleanExit()
	}
	nodes[4].Start()
	expectServes(printed(nodes[4]))
	expectText(t, harness.Run(t, dir, "stop", "--data-dir", "n1").Stdout, "no node was running")
}

func testDemo(t *testing.T) {
	demo := harness.Start(t, harness.Dir(t), "demo")
	dir := demo.AwaitOutput(`nodes in (\S+)`)[1]
	demo.AwaitOutput("Ctrl-C")

	puts := regexp.MustCompile(`curl -X PUT '([^/]+)(\S+)' -d '(.*)'`).FindAllStringSubmatch(demo.Output(), -1)
	for i, status := range []int{http.StatusConflict, http.StatusOK} {
		harness.NewAPI(t, puts[i][1]).Do(http.MethodPut, puts[i][2], puts[i][3]).Expect(t, status)
	}
	demo.AwaitOutput(`(?s)rolled back in canary.*complete`)

	demo.SignalAll(syscall.SIGINT)
	demo.AwaitCleanExit()
	if _, err := os.Stat(dir); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("the demo left %s behind", dir)
	}
}

func TestWhatCannotStartSaysWhyInOneLine(t *testing.T) {
	t.Parallel()
	running := oneNode(t)
	free := harness.Reserve(t)
	node := func(more ...string) []string {
		return append([]string{"node", "--data-dir", "d", "--workers", "1", "--http", free.HTTP, "--https", free.HTTPS, "--admin", free.Admin, "--cluster", free.Cluster}, more...)
	}
	for want, args := range map[string][]string{
		"--http " + running.HTTP + ": the address is already in use":       node("--http", running.HTTP),
		"--admin " + running.Admin + ": the address is already in use":     node("--admin", running.Admin),
		"--cluster " + running.Cluster + ": the address is already in use": node("--cluster", running.Cluster),
		running.DataDir + " is locked":                                     node("--data-dir", running.DataDir),
		"--admin 0.0.0.0:7400 is not a loopback address":                   node("--admin", "0.0.0.0:7400"),
		"--cluster :7401 is not a loopback address":                        node("--cluster", ":7401"),
		`--join "7401": give a host and a port`:                            node("--join", "7401"),
		`--join "": give a host and a port`:                                node("--join", ""),
		"--workers 0":                                                      node("--workers", "0"),
		`unexpected argument "n1"`:                                         {"node", "n1"},
		"not defined: -jion":                                               {"node", "--jion", "x"},
		`no command "start"`:                                               {"start"},
		"is not a node's data directory":                                   {"stop", "--data-dir", "nowhere"},
	} {
		result := harness.Run(t, harness.Dir(t), args...)
		if result.Code != 1 || result.Stdout != "" || strings.Count(result.Stderr, "\n") != 1 || !strings.Contains(result.Stderr, want) {
			t.Errorf("%v: got %+v, want one line with %q", args, result, want)
		}
	}
	expectText(t, harness.Run(t, harness.Dir(t), "version").Stdout, "lintel 0.")
}

func TestAJoinerWaitsAndNeverFounds(t *testing.T) {
	t.Parallel()
	founder := harness.NewNode(t, "founder")
	joiner := harness.NewNode(t, "joiner", harness.Flags("--join", founder.Cluster))
	joiner.Start()
	joiner.AwaitOutput("cannot join yet.*--join " + founder.Cluster + ".*refused")
	joiner.Do(http.MethodGet, "/healthz", "").Expect(t, http.StatusOK)
	expectProblem(t, joiner.Do(http.MethodGet, "/readyz", ""), http.StatusServiceUnavailable, "not_ready")

	founder.Start()
	joiner.AwaitReady()
	expect(t, "leader", joiner.Membership().Leader, "founder")
	expect(t, "complaints", strings.Count(joiner.Output(), "connection refused"), 1)

	mistaken := harness.NewNode(t, "mistaken", harness.Flags("--join", founder.Admin))
	mistaken.Start()
	mistaken.AwaitOutput("that port speaks HTTP")
	nowhere := harness.Reserve(t).Cluster
	hidden := harness.NewNode(t, "hidden", harness.Flags("--join", founder.Cluster, "--advertise", nowhere))
	hidden.Start()
	hidden.AwaitOutput("cannot reach this node by TCP at " + nowhere + "; check --advertise")
	twin := harness.NewNode(t, "joiner", harness.Flags("--join", founder.Cluster))
	twin.Start()
	twin.AwaitOutput("already named.*choose another --name")
	expectText(t, twin.Do(http.MethodGet, "/readyz", "").Body, "turned this node away")
}

func TestStopEndsTheProcessesOfADeadNode(t *testing.T) {
	t.Parallel()
	n := oneNode(t)
	n.KillProcess("node", 0)
	expect(t, "before", n.Visit(shop), unknownHost)
	expectText(t, harness.Run(t, harness.Dir(t), "stop", "--data-dir", n.DataDir).Stdout, "stopped")
	expectText(t, n.Visit(shop).Err, "refused")
}
