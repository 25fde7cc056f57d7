package e2e

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"lintel/e2e/harness"
)

func TestFiveNodes(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, 5, harness.Bakes(time.Second, 300*time.Millisecond))
	blue, green := harness.NewOrigin(t, "blue", http.StatusOK), harness.NewOrigin(t, "green", http.StatusOK)
	broken := harness.NewOrigin(t, "broken", http.StatusInternalServerError)
	follower := func() *harness.Node { return c.Running(c.Leader(), c.Canary())[0] }

	t.Log("a tenant sent to a follower is served by every node")
	rollout := follower().Deploy("shop", blue.Document(shop))
	expectServed(t, c.Nodes, shop, blue.Answer())
	var stages string
	for _, stage := range rollout.Stages {
		stages += fmt.Sprintf("%s %s %d; ", stage.Ring, stage.State, len(stage.Nodes))
	}
	expect(t, "stages", stages, "canary passed 1; wave-1 passed 2; wave-2 passed 2; ")

	t.Log("a bad change is rolled back from the canary, and no other node serves it")
	canary, traffic := c.Canary(), harness.StartTraffic(t, shop, c.Nodes...)
	refusal := follower().Do(http.MethodPut, "/v1/tenants/shop?wait=true", broken.Document(shop))
	rollout = expectProblem(t, refusal, http.StatusConflict, "rolled_back").Rollout
	expectServed(t, c.Nodes, shop, blue.Answer())
	expect(t, "stage", rollout.Stage, "canary")
	expect(t, "the failed tenant", rollout.Failed[0].Name, "shop")
	expectText(t, rollout.Reason, "(100%)", "(0%)")
	for n, tally := range traffic.Stop() {
		if n == canary && (tally[broken.Answer()] == 0 || !tally.Only(blue.Answer(), broken.Answer())) || n != canary && !tally.Only(blue.Answer()) {
			t.Errorf("%v (the canary is %v) answered %v", n, canary, tally)
		}
	}
	expectText(t, canary.Do(http.MethodGet, "/v1/tenants/shop", "").Body, blue.URL)

	t.Log("the leader is killed in mid-rollout, and the rollout still ends")
	leader, witness := c.Leader(), follower()
	traffic = harness.StartTraffic(t, shop, c.Running(leader)...)
	rollout = witness.Put("shop", green.Document(shop))
	witness.AwaitRollout(rollout.ID, reached("canary"))
	leader.Kill()
	expect(t, "state", witness.AwaitRollout(rollout.ID, harness.Rollout.Ended).State, "complete")
	expectServed(t, c.Running(), shop, green.Answer())
	for n, tally := range traffic.Stop() {
		if !tally.Only(blue.Answer(), green.Answer()) {
			t.Errorf("%v answered %v", n, tally)
		}
	}
	expect(t, "the old leader's status", witness.Membership().Member(leader.Name).Status, "dead")
	leader.Start()
	leader.AwaitAnswer(shop, green.Answer())
	c.AwaitSettled()

	t.Log("every node is killed and started again, and serves the same tenants")
	for _, n := range c.Nodes {
		n.Kill()
	}
	first := c.Nodes[4]
	first.Restart()
	expect(t, "with no quorum", first.Visit(shop), green.Answer())
	for _, n := range c.Nodes[:4] {
		n.Start()
	}
	c.AwaitSettled()
	expectServed(t, c.Nodes, shop, green.Answer())
	for _, n := range c.Nodes {
		expect(t, n.Name+"'s translations", n.Info().Cache.Translations, 0)
	}

	t.Log("a delete takes the same way")
	follower().Do(http.MethodDelete, "/v1/tenants/shop?wait=true", "").Expect(t, http.StatusOK)
	expectServed(t, c.Nodes, shop, unknownHost)
}

func TestABadChangeOutlivesItsLeaderAndIsStillStopped(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, 3, harness.Bakes(3*time.Second, 200*time.Millisecond))
	good, broken := harness.NewOrigin(t, "good", http.StatusOK), harness.NewOrigin(t, "broken", http.StatusInternalServerError)
	leader, canary := c.Leader(), c.Canary()
	other := c.Running(leader, canary)[0]
	other.Deploy("shop", good.Document(shop))

	rollout := other.Put("shop", broken.Document(shop))
	canary.AwaitAnswer(shop, broken.Answer())
	leader.Kill()
	traffic := harness.StartTraffic(t, shop, canary, other)
	expect(t, "state", other.AwaitRollout(rollout.ID, harness.Rollout.Ended).State, "rolled_back")
	if tally := traffic.Stop()[other]; !tally.Only(good.Answer()) {
		t.Errorf("a node outside the canary answered %v", tally)
	}
}

