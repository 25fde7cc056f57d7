//go:build bench && linux

package bench

import (
	"context"
	"net"
	"net/netip"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"lintel/e2e/harness"
)

// dnsClient asks one node for the fleet's addresses, and waits a second at most. If that fails, there are none.
type dnsClient struct {
	name    string
	resolve func(ctx context.Context, server *harness.Node) []netip.Addr
}

func dnsClients() []dnsClient { return []dnsClient{{"dig", withDig}, {"Go's resolver", withGo}} }

// avoids reports whether the server names some nodes, and none of those given.
func (c dnsClient) avoids(ctx context.Context, server *harness.Node, nodes ...*harness.Node) bool {
	named, unwanted := c.resolve(ctx, server), addressesOf(nodes)
	return len(named) > 0 && !slices.ContainsFunc(named, func(a netip.Addr) bool { return slices.Contains(unwanted, a) })
}

func withDig(ctx context.Context, server *harness.Node) (addresses []netip.Addr) {
	ip, port, _ := net.SplitHostPort(server.DNS)
	output, _ := exec.CommandContext(ctx, "dig", "-r", "+short", "+tries=1", "+timeout=1", "-p", port, "@"+ip, edgeName+".", "A").Output()
	for line := range strings.Lines(string(output)) {
		if address, err := netip.ParseAddr(strings.TrimSpace(line)); err == nil {
			addresses = append(addresses, address)
		}
	}
	return addresses
}

func withGo(ctx context.Context, server *harness.Node) []netip.Addr {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	resolver := net.Resolver{PreferGo: true, Dial: func(ctx context.Context, network, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, server.DNS)
	}}
	addresses, _ := resolver.LookupNetIP(ctx, "ip4", edgeName+".")
	for i, a := range addresses {
		addresses[i] = a.Unmap()
	}
	return addresses
}

// visitLog is how the visitors that use one dnsClient have fared.
type visitLog struct {
	made, failed int
	lastFailure  time.Time
}

// startResolvers starts visitors for each of dnsClients, at even steps through one TTL, so that some always have a fresh
// answer. Each keeps its answer for the whole TTL, takes its addresses in turn, and repeats no request.
func (f *fleet) startResolvers(t *testing.T) (stop func() []visitLog) {
	const visitors, pace = 4, 40 * time.Millisecond
	var (
		all sync.WaitGroup
		mu  sync.Mutex
	)
	ctx, cancel := context.WithCancel(t.Context())
	servers, logs := f.running(), make([]visitLog, len(dnsClients()))
	visit := func(client dnsClient, log *visitLog, server int) {
		var (
			addresses []netip.Addr
			resolved  time.Time
		)
		for turn := 0; ctx.Err() == nil; turn++ {
			// As a recursive resolver does, it tries the name's servers until one answers.
			for tried := 0; time.Since(resolved) >= edgeTTL && tried < len(servers); tried++ {
				server++
				if addresses = client.resolve(t.Context(), servers[server%len(servers)]); len(addresses) > 0 {
					resolved = time.Now()
				}
			}
			served := len(addresses) > 0 &&
				harness.Visit(net.JoinHostPort(addresses[turn%len(addresses)].String(), f.port), host, "/") == f.origin.Answer()
			mu.Lock()
			if log.made++; !served {
				log.failed, log.lastFailure = log.failed+1, time.Now()
			}
			mu.Unlock()
			time.Sleep(pace)
		}
	}
	for number := range visitors {
		for i, client := range dnsClients() {
			all.Go(func() { visit(client, &logs[i], number) })
		}
		time.Sleep(edgeTTL / visitors)
	}
	t.Cleanup(all.Wait)
	return func() []visitLog {
		cancel()
		all.Wait()
		return logs
	}
}
