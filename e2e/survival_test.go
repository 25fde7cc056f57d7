package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"syscall"
	"testing"
	"time"

	"lintel/e2e/harness"
)

// servingShop is a node that serves shop.
func servingShop(t *testing.T) (*harness.Node, *harness.Origin) {
	n, origin := oneNode(t), harness.NewOrigin(t, "origin", http.StatusOK)
	n.Deploy("shop", origin.Document(shop))
	return n, origin
}

// pids lists a node's processes in the roles given.
func pids(n *harness.Node, roles ...string) string {
	return fmt.Sprint(slices.DeleteFunc(n.Info().Processes, func(p harness.Process) bool { return !slices.Contains(roles, p.Role) }))
}

func expectNoFailedRequest(t *testing.T, traffic *harness.Traffic, n *harness.Node, want harness.Answer) {
	t.Helper()
	traffic.Await(n, want, 3)
	if tally := traffic.Stop()[n]; !tally.Only(want) {
		t.Errorf("meanwhile it answered %v", tally)
	}
}

func TestKillingWhatServesNoTrafficFailsNoRequest(t *testing.T) {
	t.Parallel()
	n, origin := servingShop(t)
	serving, traffic := pids(n, "ingress", "worker"), harness.StartTraffic(t, shop, n)
	for i, roles := range [][]string{{"taster"}, {"master"}, {"node"}, {"node", "master"}} {
		var victims []int
		for _, role := range roles {
			victims = append(victims, n.PID(role, 0))
		}
		for _, pid := range victims {
			if err := syscall.Kill(pid, syscall.SIGKILL); err != nil {
				t.Fatal(err)
			}
		}
		traffic.Await(n, origin.Answer(), 5)
		if roles[0] == "node" {
			n.Wait()
			n.Restart()
		}
		host := fmt.Sprintf("after%d.test", i)
		n.Deploy("blog", origin.Document(host))
		expect(t, fmt.Sprint("a change after killing ", roles), n.Visit(host), origin.Answer())
		expect(t, fmt.Sprint("the processes adopted after killing ", roles), pids(n, "ingress", "worker"), serving)
	}
	expectNoFailedRequest(t, traffic, n, origin.Answer())
}

func TestKillingWhatServesFailsOnlyTheRequestInItsHands(t *testing.T) {
	t.Parallel()
	n, origin := servingShop(t)
	for _, role := range []string{"ingress", "worker"} {
		master, traffic := n.PID("master", 0), harness.StartTraffic(t, shop, n)
		n.AwaitReplacement(role, 0, n.KillProcess(role, 0))
		traffic.Await(n, origin.Answer(), 5)
		expectOneLossAtMost(t, "killed "+role, traffic.Stop()[n], origin.Answer())
		expect(t, "the master", n.PID("master", 0), master)
	}
}

// expectOneLossAtMost is for Traffic, which has one connection open at a time.
func expectOneLossAtMost(t *testing.T, what string, tally harness.Tally, want harness.Answer) {
	t.Helper()
	lost := 0
	for answer, times := range tally {
		if answer != want {
			lost += times
		}
	}
	if lost > 1 {
		t.Errorf("with a %s it answered %v", what, tally)
	}
}

func TestAStoppedProcessIsFoundAndReplaced(t *testing.T) {
	t.Parallel()
	for _, role := range []string{"master", "ingress", "worker"} {
		t.Run(role, func(t *testing.T) {
			t.Parallel()
			n, origin := servingShop(t)
			other, traffic := n.PID("worker", 1), harness.StartTraffic(t, shop, n)
			n.AwaitReplacement(role, 0, n.Signal(role, 0, syscall.SIGSTOP))
			if role == "master" {
				expectNoFailedRequest(t, traffic, n, origin.Answer())
			} else {
				traffic.Await(n, origin.Answer(), 5)
				expectOneLossAtMost(t, "stopped "+role, traffic.Stop()[n], origin.Answer())
			}
			n.Deploy("blog", origin.Document("blog.test"))
			expect(t, "the other worker", n.PID("worker", 1), other)
		})
	}
}

func TestStoppedTastersCondemnNoDocument(t *testing.T) {
	t.Parallel()
	n, origin := servingShop(t)
	traffic := harness.StartTraffic(t, shop, n)
	n.Signal("taster", 0, syscall.SIGSTOP)
	n.Deploy("blog", origin.Document("blog.test"))
	expectNoFailedRequest(t, traffic, n, origin.Answer())
}

func TestAPauseKillsNothing(t *testing.T) {
	t.Parallel()
	// Twice what the watchdog needs to condemn a process that is stopped alone.
	const pause = 2500 * time.Millisecond
	n, origin := servingShop(t)
	roles := []string{"node", "master", "ingress", "worker"}
	before, traffic := pids(n, roles...), harness.StartTraffic(t, shop, n)

	t.Log("lintel node alone")
	n.Signal("node", 0, syscall.SIGSTOP)
	traffic.Await(n, origin.Answer(), 150)
	n.SignalAll(syscall.SIGCONT)

	t.Log("every process")
	n.SignalAll(syscall.SIGSTOP)
	time.Sleep(pause)
	n.SignalAll(syscall.SIGCONT)
	traffic.Await(n, origin.Answer(), 100)
	n.Deploy("blog", origin.Document("blog.test"))
	expect(t, "processes", pids(n, roles...), before)
	expectNoFailedRequest(t, traffic, n, origin.Answer())
}

func TestAWorkerThatCrashesWhileItDrainsStillNamesTheRevision(t *testing.T) {
	t.Parallel()
	n, bad := oneNode(t, harness.Workers(1), harness.Flags("--allow-faults")), harness.NewOrigin(t, "bad", http.StatusOK)
	setPolicy(t, n, `{"canary_bake": "10m"}`)
	rollout := n.Put("shop", harness.WithFault(bad.Document(shop), "crash", "request", ""))
	n.AwaitAnswer(shop, bad.Answer())

	// Two requests in one write: the second has begun by the time that the first is answered.
	conn, in := dialFront(t, n)
	last := wireRequest(shop, http.MethodGet, "/fault")
	fmt.Fprint(conn, wireGet(shop), last[:len(last)-1])
	readWholeReply(t, in)
	n.Signal("worker", 0, syscall.SIGTERM)
	time.Sleep(100 * time.Millisecond) // for the master to hear of it; if it has not, this tests less
	fmt.Fprint(conn, last[len(last)-1:])
	expectText(t, n.AwaitRollout(rollout.ID, harness.Rollout.Ended).Reason, "while running it")
}
