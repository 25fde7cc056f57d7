package e2e

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"lintel/e2e/harness"
)

const nodesPath = "/v1/cluster/nodes/"

func awaitMembership(t *testing.T, n *harness.Node, what string, good func(harness.Membership) bool) {
	t.Helper()
	harness.Eventually(t, what, func() error {
		view, err := harness.Get[harness.Membership](n.API, "/v1/cluster")
		if err == nil && !good(view) {
			return fmt.Errorf("%+v", view)
		}
		return err
	})
}

func awaitDead(t *testing.T, observer, n *harness.Node) {
	t.Helper()
	awaitMembership(t, observer, n.Name+" is dead", func(m harness.Membership) bool { return m.Member(n.Name).Status == "dead" })
}

// awaitClosing waits until replies on new connections say that they are the last, or do not.
func awaitClosing(t *testing.T, n *harness.Node, want bool) {
	t.Helper()
	harness.Eventually(t, fmt.Sprint("closing is ", want), func() error {
		w := harness.DialWire(t, n.HTTP)
		defer w.Close()
		w.Send(wireGet(shop))
		if head := strings.ToLower(w.Head()); strings.Contains(head, "connection: close") != want {
			return fmt.Errorf("%s", head)
		}
		return nil
	})
}

// expectDismissed is for a node that has to stop by itself, and then to refuse to start.
func expectDismissed(t *testing.T, n *harness.Node, why string) {
	t.Helper()
	n.AwaitCleanExit()
	expectText(t, n.Output(), why, "empty --data-dir")
	n.Start()
	expect(t, "the exit code at another start", n.Wait().Code, 1)
}

func TestADrainedNodeFailsOnlyItsReadiness(t *testing.T) {
	t.Parallel()
	c, origin := harness.NewCluster(t, 3, harness.Workers(1)), harness.NewOrigin(t, "origin", http.StatusOK)
	n := c.Canary()
	others := c.Running(n)
	n.Deploy("shop", origin.Document(shop))
	expectProblem(t, n.Do(http.MethodPost, nodesPath+"nobody/drain", ""), http.StatusNotFound, "not_found")
	awaitClosing(t, n, false)

	traffic := harness.StartTraffic(t, shop, n)
	n.Do(http.MethodPost, nodesPath+n.Name+"/drain", "").Expect(t, http.StatusOK)
	expectText(t, n.Do(http.MethodGet, "/readyz", "").Expect(t, http.StatusServiceUnavailable).Body, "drained")
	awaitClosing(t, n, true)
	awaitMembership(t, others[0], "another is the canary", func(m harness.Membership) bool {
		return m.Member(n.Name).Drained && m.Member(n.Name).Ring != "canary"
	})
	others[0].Deploy("blog", origin.Document("blog.test"))
	expect(t, "a later change", n.Visit("blog.test"), origin.Answer())
	expectNoFailedRequest(t, traffic, n, origin.Answer())

	t.Log("it is kept over a restart with no quorum")
	for _, each := range c.Nodes {
		each.Kill()
	}
	n.Start()
	n.AwaitAnswer(shop, origin.Answer())
	n.PID("master", 0)
	expectText(t, n.Do(http.MethodGet, "/readyz", "").Expect(t, http.StatusServiceUnavailable).Body, "drained")
	awaitClosing(t, n, true)

	others[0].Start()
	c.Leader()
	others[0].Do(http.MethodDelete, nodesPath+n.Name+"/drain", "").Expect(t, http.StatusOK)
	n.AwaitReady()
	awaitClosing(t, n, false)
}

func TestVotersAreReplacedAndRemovedOneAfterAnother(t *testing.T) {
	t.Parallel()
	c, origin := harness.NewCluster(t, 3, harness.Workers(1)), harness.NewOrigin(t, "origin", http.StatusOK)
	leader := c.Leader()
	dead, living := c.Running(leader)[0], c.Running(leader)[1]
	leader.Deploy("shop", origin.Document(shop))
	expect(t, "failure_tolerance", leader.Membership().FailureTolerance, 1)
	dead.Kill()
	awaitDead(t, leader, dead)
	expect(t, "failure_tolerance, with one dead", leader.Membership().FailureTolerance, 0)
	expectProblem(t, leader.Do(http.MethodDelete, nodesPath+living.Name, ""), http.StatusConflict, "quorum_at_risk")

	t.Log("a newcomer gets the dead node's vote, which stays a member until it is removed")
	c.Add()
	awaitMembership(t, leader, "the vote has moved", func(m harness.Membership) bool {
		return m.FailureTolerance == 1 && !m.Member(dead.Name).Voter && m.Member(dead.Name).Status == "dead"
	})
	living.Do(http.MethodDelete, nodesPath+dead.Name, "").Expect(t, http.StatusOK)
	dead.Start()
	expectDismissed(t, dead, "was removed")

	t.Log("the leader leaves, and then the only voter")
	for range 2 {
		leader = c.Leader()
		left := harness.Run(t, harness.Dir(t), "leave", "--admin", leader.Admin, "--grace", "0s")
		expectText(t, left.Stdout+left.Stderr, "removed "+leader.Name)
		expectDismissed(t, leader, "was removed")
		c.Leader().Deploy("blog", origin.Document(leader.Name+".test"))
	}
	last := c.Leader()
	expect(t, "nodes", len(last.Membership().Nodes), 1)
	expectText(t, harness.Run(t, harness.Dir(t), "leave", "--admin", last.Admin).Stderr, "is the last node")
	last.Do(http.MethodGet, "/readyz", "").Expect(t, http.StatusOK)
	expect(t, "traffic", last.Visit(shop), origin.Answer())
}

