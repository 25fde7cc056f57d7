package node

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"sync"
	"syscall"
	"time"

	"lintel/cache/store"
	"lintel/cache/tenant"
	"lintel/cache/tenant/expr"
	"lintel/gossip"
	"lintel/node/cluster"
	"lintel/node/dns"
	"lintel/node/rundir"
)

// naming is a node's part in DNS. Without --dns it has no sockets and no server.
type naming struct {
	udp       *net.UDPConn
	tcp       *net.TCPListener
	directory *dns.Directory
	server    *dns.Server
}

// publicIPs are those that were given, or else the address of --http, if that is one for the internet.
func (c Config) publicIPs() []netip.Addr {
	if http, err := netip.ParseAddrPort(c.HTTP); err == nil && len(c.PublicIPs) == 0 && !c.Witness {
		if a := http.Addr().Unmap(); a.IsGlobalUnicast() && !a.IsPrivate() {
			return []netip.Addr{a}
		}
	}
	return c.PublicIPs
}

func (n *node) listenDNS() (err error) {
	if n.config.DNS == "" {
		return nil
	}
	switch n.naming.udp, n.naming.tcp, err = n.config.Luggage.ListenDNS(n.config.DNS); {
	case errors.Is(err, syscall.EADDRINUSE):
		return fmt.Errorf("--dns %s: the address is already in use; stop what listens there, or choose another address or port", n.config.DNS)
	case errors.Is(err, syscall.EACCES):
		return fmt.Errorf("--dns %s: %w; a port below 1024 needs CAP_NET_BIND_SERVICE", n.config.DNS, err)
	case err != nil:
		return fmt.Errorf("--dns %s: %w", n.config.DNS, err)
	}
	return nil
}

func (m *naming) close() {
	if m.udp != nil {
		m.udp.Close()
		m.tcp.Close()
	}
}

func (n *node) prepareDNS(c *cluster.Cluster, caughtUp func() bool) {
	m := &n.naming
	m.directory = dns.NewDirectory(dns.Config{Cluster: c, CaughtUp: caughtUp, GeoIPFile: n.geoIPFile, Log: n.config.Log})
	c.SetDNSRefresher(m.directory.Refresh)
	if m.udp != nil {
		m.server = dns.NewServer(m.directory, m.udp, m.tcp)
	}
}

func (n *node) geoIPFile() (string, error) {
	if n.config.Witness {
		return "", nil
	}
	live := map[string]bool{}
	err := n.depot.AddLive(live, []string{tenant.Datasets + "/" + expr.DefaultGeoIP})
	for digest := range live {
		return store.DatasetPath(rundir.CacheOf(n.dir.Path), digest), err
	}
	return "", err
}

// run returns when ctx ends, or at once without --dns.
func (m *naming) run(ctx context.Context) {
	if m.server == nil {
		return
	}
	var following sync.WaitGroup
	following.Go(func() { m.directory.Run(ctx) })
	m.directory.Settle(ctx)
	m.server.Run(ctx)
	following.Wait()
}

// linger takes a node that is to stop out of DNS, and keeps it serving until resolvers have forgotten it.
func (n *node) linger(ctx context.Context, c *cluster.Cluster) {
	if n.config.Witness {
		return
	}
	left := n.naming.directory.Linger()
	if drained, err := os.Stat(rundir.Of(n.dir.Path).Drained()); err == nil {
		left -= max(time.Since(drained.ModTime()), 0)
	}
	if left <= 0 {
		return
	}
	again, release := n.config.NextSignal()
	defer release()
	c.Amend(func(self *gossip.Condition) { self.Stopping = true })
	n.config.Log.Info("leaving DNS, and serving on while resolvers may remember this node; another signal ends the wait", "at_most", left.Round(time.Second))
	ctx, cancel := context.WithTimeout(ctx, left)
	defer cancel()
	go func() {
		defer cancel()
		select {
		case <-again.Done():
		case <-n.master.Done():
		case <-ctx.Done():
		}
	}()
	n.naming.directory.AwaitDeparture(ctx)
}
