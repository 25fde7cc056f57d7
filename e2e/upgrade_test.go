package e2e

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"lintel/e2e/harness"
)

const oldVersion, newVersion = "0.1.0", "0.2.0-variant"

func installed() harness.Option {
	return harness.Prepare(func(n *harness.Node) { n.Install(harness.Binary()) })
}

func awaitVersion(t *testing.T, want string, nodes ...*harness.Node) {
	t.Helper()
	for _, n := range nodes {
		harness.Eventually(t, n.Name+" runs "+want, func() error {
			info, err := harness.Get[harness.NodeInfo](n.API, "/v1/node")
			if err == nil && slices.ContainsFunc(info.Processes, func(p harness.Process) bool { return p.Version != want }) {
				err = fmt.Errorf("%+v", info.Processes)
			}
			return err
		})
	}
}

func awaitUpgradeState(t *testing.T, n *harness.Node, want string) {
	t.Helper()
	harness.Eventually(t, n.Name+"'s upgrade is "+want, func() error {
		info, err := harness.Get[struct{ Upgrade struct{ State string } }](n.API, "/v1/node")
		if err == nil && info.Upgrade.State != want {
			err = fmt.Errorf("it is %q", info.Upgrade.State)
		}
		return err
	})
}

// keepPosting posts on one connection until it is told to close, then on the next, and never retries.
func keepPosting(t *testing.T, n *harness.Node) (stop func() (connections int)) {
	var (
		done  atomic.Bool
		tasks sync.WaitGroup
		made  int
	)
	converse := func() error {
		conn, err := net.Dial("tcp", n.HTTP)
		if err != nil {
			return err
		}
		defer conn.Close()
		_ = conn.SetDeadline(time.Now().Add(harness.Patience))
		for replies := bufio.NewReader(conn); !done.Load(); time.Sleep(10 * time.Millisecond) {
			fmt.Fprintf(conn, "POST / HTTP/1.1\r\nHost: %s\r\nContent-Length: 2\r\n\r\nhi", shop)
			reply, err := http.ReadResponse(replies, nil)
			if err != nil {
				return err
			}
			_, err = io.Copy(io.Discard, reply.Body)
			if reply.Body.Close(); reply.StatusCode != http.StatusOK {
				return fmt.Errorf("it got %s", reply.Status)
			} else if err != nil || reply.Close {
				return err
			}
		}
		return nil
	}
	tasks.Go(func() {
		for ; !done.Load(); made++ {
			if err := converse(); err != nil {
				t.Errorf("a request on a kept connection failed: %v", err)
				return
			}
		}
	})
	stop = func() int { done.Store(true); tasks.Wait(); return made }
	t.Cleanup(func() { stop() })
	return stop
}

func TestANodeChangesBuildsUnderTraffic(t *testing.T) {
	t.Parallel()
	variant, origin := harness.Variant(t), harness.NewOrigin(t, "origin", http.StatusOK)
	tokenFile, token := filepath.Join(harness.Dir(t), "token"), strings.Repeat("k", 32)
	if err := os.WriteFile(tokenFile, []byte(token), 0o600); err != nil {
		t.Fatal(err)
	}
	n := oneNode(t, installed(), harness.DNS(), harness.Flags("--admin-token-file", tokenFile), harness.Prepare(func(n *harness.Node) { n.API = n.As(token) }))
	upgrade := func(binary string) *harness.Command {
		return harness.Start(t, harness.Dir(t), "upgrade", "--data-dir", n.DataDir, "--binary", binary)
	}
	expectFailure := func(c *harness.Command, why ...string) {
		t.Helper()
		result := c.Wait()
		expect(t, "exit code", result.Code, 1)
		expectText(t, result.Stderr, why...)
	}
	bake := func(d string) {
		n.Do(http.MethodPatch, "/v1/policy", `{"canary_bake": "`+d+`"}`).Expect(t, http.StatusOK)
	}
	n.Deploy("shop", origin.Document(shop))
	n.Deploy("unloved", origin.Document("unloved.test"))
	n.Install(variant)
	traffic, stopPosting := harness.StartTraffic(t, shop, n), keepPosting(t, n)
	pid, worker := n.PID("node", 0), n.PID("worker", 0)

	expectFailure(upgrade(tokenFile), "is not an executable file")
	expectFailure(upgrade(variant), "nothing was changed", `"unloved"`, "no taste for it")
	expect(t, "the worker after a refusal", n.PID("worker", 0), worker)
	n.Do(http.MethodDelete, "/v1/tenants/unloved?wait", "").Expect(t, http.StatusOK)

	// The new `lintel node` dies, and its supervisor starts the new file again.
	bake("1m")
	command := upgrade(variant)
	awaitUpgradeState(t, n, "baking")
	awaitVersion(t, newVersion, n)
	expect(t, "the pid after an exec", n.PID("node", 0), pid)
	n.KillProcess("node", 0)
	n.Restart()
	expectFailure(command, "went back to lintel "+oldVersion, "ended on the way")
	awaitVersion(t, oldVersion, n)

	// The new master dies. Neither exec can read the token again.
	if err := os.Rename(tokenFile, tokenFile+".away"); err != nil {
		t.Fatal(err)
	}
	stopAsking := keepAskingDNS(t, n)
	command = upgrade(variant)
	awaitUpgradeState(t, n, "baking")
	n.Signal("master", 0, syscall.SIGKILL)
	expectFailure(command, "went back to lintel "+oldVersion, "a process died (master)")
	awaitVersion(t, oldVersion, n)
	stopAsking()

	bake("200ms")
	upload, err := net.Dial("tcp", n.HTTP)
	if err != nil {
		t.Fatal(err)
	}
	defer upload.Close()
	fmt.Fprintf(upload, "POST / HTTP/1.1\r\nHost: %s\r\nContent-Length: 2\r\n\r\nh", shop)
	result := upgrade(variant).Wait()
	_ = upload.SetDeadline(time.Now().Add(harness.Patience))
	fmt.Fprint(upload, "i")
	reply, _ := io.ReadAll(upload)
	expectText(t, strings.ToLower(string(reply)), "http/1.1 200", "connection: close")
	expectText(t, result.Stdout+result.Stderr, "upgraded from lintel "+oldVersion+" to "+newVersion)
	awaitVersion(t, newVersion, n)
	n.As("").Do(http.MethodGet, "/v1/node", "").Expect(t, http.StatusUnauthorized)

	// A plain restart brings the children over too.
	if err := os.Rename(tokenFile+".away", tokenFile); err != nil {
		t.Fatal(err)
	}
	n.Install(harness.Binary())
	n.KillProcess("node", 0)
	n.Restart()
	awaitVersion(t, oldVersion, n)

	if connections := stopPosting(); connections < 2 {
		t.Errorf("the kept connection was never told to close")
	}
	if tally := traffic.Stop()[n]; !tally.Only(origin.Answer()) {
		t.Errorf("new connections got %v", tally)
	}
	expect(t, "the tenant is in quarantine", n.Placement("shop").Quarantined, false)
}

