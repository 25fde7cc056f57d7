package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"lintel/e2e/harness"
)

// drillNode is a cluster of one that allows faults, where shop is served by the origin that it returns.
func drillNode(t *testing.T) (*harness.Node, *harness.Origin) {
	t.Helper()
	n, good := oneNode(t, harness.Flags("--allow-faults")), harness.NewOrigin(t, "good", http.StatusOK)
	n.Deploy("shop", good.Document(shop))
	return n, good
}

func quarantineWorkers(n *harness.Node) int {
	return len(slices.DeleteFunc(n.Info().Processes, func(p harness.Process) bool { return p.Role != "quarantine" }))
}

func awaitEndOfQuarantine(t *testing.T, n *harness.Node) {
	t.Helper()
	harness.Eventually(t, "the quarantine workers have ended", func() error {
		if count := quarantineWorkers(n); count > 0 {
			return fmt.Errorf("there are %d", count)
		}
		return nil
	})
}

// The cases run one after another, since some take all the processors and half a gigabyte.
func TestEveryFaultInATrialIsUndone(t *testing.T) {
	n, good := drillNode(t)
	bad := harness.NewOrigin(t, "bad", http.StatusOK)
	setPolicy(t, n, `{"canary_bake": "50s"}`)
	symptoms := map[string]string{"crash": "panic", "hang": "hung", "cpu": "spun", "memory": "MiB"}
	for _, kind := range []string{"crash", "hang", "cpu", "memory"} {
		for _, when := range []string{"apply", "load", "request"} {
			began := time.Now()
			rollout := n.Put("shop", harness.WithFault(bad.Document(shop), kind, when, ""))
			if when == "request" {
				n.AwaitAnswer(shop, bad.Answer())
				harness.Eventually(t, "a request sets the fault off", func() error {
					began = time.Now()
					if answer := harness.Visit(n.HTTP, shop, "/fault"); answer.Err == "" {
						return fmt.Errorf("it got %v", answer)
					}
					return nil
				})
			}
			rollout = n.AwaitRollout(rollout.ID, harness.Rollout.Ended)
			t.Logf("%s at %s, after %v: %s", kind, when, time.Since(began).Round(time.Millisecond), rollout.Reason)
			expect(t, "state", rollout.State, "rolled_back")
			expectText(t, rollout.Reason, symptoms[kind])
			n.AwaitAnswer(shop, good.Answer())
		}
	}
}

func TestAFaultThatFiresLaterIsTracedToItsRevision(t *testing.T) {
	t.Parallel()
	for when, reason := range map[string]string{"load": "in quarantine", "apply": "the master"} {
		t.Run(when, func(t *testing.T) {
			t.Parallel()
			n, good := drillNode(t)
			setPolicy(t, n, `{"canary_bake": "50s"}`)
			bad := harness.WithFault(harness.NewOrigin(t, "bad", http.StatusOK).Document(shop), "crash", when, "500ms")
			refusal := n.Do(http.MethodPut, "/v1/tenants/shop?wait=true", bad)
			expectText(t, expectProblem(t, refusal, http.StatusConflict, "rolled_back").Rollout.Reason, reason)
			n.AwaitAnswer(shop, good.Answer())
			awaitEndOfQuarantine(t, n)
		})
	}
}

func TestOnlyTheGuiltyMemberOfAnImportFails(t *testing.T) {
	t.Parallel()
	for _, when := range []string{"load", "apply"} {
		t.Run(when, func(t *testing.T) {
			t.Parallel()
			n, origin := drillNode(t)
			setPolicy(t, n, `{"canary_bake": "3s"}`)
			const members, guilty = 20, 13
			host := func(i int) string { return fmt.Sprintf("m%d.test", i) }
			var lines strings.Builder
			for i := range members {
				line := fmt.Sprintf(`{"name": "m%d", %s`, i, origin.Document(host(i))[1:])
				if i == guilty {
					line = harness.WithFault(line, "crash", when, "400ms")
				}
				lines.WriteString(line + "\n")
			}
			started := harness.Decode[harness.Rollout](t, n.Do(http.MethodPost, "/v1/tenants", lines.String()).Expect(t, http.StatusAccepted))
			rollout := n.AwaitRollout(started.ID, harness.Rollout.Ended)
			if len(rollout.Failed) != 1 || rollout.Failed[0].Name != "m13" {
				t.Fatalf("the rollout ended as %+v", rollout)
			}
			awaitEndOfQuarantine(t, n)
			for i := range members {
				if answer := n.Visit(host(i)); (answer == origin.Answer()) == (i == guilty) {
					t.Errorf("%s answers %v", host(i), answer)
				}
			}
		})
	}
}