func TestADeadCanaryGetsAStandIn(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, 3)
	origin := harness.NewOrigin(t, "origin", http.StatusOK)
	canary, leader := c.Canary(), c.Leader()
	canary.Kill()

	rollout := leader.Deploy("shop", origin.Document(shop))
	expectServed(t, c.Running(), shop, origin.Answer())
	expect(t, "the canary", fmt.Sprint(rollout.Stages[0].Nodes), fmt.Sprint(c.Running(leader)))
}

func TestOneNodeIsItsOwnCanary(t *testing.T) {
	t.Parallel()
	n := oneNode(t, harness.Bakes(2*time.Second, time.Second))
	good, broken := harness.NewOrigin(t, "good", http.StatusOK), harness.NewOrigin(t, "broken", http.StatusInternalServerError)
	n.Deploy("shop", broken.Document(shop))
	traffic := harness.StartTraffic(t, shop, n)

	t.Log("a fix for a broken tenant ships")
	n.Deploy("shop", good.Document(shop))
	traffic.Await(n, good.Answer(), 20)

	t.Log("a bad change is held against the old revision's past")
	expectProblem(t, n.Do(http.MethodPut, "/v1/tenants/shop?wait=true", broken.Document(shop)), http.StatusConflict, "rolled_back")
	expect(t, "afterwards", n.Visit(shop), good.Answer())
}

func TestDeathsThatComeBackRollAChangeBack(t *testing.T) {
	t.Parallel()
	n := oneNode(t)
	old, next := harness.NewOrigin(t, "old", http.StatusOK), harness.NewOrigin(t, "next", http.StatusOK)
	n.Deploy("shop", old.Document(shop))
	n.Do(http.MethodPatch, "/v1/policy", `{"canary_bake": "10m"}`).Expect(t, http.StatusOK)

	rollout := n.Put("shop", next.Document(shop))
	n.AwaitAnswer(shop, next.Answer())
	worker := n.Placement("shop").Shard[0]
	for range 2 {
		n.AwaitReplacement("worker", worker, n.KillProcess("worker", worker))
	}
	rollout = n.AwaitRollout(rollout.ID, harness.Rollout.Ended)
	expect(t, "state", rollout.State, "rolled_back")
	expectText(t, rollout.Reason, "processes died 2 times")
	expect(t, "afterwards", n.Visit(shop), old.Answer())
}

func TestALaterChangeSupersedesAnEarlierOne(t *testing.T) {
	t.Parallel()
	n := oneNode(t, harness.Bakes(time.Hour, time.Hour))
	first, second := harness.NewOrigin(t, "first", http.StatusOK), harness.NewOrigin(t, "second", http.StatusOK)
	earlier := n.Put("shop", first.Document(shop))
	later := n.Put("shop", second.Document(shop))
	expectProblem(t, n.Do(http.MethodGet, "/v1/rollouts/"+earlier.ID+"?wait=true", ""), http.StatusConflict, "superseded")

	n.Do(http.MethodPatch, "/v1/policy", `{"canary_bake": "200ms", "soak": "300ms"}`).Expect(t, http.StatusOK)
	again := n.Do(http.MethodPut, "/v1/tenants/shop?wait=good", second.Document(shop)).Expect(t, http.StatusOK)
	joined := harness.Decode[harness.Rollout](t, again)
	expect(t, "the same document joins its rollout", fmt.Sprint(joined.ID, joined.Changed), fmt.Sprint(later.ID, false))
	expect(t, "status", n.Status("shop"), harness.TenantStatus{Revision: 2, LastKnownGood: 2})
	expect(t, "served", n.Visit(shop), second.Answer())
}

func TestWaitingCoversAllThatWasAsked(t *testing.T) {
	t.Parallel()
	n := oneNode(t)
	good, broken := harness.NewOrigin(t, "good", http.StatusOK), harness.NewOrigin(t, "broken", http.StatusInternalServerError)
	named := func(name string, o *harness.Origin) string {
		return fmt.Sprintf(`{"name": %q, %s`+"\n", name, o.Document(name + ".test")[1:])
	}

	t.Log("a revision that is replaced in its soak never becomes good")
	first := n.Deploy("shop", broken.Document(shop))
	n.Deploy("shop", good.Document(shop))
	n.Do(http.MethodPatch, "/v1/policy", `{"soak": "0s", "canary_bake": "2s"}`).Expect(t, http.StatusOK)
	expectProblem(t, n.Do(http.MethodGet, "/v1/rollouts/"+first.ID+"?wait=good", ""), http.StatusConflict, "superseded")

	t.Log("an import waits for a line that another rollout already carries")
	harness.StartTraffic(t, shop, n).Await(n, good.Answer(), 20)
	bad := n.Put("shop", broken.Document(shop))
	refusal := n.Do(http.MethodPost, "/v1/tenants?wait=true", named("shop", broken)+named("blog", good))
	if rollout := expectProblem(t, refusal, http.StatusConflict, "rolled_back").Rollout; rollout.Failed[0].Name != "shop" {
		t.Errorf("after rollout %s: %+v", bad.ID, rollout)
	}
}
