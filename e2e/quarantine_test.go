package e2e

import (
	"bufio"
	"fmt"
	"net"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	"lintel/e2e/harness"
	"lintel/node/child"
	"lintel/proxy/shard"
)

const neighbours = 12

func neighbour(i int) string { return fmt.Sprintf("n%d.test", i) }

// settledNode serves shop, with a fault, and its neighbours, all past their soak and none yet loaded.
func settledNode(t *testing.T, kind, when, after string) (*harness.Node, *harness.Origin) {
	t.Helper()
	n, origin := oneNode(t, harness.Flags("--allow-faults")), harness.NewOrigin(t, "good", http.StatusOK)
	setPolicy(t, n, `{"soak": "200ms"}`)
	lines := harness.WithFault(`{"name": "shop", `+origin.Document(shop)[1:], kind, when, after) + "\n"
	for i := range neighbours {
		lines += fmt.Sprintf(`{"name": "n%d", %s`, i, origin.Document(neighbour(i))[1:]) + "\n"
	}
	n.Do(http.MethodPost, "/v1/tenants?wait=good", lines).Expect(t, http.StatusOK)
	return n, origin
}

// provoke asks for shop's fault until shop is convicted.
func provoke(t *testing.T, n *harness.Node) {
	t.Helper()
	harness.Eventually(t, "shop is convicted", func() error {
		if strings.Contains(n.Output(), "convicted a tenant") {
			return nil
		}
		for i := range neighbours {
			n.Visit(neighbour(i))
		}
		return fmt.Errorf("it answers %v", harness.Visit(n.HTTP, shop, "/fault"))
	})
	n.AwaitOutput(`convicted a tenant.*shop`)
}

func ordinaryDeaths(n *harness.Node) (deaths int) {
	for line := range strings.Lines(n.Output()) {
		if strings.Contains(line, "a child died") && !strings.Contains(line, "quarantine") {
			deaths++
		}
	}
	return deaths
}

func awaitRelease(t *testing.T, n *harness.Node, tenant string) {
	t.Helper()
	harness.Eventually(t, tenant+" is out of quarantine", func() error {
		if placement := n.Placement(tenant); placement.Quarantined {
			return fmt.Errorf("it is at %+v", placement)
		}
		return nil
	})
}

func TestARequestThatKillsCostsOneSharedWorker(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"crash", "hang"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			n, origin := settledNode(t, kind, "request", "")
			provoke(t, n)
			expect(t, "deaths of shared workers", ordinaryDeaths(n), 1)
			n.AwaitAnswer(shop, origin.Answer())

			t.Log("the conviction outlives the node")
			n.Kill()
			n.Restart()
			expect(t, "quarantined", n.Placement("shop").Quarantined, true)
			n.AwaitAnswer(shop, origin.Answer())
			traffic := harness.StartTraffic(t, neighbour(0), n)
			harness.Visit(n.HTTP, shop, "/fault")

			t.Log("others' changes flow, and so does its own fix")
			n.Deploy("n1", origin.Document(neighbour(1), "more.test"))
			fixed := harness.NewOrigin(t, "fixed", http.StatusOK)
			n.Deploy("shop", fixed.Document(shop))
			awaitRelease(t, n, "shop")
			expect(t, "the fix", harness.Visit(n.HTTP, shop, "/fault"), fixed.Answer())
			if tally := traffic.Stop()[n]; !tally.Only(origin.Answer()) {
				t.Errorf("a neighbour got %v", tally)
			}
		})
	}
}

func TestACrashJustAfterTheSoakVetoesNothing(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, 2, harness.Workers(2), harness.Flags("--allow-faults"))
	origin := harness.NewOrigin(t, "good", http.StatusOK)
	setPolicy(t, c.Nodes[0], `{"soak": "200ms"}`)
	for i := range 4 {
		name, hurt := fmt.Sprintf("n%d", i), c.Nodes[(i+1)%2]
		document := harness.WithFault(origin.Document(neighbour(i)), "crash", "request", "")
		c.Nodes[0].Do(http.MethodPut, "/v1/tenants/"+name+"?wait=good", document).Expect(t, http.StatusOK)
		harness.Visit(hurt.HTTP, neighbour(i), "/fault")
		harness.Eventually(t, name+" is in quarantine", func() error {
			if placement := hurt.Placement(name); !placement.Quarantined {
				return fmt.Errorf("it is at %+v", placement)
			}
			return nil
		})
		hurt.AwaitAnswer(neighbour(i), origin.Answer())
	}
}

func TestADrainingQuarantineWorkerMakesWayForANewcomer(t *testing.T) {
	t.Parallel()
	const route = "/v1/tenants/shop/quarantine"
	n, origin := oneNode(t), harness.NewOrigin(t, "good", http.StatusOK)
	n.Deploy("shop", origin.Document(shop))
	first, end := shard.Ordered.Seats()
	for range end - first + 1 {
		n.Do(http.MethodPost, route, "").Expect(t, http.StatusOK)
		conn, err := net.Dial("tcp", n.HTTP)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = conn.Close() })
		// The second request never ends, and so holds up the worker's drain.
		if _, err := fmt.Fprintf(conn, "GET / HTTP/1.1\r\nHost: %s\r\n\r\nGET / HTTP/1.1\r\n", shop); err != nil {
			t.Fatal(err)
		}
		reply, err := http.ReadResponse(bufio.NewReader(conn), nil)
		if err != nil {
			t.Fatal(err)
		}
		_ = reply.Body.Close()
		expect(t, "the status", reply.StatusCode, http.StatusOK)
		n.Do(http.MethodDelete, route, "").Expect(t, http.StatusOK)
		time.Sleep(child.IngressDrain) // for so long a dismissed worker still takes connections
	}
}

func TestABackgroundCrashIsBisectedToItsTenant(t *testing.T) {
	t.Parallel()
	n, origin := settledNode(t, "crash", "request", "300ms")
	provoke(t, n)
	for i := range neighbours {
		awaitRelease(t, n, fmt.Sprint("n", i))
		expect(t, neighbour(i), n.Visit(neighbour(i)), origin.Answer())
	}
	expect(t, "convictions", strings.Count(n.Output(), "convicted a tenant"), 1)
	expect(t, "vetoes", strings.Count(n.Output(), "vetoed a revision"), 0)
	expect(t, "quarantined", n.Placement("shop").Quarantined, true)
}

// It does not run beside the others, as it takes all the processors.
func TestASpinCostsTheNeighboursNoRequest(t *testing.T) {
	n, origin := settledNode(t, "cpu", "request", "")
	traffic := harness.StartTraffic(t, neighbour(0), n)
	harness.Visit(n.HTTP, shop, "/fault")
	n.AwaitOutput("a child died.*spun")
	expect(t, "quarantined", n.Placement("shop").Quarantined, true)
	if tally := traffic.Stop()[n]; !tally.Only(origin.Answer()) {
		t.Errorf("a neighbour got %v", tally)
	}
}

func TestSignalsFromOutsideMakeNoSuspects(t *testing.T) {
	t.Parallel()
	n, good := drillNode(t)
	for _, signal := range []syscall.Signal{syscall.SIGSEGV, syscall.SIGABRT, syscall.SIGSTOP} {
		for worker := range 2 {
			n.AwaitAnswer(shop, good.Answer())
			n.AwaitReplacement("worker", worker, n.Signal("worker", worker, signal))
		}
	}
	expect(t, "deaths that were told from failures", strings.Count(n.Output(), "from outside"), 6)
	expect(t, "quarantined", n.Placement("shop").Quarantined, false)
}
