package e2e

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"lintel/e2e/harness"
	"lintel/node/clusterport"
	"lintel/node/rundir"
	"lintel/proxy/ingress"
	"lintel/proxy/spill"
)

const (
	steeredOut     = `lintel_steered_connections_total{direction="out"}`
	steeredIn      = `lintel_steered_connections_total{direction="in"}`
	steeredRequest = "GET / HTTP/1.1\r\nHost: a.test\r\n\r\n"
)

// deployMirror deploys a.test, whose origin answers with the client and the scheme that it is told of.
func deployMirror(t *testing.T, n *harness.Node) {
	origin := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Seen", r.Header.Get("X-Forwarded-For")+" "+r.Header.Get("X-Forwarded-Proto"))
	}))
	t.Cleanup(origin.Close)
	n.Deploy("a", fmt.Sprintf(`{"hosts": ["a.test"], "origins": [%q]}`, origin.URL))
}

func seenThrough(t *testing.T, w *harness.Wire, request string) string {
	t.Helper()
	return w.Ask(request).Expect(t, http.StatusOK).Header.Get("Seen")
}

// paralyse stops a node's two workers, and first its master. The next master gives them twenty seconds.
func paralyse(t *testing.T, n *harness.Node) {
	t.Cleanup(n.Kill)
	stopSeated(n, rundir.Master)
	stopWorkers(t, n)
}

// stopWorkers returns once they have stopped, which on a busy machine is well after the signal.
func stopWorkers(t *testing.T, n *harness.Node) {
	stopSeated(n, rundir.Worker)
	harness.Eventually(t, "the workers have stopped", func() error {
		if slices.ContainsFunc(seated(n, rundir.Worker), harness.Running) {
			return errors.New("one could still claim a connection")
		}
		return nil
	})
}

// seated finds a node's processes without its admin API, which may be down or waiting for them.
func seated(n *harness.Node, role string) (pids []int) {
	holders, _ := rundir.Of(n.DataDir).Holders(role)
	for _, h := range holders {
		pids = append(pids, h.PID)
		h.Close()
	}
	return pids
}

func stopSeated(n *harness.Node, role string) {
	for _, pid := range seated(n, role) {
		_ = syscall.Kill(pid, syscall.SIGSTOP)
	}
}

// keepStopping stops a node's workers, and each replacement as it takes its seat.
func keepStopping(t *testing.T, n *harness.Node) {
	stopWorkers(t, n)
	var stopper sync.WaitGroup
	stopper.Go(func() {
		for ; t.Context().Err() == nil; time.Sleep(2 * time.Millisecond) {
			stopSeated(n, rundir.Worker)
		}
	})
	t.Cleanup(func() {
		stopper.Wait()
		n.Kill()
	})
}

// awaitBriefing waits until a node's ingress knows of the others.
func awaitBriefing(t *testing.T, n *harness.Node, others ...*harness.Node) {
	harness.Eventually(t, fmt.Sprintf("the ingress of %v knows of %v", n, others), func() error {
		kept, err := os.ReadFile(rundir.Of(n.DataDir).Briefing())
		if err == nil && strings.Count(string(kept), `"Strain":0`) != len(others) {
			return fmt.Errorf("it knows of %d", strings.Count(string(kept), `"Strain":0`))
		}
		return err
	})
}

func TestAStoppedShardsConnectionsAreServedByAnotherNode(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, 2, harness.Secret(firstSecret), harness.Flags("--proxy-protocol", "--trusted-proxies", "127.0.0.1/32,192.0.2.9/32"))
	near, far := c.Nodes[0], c.Nodes[1]
	deployMirror(t, near)
	awaitBriefing(t, near, far)
	secure := near.TLSConfig("a.test")
	from := func(address, client string) *harness.Wire {
		w := harness.DialWire(t, address)
		w.Send("PROXY TCP4 " + client + " 192.0.2.1 50000 80\r\n")
		return w
	}

	keepStopping(t, near)
	start := time.Now()
	first := from(near.HTTP, "198.51.100.7")
	expect(t, "the very first", seenThrough(t, first, steeredRequest), "198.51.100.7 http")
	t.Logf("it was served after %v", time.Since(start))
	expect(t, "its next request", seenThrough(t, first, steeredRequest), "198.51.100.7 http")
	expect(t, "over TLS", seenThrough(t, from(near.HTTPS, "198.51.100.8").Secure(secure), steeredRequest), "198.51.100.8 https")
	expect(t, "with no PROXY header", seenThrough(t, harness.DialWire(t, near.HTTP), steeredRequest), "127.0.0.1 http")

	const forwarded = "GET / HTTP/1.1\r\nHost: a.test\r\nX-Forwarded-For: 203.0.113.5\r\n\r\n"
	for _, client := range []string{"192.0.2.9", "198.51.100.7"} {
		expect(t, "what "+client+" says of its own client",
			seenThrough(t, from(near.HTTP, client), forwarded), seenThrough(t, from(far.HTTP, client), forwarded))
	}
	// A replacement may have served some, in the moment before it was stopped.
	harness.Eventually(t, "both nodes count the same connections", func() error {
		if out, in := scrape(t, near)[steeredOut], scrape(t, far)[steeredIn]; out == 0 || out != in {
			return fmt.Errorf("%v out and %v in", out, in)
		}
		return nil
	})
}

