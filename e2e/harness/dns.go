package harness

import (
	"net"
	"net/netip"
	"slices"
	"strings"

	"github.com/miekg/dns"
)

// DNS has nodes answer DNS, each on a free port.
func DNS() Option {
	return Prepare(func(n *Node) {
		n.DNS = Reserve(n.t).HTTP
		n.args = append(n.args, "--dns", n.DNS)
	})
}

// PublicIP gives a node a public address. If that is in 127.0.0.0/8, its traffic listens there.
func PublicIP(ip string) Option {
	return Prepare(func(n *Node) {
		if strings.HasPrefix(ip, "127.") {
			for _, address := range []*string{&n.HTTP, &n.HTTPS} {
				_, port, _ := net.SplitHostPort(*address)
				*address = net.JoinHostPort(ip, port)
			}
		}
		n.args = append(n.args, "--public-ip", ip, "--http", n.HTTP, "--https", n.HTTPS)
	})
}

// Resolve asks the node for a name's addresses, of both families, and sorts them. If it does not answer, there are none.
func (n *Node) Resolve(name string) (addresses []netip.Addr) {
	for _, kind := range []uint16{dns.TypeA, dns.TypeAAAA} {
		query := new(dns.Msg).SetQuestion(dns.Fqdn(name), kind)
		reply, err := dns.Exchange(query, n.DNS)
		if err == nil && reply.Truncated {
			reply, _, err = (&dns.Client{Net: "tcp"}).Exchange(query, n.DNS)
		}
		if err != nil {
			return nil
		}
		for _, record := range reply.Answer {
			if address, err := netip.ParseAddr(dns.Field(record, 1)); err == nil {
				addresses = append(addresses, address)
			}
		}
	}
	slices.SortFunc(addresses, netip.Addr.Compare)
	return addresses
}