func TestAClusterChangesBuildsRingByRing(t *testing.T) {
	t.Parallel()
	variant, origin := harness.Variant(t), harness.NewOrigin(t, "origin", http.StatusOK)
	c := harness.NewCluster(t, 3, harness.Workers(1), installed())
	leader, canary := c.Leader(), c.Canary()
	other := c.Running(leader, canary)[0]
	upgrade := func(args ...string) *harness.Command {
		return harness.Start(t, harness.Dir(t), append([]string{"upgrade", "--cluster", "--admin", other.Admin}, args...)...)
	}
	policy := func(n *harness.Node, patch string) harness.Response {
		return n.Do(http.MethodPatch, "/v1/policy", patch)
	}
	leader.Deploy("shop", origin.Document(shop))
	traffic := harness.StartTraffic(t, shop, c.Nodes...)
	expectProblem(t, leader.Do(http.MethodPost, "/v1/upgrade", fmt.Sprintf(`{"sha256": "%064d", "path": "lintel"}`, 0)), http.StatusUnprocessableEntity, "invalid_document")

	// While the canary bakes, the builds are mixed. Then the next node turns out not to have the file.
	canary.Install(variant)
	policy(leader, `{"canary_bake": "1m"}`).Expect(t, http.StatusOK)
	command := upgrade("--binary", variant)
	command.AwaitOutput(canary.Name + ` \(canary\): upgraded`)
	awaitVersion(t, oldVersion, leader, other)
	expectText(t, expectProblem(t, policy(canary, `{"soak": "1s"}`), http.StatusConflict, "older_members").Detail, "needs format 2", oldVersion)
	policy(canary, `{"canary_bake": "200ms"}`).Expect(t, http.StatusOK)
	result := command.Wait()
	expect(t, "exit code", result.Code, 3)
	expectText(t, result.Stderr, "rolled back", "on "+other.Name, "put the new build there")
	awaitVersion(t, oldVersion, c.Nodes...)

	// An abort takes the canary back.
	other.Install(variant)
	leader.Install(variant)
	policy(leader, `{"canary_bake": "1m"}`).Expect(t, http.StatusOK)
	command = upgrade("--binary", variant)
	command.AwaitOutput(`upgraded`)
	expectText(t, upgrade("--binary", variant).Wait().Stderr, "has not ended")
	expect(t, "the abort's exit code", upgrade("--abort").Wait().Code, 0)
	expectText(t, command.Wait().Stderr, "it was aborted")
	awaitVersion(t, oldVersion, c.Nodes...)

	// With two nodes upgraded, changes go through both builds.
	policy(leader, `{"canary_bake": "200ms"}`).Expect(t, http.StatusOK)
	for _, n := range []*harness.Node{canary, other} {
		expect(t, "exit code", harness.Run(t, harness.Dir(t), "upgrade", "--data-dir", n.DataDir, "--binary", variant).Code, 0)
	}
	for _, n := range []*harness.Node{leader, other} {
		n.Deploy(n.Name, origin.Document(n.Name+".test"))
		expectServed(t, c.Nodes, n.Name+".test", origin.Answer())
	}

	// The leader's turn ends its term, so its successor finishes.
	result = upgrade("--binary", variant).Wait()
	expectText(t, result.Stdout+result.Stderr, "is complete")
	awaitVersion(t, newVersion, c.Nodes...)
	for n, tally := range traffic.Stop() {
		if !tally.Only(origin.Answer()) {
			t.Errorf("%v answered %v", n, tally)
		}
	}

	harness.Eventually(t, "the newer format is let in", func() error {
		if r := policy(leader, `{"soak": "1s"}`); r.Status != http.StatusOK {
			return fmt.Errorf("%v", r)
		}
		return nil
	})
	awaitUpgradeState(t, leader, "complete")
	expectText(t, harness.Run(t, harness.Dir(t), "upgrade", "--data-dir", leader.DataDir).Stderr, "the state has format 2")
	late := harness.NewNode(t, "late", harness.Workers(1), harness.Flags("--join", leader.Cluster))
	late.Start()
	late.AwaitOutput("reads up to 1: run a newer lintel")
}