func TestSteeringNeedsNoNodeProcessAndMakesOneHopAtMost(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, 2)
	first, second, third := c.Nodes[0], c.Nodes[1], c.Add(harness.Flags("--region", "far"))
	deployMirror(t, first)
	awaitBriefing(t, first, second, third)
	awaitBriefing(t, second, first, third)
	// Its next ingress has only what the last one kept.
	old := first.PID("ingress", 0)
	first.KillProcess("node", 0)
	expect(t, "killing the ingress", syscall.Kill(old, syscall.SIGKILL), nil)
	harness.Eventually(t, "the ingress is replaced", func() error {
		if pids := seated(first, rundir.Ingress); len(pids) == 0 || pids[0] == old {
			return fmt.Errorf("%v", pids)
		}
		return nil
	})
	seenThrough(t, harness.DialWire(t, first.HTTP), steeredRequest)
	paralyse(t, first)
	paralyse(t, second)

	// The nearer node has had no cause to doubt its workers, so it takes this one, and must keep it.
	caught := harness.DialWire(t, first.HTTP)
	caught.Send(steeredRequest)
	awaitMetric(t, second, steeredIn, 1)
	// Now it knows better, and declines.
	harness.Eventually(t, "the far node has heard of the nearer one's strain", func() error {
		kept, err := os.ReadFile(rundir.Of(third.DataDir).Briefing())
		if err == nil && !strings.Contains(string(kept), fmt.Sprintf(`%q,"Distance":%d,"Strain":%d`, second.Cluster, spill.Elsewhere, spill.MaxStrain)) {
			return errors.New("it has not")
		}
		return err
	})
	expect(t, "the next connection", seenThrough(t, harness.DialWire(t, first.HTTP), steeredRequest), "127.0.0.1 http")
	caught.Reply().Expect(t, http.StatusServiceUnavailable)
	awaitMetric(t, third, steeredIn, 1)
	expect(t, "steered on", scrape(t, second)[steeredOut], 0)
}

func TestALoneNodeHoldsThenRefusesAndTakesNoHopWithoutTheKey(t *testing.T) {
	t.Parallel()
	n := oneNode(t)
	deployMirror(t, n)
	awaitBriefing(t, n)
	offer := func(secret []byte, host string) error {
		ctx, cancel := context.WithTimeout(t.Context(), harness.Patience)
		defer cancel()
		key, err := spill.DeriveKey(secret)
		expect(t, "deriving the key", err, nil)
		credentials, err := key.Credentials()
		expect(t, "making credentials", err, nil)
		cluster, err := clusterport.ClusterAt(ctx, nil, n.Cluster)
		expect(t, "asking for the cluster", err, nil)
		conn, err := clusterport.Dial(ctx, clusterport.Spill, n.Cluster, cluster, "")
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close()
		request := spill.Request{Host: host, Client: netip.MustParseAddrPort("192.0.2.7:1")}
		_, err = credentials.Offer(ctx, conn, request)
		return err
	}
	secret, err := os.ReadFile(filepath.Join(n.DataDir, "authority.pem"))
	expect(t, "reading the authority", err, nil)
	if err := offer([]byte("another cluster's"), "a.test"); err == nil {
		t.Error("a hop was made without the key")
	}
	expect[error](t, "a host that it does not have", offer(secret, "b.test"), spill.UnknownHost)
	expect(t, "a hop with the key", offer(secret, "a.test"), nil)
	awaitMetric(t, n, steeredIn, 1)

	paralyse(t, n)
	start := time.Now()
	harness.DialWire(t, n.HTTP).Ask(steeredRequest).Expect(t, http.StatusServiceUnavailable)
	if held := time.Since(start); held < ingress.WorkerWait {
		t.Errorf("it was held for only %v", held)
	}
}
