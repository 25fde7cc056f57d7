package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"lintel/e2e/harness"
)

func TestWithoutQuorumTrafficGoesOn(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, 3)
	origin := harness.NewOrigin(t, "origin", http.StatusOK)
	survivor := c.Leader()
	survivor.Deploy("shop", origin.Document(shop))
	lost := c.Running(survivor)
	for _, n := range lost {
		n.Kill()
	}

	expectProblem(t, survivor.Do(http.MethodPut, "/v1/tenants/blog", origin.Document("blog.test")), http.StatusServiceUnavailable, "no_quorum")
	expect(t, "Lintel-Stale", survivor.Do(http.MethodGet, "/v1/tenants/shop", "").Expect(t, http.StatusOK).Header.Get("Lintel-Stale"), "true")
	survivor.Do(http.MethodGet, "/readyz", "").Expect(t, http.StatusOK)
	expect(t, "traffic", survivor.Visit(shop), origin.Answer())

	lost[0].Start()
	c.AwaitSettled()
	missing := survivor.Do(http.MethodGet, "/v1/tenants/blog", "").Expect(t, http.StatusNotFound)
	expect(t, "Lintel-Stale, with a quorum again", missing.Header.Get("Lintel-Stale"), "")
}

func TestAReadSeesEveryAcknowledgedWrite(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, 3)
	origin := harness.NewOrigin(t, "origin", http.StatusOK)
	for i := range 30 {
		host := fmt.Sprintf("v%d.test", i)
		c.Nodes[i%3].Put("shop", origin.Document(host))
		expectText(t, c.Nodes[(i+1)%3].Do(http.MethodGet, "/v1/tenants/shop", "").Body, host)
	}

	t.Log("of writers that race with the same If-Match, one wins")
	etag := c.Nodes[0].Do(http.MethodGet, "/v1/tenants/shop", "").Header.Get("ETag")
	statuses := make([]int, 9)
	var writers sync.WaitGroup
	for i := range statuses {
		writers.Go(func() {
			r, _ := c.Nodes[i%3].Try(http.MethodPut, "/v1/tenants/shop", origin.Document(fmt.Sprintf("racer%d.test", i)), "If-Match: "+etag)
			statuses[i] = r.Status
		})
	}
	writers.Wait()
	counts := map[int]int{}
	for _, status := range statuses {
		counts[status]++
	}
	expect(t, "statuses", fmt.Sprint(counts), "map[202:1 412:8]")
}

func TestANodeThatWasAwayCatchesUp(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, 3)
	old, next := harness.NewOrigin(t, "old", http.StatusOK), harness.NewOrigin(t, "next", http.StatusOK)
	leader := c.Leader()
	away := c.Running(leader, c.Canary())[0]
	leader.Deploy("shop", old.Document(shop))
	leader.Deploy("blog", old.Document("blog.test"))

	away.Stop()
	leader.Deploy("shop", next.Document(shop))
	leader.Do(http.MethodDelete, "/v1/tenants/blog?wait=true", "").Expect(t, http.StatusOK)
	expect(t, "status", leader.Membership().Member(away.Name).Status, "left")
	away.Start()
	away.AwaitAnswer(shop, next.Answer())
	away.AwaitAnswer("blog.test", unknownHost)

	t.Log("a new node serves every tenant as soon as it is ready")
	expect(t, "the newcomer", c.Add().Visit(shop), next.Answer())
}

func TestANodeThatLosesItsFilesComesBack(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, 3)
	origin := harness.NewOrigin(t, "origin", http.StatusOK)
	c.Nodes[0].Deploy("shop", origin.Document(shop))
	n := c.Nodes[2]
	for _, lost := range []string{"cache", "raft/state.db", "raft", "."} {
		n.Kill()
		if err := os.RemoveAll(filepath.Join(n.DataDir, lost)); err != nil {
			t.Fatal(err)
		}
		n.Restart()
		expect(t, "without "+lost, n.Visit(shop), origin.Answer())
		c.AwaitSettled()
		expect(t, "nodes", len(n.Membership().Nodes), 3)
	}
}

func TestEachProcessIsReplacedOrAdopted(t *testing.T) {
	t.Parallel()
	n := oneNode(t)
	origin := harness.NewOrigin(t, "origin", http.StatusOK)
	n.Deploy("shop", origin.Document(shop))
	for _, role := range []string{"worker", "ingress", "taster"} {
		n.AwaitReplacement(role, 0, n.KillProcess(role, 0))
		expect(t, "after the death of the "+role, n.Visit(shop), origin.Answer())
	}

	worker, traffic := n.PID("worker", 0), harness.StartTraffic(t, shop, n)
	n.AwaitReplacement("master", 0, n.KillProcess("master", 0))
	n.KillProcess("node", 0)
	traffic.Await(n, origin.Answer(), 5)
	n.Restart()
	n.Deploy("blog", origin.Document("blog.test"))
	expect(t, "a change, afterwards", n.Visit("blog.test"), origin.Answer())
	expect(t, "the adopted worker", n.PID("worker", 0), worker)
	if tally := traffic.Stop()[n]; !tally.Only(origin.Answer()) {
		t.Errorf("without its master or node, it answered %v", tally)
	}
}
