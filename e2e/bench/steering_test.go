//go:build bench && linux

package bench

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"os/exec"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"lintel/e2e/harness"
)

const (
	edgeName = "edge.test"
	edgeTTL  = 2 * time.Second
	// noticeTarget is how long DNS may go on naming a dead node.
	noticeTarget = 5 * time.Second
	lossRounds   = 3
)

// fleet is nodes that all answer DNS, and take traffic on one port of different loopback addresses.
type fleet struct {
	primaries []*harness.Node
	fallback  *harness.Node
	port      string
	origin    *harness.Origin
	results   *table
}

// TestSteering has one fleet, which its last part destroys.
func TestSteering(t *testing.T) {
	if _, err := exec.LookPath("dig"); err != nil {
		t.Fatal(err)
	}
	f := newFleet(t)
	defer f.results.print()
	f.loseNodes(t, "killed", (*harness.Node).Kill, (*harness.Node).Restart)
	f.loseNodes(t, "frozen", func(n *harness.Node) { n.SignalAll(syscall.SIGSTOP) }, func(n *harness.Node) { n.SignalAll(syscall.SIGCONT) })
	f.drain(t)

	view := f.primaries[0].Membership()
	zone := slices.DeleteFunc(slices.Clone(f.primaries), func(n *harness.Node) bool {
		return view.Member(n.Name).Zone != view.Member(view.Leader).Zone
	})
	if len(zone) != 2 {
		t.Fatalf("the leader's zone has %v, in %+v", zone, view)
	}
	f.loseAll(t, "The leader's zone", zone)
	f.loseAll(t, "Then the whole primary pool", f.running(f.fallback))
}

func newFleet(t *testing.T) *fleet {
	f := &fleet{origin: harness.NewOrigin(t, "shop", http.StatusOK), results: &table{names: []string{lintel}}}
	_, f.port, _ = net.SplitHostPort(harness.Reserve(t).HTTP)
	start := func(options ...harness.Option) *harness.Node {
		number := len(f.primaries) + 1
		if number > 1 {
			options = append(options, harness.Flags("--join", f.primaries[0].Cluster))
		}
		samePort := harness.Prepare(func(n *harness.Node) { n.HTTP = net.JoinHostPort("127.0.0.1", f.port) })
		options = append(options, harness.Workers(1), harness.DNS(), samePort, harness.PublicIP(fmt.Sprint("127.0.0.", 10+number)))
		n := harness.NewNode(t, fmt.Sprint("n", number), options...)
		n.Restart()
		return n
	}
	for _, zone := range []string{"a", "b", "c", "a", "b", "c"} {
		f.primaries = append(f.primaries, start(harness.Flags("--zone", zone)))
	}
	policy := fmt.Sprintf(`{"canary_bake": "200ms", "wave_bake": "200ms", "soak": "0s", "fallback_lag": "0s", "dns": {"name": %q, "ttl": %q}}`, edgeName, edgeTTL)
	f.primaries[0].Do(http.MethodPatch, "/v1/policy", policy).Expect(t, http.StatusOK)
	f.primaries[0].Do(http.MethodPut, "/v1/tenants/shop?wait=good", f.origin.Document(host)).Expect(t, http.StatusOK)
	f.fallback = start(harness.Pool("fallback"))
	f.fallback.AwaitAnswer(host, f.origin.Answer())
	f.awaitWhole(t)
	return f
}

func (f *fleet) running(except ...*harness.Node) []*harness.Node {
	return slices.DeleteFunc(append(slices.Clone(f.primaries), f.fallback), func(n *harness.Node) bool {
		return !n.Running() || slices.Contains(except, n)
	})
}

func addressesOf(nodes []*harness.Node) (addresses []netip.Addr) {
	for _, n := range nodes {
		addresses = append(addresses, netip.MustParseAddrPort(n.HTTP).Addr())
	}
	return addresses
}

// awaitWhole waits until every node names all the primary ones, and sees them alive and able to lose a zone.
func (f *fleet) awaitWhole(t *testing.T) {
	harness.Eventually(t, "the fleet is whole", func() error {
		for _, n := range f.running() {
			view, err := harness.Get[harness.Membership](n.API, "/v1/cluster")
			down := slices.ContainsFunc(view.Nodes, func(m harness.Member) bool { return m.Status != "alive" })
			if named := n.Resolve(edgeName); err != nil || down || view.Leader == "" || !view.SurvivesZoneLoss || !slices.Equal(named, addressesOf(f.primaries)) {
				return errors.Join(fmt.Errorf("%v names %v, and sees %+v", n, named, view), err)
			}
		}
		return nil
	})
}