func TestTwoRegionsAndAWitnessSurviveTheLossOfEither(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, 1, harness.Workers(1), harness.Flags("--region", "east"))
	origin := harness.NewOrigin(t, "origin", http.StatusOK)
	c.Add(harness.Flags("--region", "west"))
	witness := c.Add(harness.Flags("--region", "north", "--witness"))
	view := witness.Membership()
	expect(t, "the witness", view.Member(witness.Name), harness.Member{
		Name: witness.Name, Voter: true, Status: "alive", Version: view.Nodes[0].Version, Admin: witness.Admin, Witness: true,
	})
	expect(t, "survives_region_loss", view.SurvivesRegionLoss, true)
	expect(t, "processes", len(witness.Info().Processes), 1)
	if conn, err := net.Dial("tcp", witness.HTTP); err == nil {
		conn.Close()
		t.Error("the witness listens for traffic")
	}

	witness.Deploy("shop", origin.Document(shop))
	expectServed(t, c.Running(witness), shop, origin.Answer())
	expectProblem(t, witness.Do(http.MethodPut, "/v1/tenants/bad", "hosts: 7"), http.StatusUnprocessableEntity, "invalid_document")
	witness.Do(http.MethodPut, "/v1/tenants/shop?dry_run=true", origin.Document("other.test")).Expect(t, http.StatusOK)
	for _, path := range []string{"/metrics", "/v1/quarantine", "/v1/tenants/shop/status", "/v1/hosts/" + shop} {
		witness.Do(http.MethodGet, path, "").Expect(t, http.StatusOK)
	}
	expectProblem(t, witness.Do(http.MethodPost, "/v1/node/cache/rebuild", ""), http.StatusConflict, "witness")

	for _, lost := range c.Running(witness) {
		left := c.Running(witness, lost)[0]
		lost.Kill()
		awaitMembership(t, witness, "the other leads", func(m harness.Membership) bool {
			return m.Leader == left.Name && m.Member(lost.Name).Status == "dead" && !m.SurvivesRegionLoss
		})
		witness.Deploy("blog", origin.Document(lost.Name+".test"))
		expect(t, "without "+lost.Name, left.Visit(lost.Name+".test"), origin.Answer())
		lost.Start()
		c.AwaitSettled()
	}
}

func TestASurvivorIsRecoveredAndFormerMembersAreTold(t *testing.T) {
	t.Parallel()
	c, origin := harness.NewCluster(t, 3, harness.Workers(1)), harness.NewOrigin(t, "origin", http.StatusOK)
	survivor, former := c.Nodes[0], slices.Clone(c.Nodes[1:])
	survivor.Deploy("shop", origin.Document(shop))
	for _, n := range former {
		n.Kill()
	}
	recoverIt := func() harness.Result {
		return harness.Run(t, harness.Dir(t), "recover", "--data-dir", survivor.DataDir)
	}
	expectText(t, recoverIt().Stderr, "is running")

	traffic := harness.StartTraffic(t, shop, survivor)
	survivor.KillProcess("node", 0)
	done := recoverIt()
	expectText(t, done.Stdout+done.Stderr, "n1 is now a cluster of one", "tenants   1")
	backups, _ := filepath.Glob(filepath.Join(survivor.DataDir, "before-recovery-*", "raft", "*.db"))
	expect(t, "files backed up", len(backups), 2)
	survivor.Restart()
	survivor.Deploy("blog", origin.Document("blog.test"))
	expectNoFailedRequest(t, traffic, survivor, origin.Answer())

	t.Log("the others come back together, as a majority of the old cluster")
	for _, n := range former {
		n.Start()
	}
	for _, n := range former {
		expectDismissed(t, n, "has been recovered without it")
	}
	expect(t, "nodes", len(survivor.Membership().Nodes), 1)
	if err := os.RemoveAll(former[0].DataDir); err != nil {
		t.Fatal(err)
	}
	former[0].Restart()
	former[0].Deploy("news", origin.Document("news.test"))
	for _, host := range []string{shop, "blog.test", "news.test"} {
		expectServed(t, c.Running(), host, origin.Answer())
	}
}

func TestEveryNodeRestartsOnANewAddress(t *testing.T) {
	t.Parallel()
	c, origin := harness.NewCluster(t, 3, harness.Workers(1)), harness.NewOrigin(t, "origin", http.StatusOK)
	c.Nodes[0].Deploy("shop", origin.Document(shop))
	for _, n := range c.Nodes {
		n.Kill()
	}
	for i, old := range c.Nodes {
		options := []harness.Option{harness.Workers(1)}
		if i > 0 {
			options = append(options, harness.Flags("--join", c.Nodes[0].Cluster))
		}
		c.Nodes[i] = harness.NewNode(t, old.Name, options...)
		if err := os.Rename(old.DataDir, c.Nodes[i].DataDir); err != nil {
			t.Fatal(err)
		}
		c.Nodes[i].Start()
	}
	c.AwaitSettled()
	c.Nodes[2].Deploy("blog", origin.Document("blog.test"))
	for _, n := range c.Nodes {
		expect(t, n.Name+" serves", n.Visit("blog.test"), origin.Answer())
		awaitMembership(t, c.Nodes[0], "the new address is known", func(m harness.Membership) bool { return m.Member(n.Name).Admin == n.Admin })
	}
}
