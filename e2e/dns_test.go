package e2e

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/miekg/dns"

	"lintel/cache/dataset/datasettest"
	"lintel/e2e/harness"
	"lintel/node/rundir"
)

func awaitDNSAnswer(t *testing.T, n *harness.Node, want string) {
	t.Helper()
	harness.Eventually(t, n.Name+" answers "+want, func() error {
		if got := fmt.Sprint(n.Resolve("edge.test")); got != want {
			return fmt.Errorf("%s", got)
		}
		return nil
	})
}

func askWithOtherClients(t *testing.T, n *harness.Node) {
	resolver := &net.Resolver{PreferGo: true, Dial: func(ctx context.Context, network, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, n.DNS)
	}}
	found, err := resolver.LookupNetIP(t.Context(), "ip", "shop.edge.test.")
	slices.SortFunc(found, netip.Addr.Compare)
	expect(t, "Go's resolver", fmt.Sprint(found, err), "[192.0.2.1 192.0.2.2 2001:db8::2] <nil>")

	if _, err := exec.LookPath("dig"); err != nil {
		t.Log("there is no dig")
		return
	}
	host, port, _ := net.SplitHostPort(n.DNS)
	for query, want := range map[string]string{
		"edge.test AAAA +tcp":                    "2001:db8::2",
		"edge.test +subnet=198.18.0.0/24 +short": "192.0.2.2",
		"nobody.edge.test":                       "status: NXDOMAIN",
		"example.test":                           "status: REFUSED",
	} {
		said, _ := exec.Command("dig", append([]string{"@" + host, "-p", port}, strings.Fields(query)...)...).CombinedOutput()
		expectText(t, string(said), want)
	}
}

func TestDNSNamesTheNodesThatCanServe(t *testing.T) {
	t.Parallel()
	const both, first = "[192.0.2.1 192.0.2.2 2001:db8::2]", "[192.0.2.1]"
	c := harness.NewCluster(t, 1, harness.Workers(1), harness.DNS(), harness.Prepare(func(n *harness.Node) {
		n.Env = []string{"LINTEL_REGION=" + n.Name, "LINTEL_PUBLIC_IP=" + map[string]string{"n1": "192.0.2.1", "n2": "192.0.2.2,2001:db8::2"}[n.Name]}
	}))
	n1, n2 := c.Nodes[0], c.Add()
	setDNS := func(patch string) harness.Response {
		return n1.Do(http.MethodPatch, "/v1/policy", `{"dns": `+patch+`}`)
	}
	origin := harness.NewOrigin(t, "origin", http.StatusOK)
	n1.Deploy("shop", origin.Document(shop))
	n1.Do(http.MethodPut, "/v1/datasets/geoip?wait=true", string(datasettest.GeoIP(map[string]string{"203.0.113.0/24": "DE"}))).Expect(t, http.StatusOK)
	expectProblem(t, setDNS(`{"ttl": 5}`), http.StatusUnprocessableEntity, "invalid_document")
	setDNS(`{"name": "edge.test"}`).Expect(t, http.StatusOK)
	setDNS(`{"ttl": "1h", "networks": {"n2": ["198.18.0.0/15"]}, "countries": {"n1": ["DE"]}}`).Expect(t, http.StatusOK)
	awaitDNSAnswer(t, n1, both)
	awaitDNSAnswer(t, n2, both)
	askWithOtherClients(t, n1)
	harness.Eventually(t, "a country leads to its region", func() error {
		if body := n1.Do(http.MethodGet, "/v1/dns?client=203.0.113.7&tenant=shop", "").Body; !strings.Contains(body, "the client is nearer to n1") {
			return fmt.Errorf("%s", body)
		}
		return nil
	})
	taken := harness.Run(t, harness.Dir(t), "node", "--dns", n1.DNS)
	expectText(t, taken.Stderr, "--dns "+n1.DNS+": the address is already in use")

	n1.Do(http.MethodPost, "/v1/cluster/nodes/n2/drain", "").Expect(t, http.StatusOK)
	expect(t, "the answers right after a drain", fmt.Sprint(n2.Resolve("edge.test"), n1.Resolve("edge.test")), first+" "+first)
	n2.Do(http.MethodGet, "/readyz", "").Expect(t, http.StatusServiceUnavailable)
	expect(t, "a drained node", n2.Visit(shop), origin.Answer())
	n1.Do(http.MethodDelete, "/v1/cluster/nodes/n2/drain", "").Expect(t, http.StatusOK)
	awaitDNSAnswer(t, n1, both)

	// A node whose data plane is stuck is out, though its `lintel node` lives.
	stopSeated(n2, rundir.Master)
	stopSeated(n2, rundir.Ingress)
	awaitDNSAnswer(t, n1, first)
	n2.SignalAll(syscall.SIGCONT)
	awaitDNSAnswer(t, n1, both)

	// The only voter stops: it leaves DNS, and serves on until it is told again.
	n1.Signal("node", 0, syscall.SIGTERM)
	awaitDNSAnswer(t, n2, "[192.0.2.2 2001:db8::2]")
	expectText(t, n1.Do(http.MethodGet, "/readyz", "").Body, "stopping")
	expect(t, "a stopping node", n1.Visit(shop), origin.Answer())
	n1.Stop()

	// The last one starts again, with no quorum, and hears of nobody.
	n2.KillProcess("node", 0)
	n2.Restart()
	awaitDNSAnswer(t, n2, "[192.0.2.2 2001:db8::2]")
	if reply, err := dns.Exchange(new(dns.Msg).SetQuestion("shop.edge.test.", dns.TypeA), n2.DNS); err != nil || len(reply.Answer) != 1 {
		t.Errorf("a tenant without a quorum: %v, %v", reply, err)
	}
	expectText(t, n2.Do(http.MethodGet, "/metrics", "").Body, `lintel_dns_answers_total{tier="primary"}`)
}

// keepAskingDNS fails the test if the port is ever closed before stop is called, or does not answer then.
func keepAskingDNS(t *testing.T, n *harness.Node) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var asking sync.WaitGroup
	asking.Go(func() {
		// The node may have read a query and not answered it, so like any resolver this one asks again.
		for client := (&dns.Client{Timeout: time.Second}); ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
			if _, _, err := client.Exchange(new(dns.Msg).SetQuestion("edge.test.", dns.TypeA), n.DNS); errors.Is(err, syscall.ECONNREFUSED) {
				t.Errorf("the DNS port was closed: %v", err)
				return
			}
		}
	})
	return func() {
		cancel()
		asking.Wait()
		if _, _, err := (&dns.Client{Net: "tcp", Timeout: harness.Patience}).Exchange(new(dns.Msg).SetQuestion("edge.test.", dns.TypeA), n.DNS); err != nil {
			t.Errorf("DNS by TCP: %v", err)
		}
	}
}