// timeUntilUnnamed returns, for each of dnsClients, the seconds from began until it has asked all
// the other nodes in turn, and each has avoided those that are gone.
func (f *fleet) timeUntilUnnamed(t *testing.T, began time.Time, gone ...*harness.Node) []float64 {
	const pause = 20 * time.Millisecond
	servers, took := f.running(gone...), make([]float64, len(dnsClients()))
	var all sync.WaitGroup
	for i, client := range dnsClients() {
		stale := func(server *harness.Node) bool { return !client.avoids(t.Context(), server, gone...) }
		all.Go(func() {
			for slices.ContainsFunc(servers, stale) && time.Since(began) < harness.Patience {
				time.Sleep(pause)
			}
			took[i] = time.Since(began).Seconds()
		})
	}
	all.Wait()
	return took
}

// addWorst records the worst round for each of dnsClients.
func (f *fleet) addWorst(t *testing.T, work string, limit time.Duration, rounds ...[]float64) {
	for i, client := range dnsClients() {
		worst := 0.0
		for _, took := range rounds {
			worst = max(worst, took[i])
		}
		f.results.add(t, fmt.Sprintf("%s, with %s, s", work, client.name), ours(worst), target{factor: limit.Seconds()})
	}
}

// loseNodes takes the leader in its first round.
func (f *fleet) loseNodes(t *testing.T, how string, lose, regain func(*harness.Node)) {
	leader := f.primaries[0].Membership().Leader
	first := slices.IndexFunc(f.primaries, func(n *harness.Node) bool { return n.Name == leader })
	var took [][]float64
	for round := range lossRounds {
		n, began := f.primaries[(first+round)%len(f.primaries)], time.Now()
		lose(n)
		took = append(took, f.timeUntilUnnamed(t, began, n))
		regain(n)
		f.awaitWhole(t)
	}
	f.addWorst(t, "A node "+how+", until it is in no answer", noticeTarget, took...)
}

// drain stops the node as soon as it has left DNS, while visitors still have its address.
func (f *fleet) drain(t *testing.T) {
	n := f.primaries[len(f.primaries)-1]
	path, stop := "/v1/cluster/nodes/"+n.Name+"/drain", f.startResolvers(t)
	f.primaries[0].Do(http.MethodPost, path, "").Expect(t, http.StatusOK)
	stale := make([]float64, len(dnsClients()))
	var all sync.WaitGroup
	for i, client := range dnsClients() {
		all.Go(func() {
			for _, server := range f.running() {
				if !client.avoids(t.Context(), server, n) {
					stale[i]++
				}
			}
		})
	}
	all.Wait()
	for i, client := range dnsClients() {
		f.results.add(t, "Nodes that name a drained one once the call has returned, with "+client.name, ours(stale[i]), target{factor: 0})
	}
	n.Stop()
	time.Sleep(edgeTTL / 2)
	for i, visits := range stop() {
		f.results.add(t, fmt.Sprintf("Failed requests while it is drained and stopped, of %d with %s", visits.made, dnsClients()[i].name),
			ours(float64(visits.failed)), target{factor: 0})
	}
	n.Start()
	f.primaries[0].Do(http.MethodDelete, path, "").Expect(t, http.StatusOK)
	f.awaitWhole(t)
}

// loseAll times from the nodes' death until the last failed request of any visitor.
func (f *fleet) loseAll(t *testing.T, what string, nodes []*harness.Node) {
	stop := f.startResolvers(t)
	began := time.Now()
	for _, n := range nodes {
		n.SignalAll(syscall.SIGKILL)
	}
	for _, n := range nodes {
		n.Kill()
	}
	f.timeUntilUnnamed(t, began, nodes...)
	time.Sleep(edgeTTL + time.Second)
	var took []float64
	for i, visits := range stop() {
		if visits.failed == 0 || time.Since(visits.lastFailure) < time.Second/2 {
			t.Errorf("%s: with %s, requests never failed, or still do: %+v", what, dnsClients()[i].name, visits)
		}
		took = append(took, visits.lastFailure.Sub(began).Seconds())
	}
	f.addWorst(t, what+" killed, until the last failed request", edgeTTL+noticeTarget, took)
}