func TestALateCrashInTheSoakUndoesOnlyItsOwnChange(t *testing.T) {
	t.Parallel()
	n, good := drillNode(t)
	next := harness.NewOrigin(t, "next", http.StatusOK)
	n.Deploy("blog", good.Document("blog.test"))
	n.Deploy("blog", next.Document("blog.test"))
	rollout := n.Deploy("shop", harness.WithFault(next.Document(shop), "crash", "load", "4s"))

	harness.Eventually(t, "there are suspects", func() error {
		if quarantineWorkers(n) == 0 {
			return fmt.Errorf("the processes are %v", n.Info().Processes)
		}
		return nil
	})
	traffic := harness.StartTraffic(t, "blog.test", n)
	n.AwaitRollout(rollout.ID, func(r harness.Rollout) bool { return r.State == "rolled_back" })
	n.AwaitAnswer(shop, good.Answer())
	awaitEndOfQuarantine(t, n)
	failures := 0
	for answer, times := range traffic.Stop()[n] {
		if answer != next.Answer() {
			failures += times
		}
	}
	if failures > 1 { // the second worker of the shard may have died with a request in hand
		t.Errorf("%d of the innocent tenant's requests failed", failures)
	}
	expect(t, "the innocent tenant", n.Visit("blog.test"), next.Answer())
}

func TestAVetoNeedsNoQuorumAndSurvivesARestart(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, 3, harness.Flags("--allow-faults"))
	good, bad := harness.NewOrigin(t, "good", http.StatusOK), harness.NewOrigin(t, "bad", http.StatusOK)
	n := c.Nodes[0]
	n.Deploy("shop", good.Document(shop))
	n.Deploy("shop", harness.WithFault(bad.Document(shop), "crash", "request", ""))
	n.AwaitAnswer(shop, bad.Answer())
	for _, other := range c.Running(n) {
		other.Kill()
	}
	n.KillProcess("node", 0)

	harness.Visit(n.HTTP, shop, "/fault")
	n.AwaitAnswer(shop, good.Answer())
	n.Kill()
	n.Restart()
	expect(t, "after a restart", harness.Visit(n.HTTP, shop, "/fault"), good.Answer())

	t.Log("the cluster comes back, learns of the veto, and follows it")
	for _, other := range c.Nodes[1:] {
		other.Start()
	}
	for _, other := range c.Nodes[1:] {
		other.AwaitAnswer(shop, good.Answer())
	}
	expect(t, "with a quorum", n.Visit(shop), good.Answer())
}

func TestWorkersThatHeldAVetoedRevisionAreReplacedGracefully(t *testing.T) {
	t.Parallel()
	n, good := drillNode(t)
	n.Deploy("blog", good.Document("blog.test"))
	n.Deploy("shop", harness.WithFault(good.Document(shop), "crash", "request", ""))
	workers := []int{n.PID("worker", 0), n.PID("worker", 1)}

	harness.Visit(n.HTTP, shop, "/fault")
	n.AwaitOutput("vetoed a revision")
	traffic := harness.StartTraffic(t, "blog.test", n)
	for index, pid := range workers {
		n.AwaitReplacement("worker", index, pid)
	}
	if tally := traffic.Stop()[n]; !tally.Only(good.Answer()) {
		t.Errorf("another tenant got %v", tally)
	}
	expect(t, "deaths", strings.Count(n.Output(), "a child died"), 1)
}

func TestKillsFromOutsideCondemnNothing(t *testing.T) {
	t.Parallel()
	n, good := drillNode(t)
	for _, role := range []string{"worker", "worker", "master", "worker", "worker"} {
		n.AwaitAnswer(shop, good.Answer())
		n.AwaitReplacement(role, 0, n.KillProcess(role, 0))
	}
	n.AwaitAnswer(shop, good.Answer())
	if output := n.Output(); strings.Contains(output, "quarantine") || strings.Contains(output, "vetoed") {
		t.Errorf("the node logged:\n%s", output)
	}
}

func TestAPoisonedRevisionDoesNotCondemnItsFix(t *testing.T) {
	t.Parallel()
	n, good := drillNode(t)
	fixed := harness.NewOrigin(t, "fixed", http.StatusOK)
	// No taster lives long enough to see this fault.
	n.Deploy("shop", harness.WithFault(good.Document(shop), "crash", "release", "1s"))
	worker := n.PID("worker", 0)
	setPolicy(t, n, `{"canary_bake": "3s"}`)

	rollout := n.Deploy("shop", fixed.Document(shop))
	n.AwaitReplacement("worker", 0, worker)
	n.AwaitOutput("putting revisions in quarantine")
	awaitEndOfQuarantine(t, n)
	expect(t, "state", n.AwaitRollout(rollout.ID, harness.Rollout.Ended).State, "complete")
	n.AwaitAnswer(shop, fixed.Answer())
}
