package drill

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"time"

	"golang.org/x/net/dns/dnsmessage"

	"lintel/node/fleet"
)

const (
	edgeName = "edge.test"
	edgeTTL  = 2 * time.Second
	// maxDatagram is the largest answer to a query without EDNS.
	maxDatagram  = 512
	queryTimeout = time.Second
)

func dnsPolicy() string { return fmt.Sprintf(`"dns": {"name": %q, "ttl": %q}`, edgeName, edgeTTL) }

// publicIP is what DNS calls the fleet's node of that index. Nothing listens there, as macOS has no loopback
// address but 127.0.0.1: a visitor who is given it goes to the node's own port.
func publicIP(index int) netip.Addr { return netip.AddrFrom4([4]byte{127, 0, 1, byte(index + 1)}) }

// nameServers gives a node for each list of flags, with one worker, DNS and a public address.
func nameServers(flags ...[]string) (specs []fleet.Spec) {
	for i, own := range flags {
		specs = append(specs, fleet.Spec{Workers: 1, DNS: true, Flags: append([]string{"--public-ip", publicIP(i).String()}, own...)})
	}
	return specs
}

// followDNS has the steady visitors go only where the nodes' DNS sends them, until stop is called. As a
// resolver would, they keep an answer for its TTL, and try another server if one gives none.
func (r *Run) followDNS(ctx context.Context) (stop func()) {
	return repeat(ctx, func(ctx context.Context) time.Duration {
		for _, server := range r.Fleet.Nodes {
			if named, ttl, err := r.resolve(ctx, server); err == nil {
				r.Avoid(without(r.Fleet.Nodes, named)...)
				return ttl
			}
		}
		return queryTimeout
	})
}

// awaitNamed waits until each of the servers names these nodes, and no others.
func (r *Run) awaitNamed(ctx context.Context, servers, wanted []*fleet.Node) error {
	return fleet.Await(ctx, "DNS names "+list(wanted), func() error {
		for _, server := range servers {
			named, _, err := r.resolve(ctx, server)
			if err != nil {
				return err
			}
			if !slices.Equal(named, wanted) {
				return fmt.Errorf("%v names %s", server, list(named))
			}
		}
		return nil
	})
}

// resolve asks one node, and returns those that it names, in the fleet's order.
func (r *Run) resolve(ctx context.Context, server *fleet.Node) (named []*fleet.Node, ttl time.Duration, err error) {
	reply, err := queryEdge(ctx, server.DNS)
	if err != nil {
		return nil, 0, err
	}
	addresses, ttl, err := addressesIn(reply)
	for i, n := range r.Fleet.Nodes {
		if slices.Contains(addresses, publicIP(i)) {
			named = append(named, n)
		}
	}
	return named, ttl, err
}

func queryEdge(ctx context.Context, server string) (reply []byte, err error) {
	question := dnsmessage.Question{Name: dnsmessage.MustNewName(edgeName + "."), Type: dnsmessage.TypeA, Class: dnsmessage.ClassINET}
	query, err := (&dnsmessage.Message{Questions: []dnsmessage.Question{question}}).Pack()
	if err != nil {
		return nil, err
	}
	conn, err := new(net.Dialer).DialContext(ctx, "udp", server)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	if err := conn.SetDeadline(time.Now().Add(queryTimeout)); err != nil {
		return nil, err
	}
	if _, err := conn.Write(query); err != nil {
		return nil, err
	}
	reply = make([]byte, maxDatagram)
	size, err := conn.Read(reply)
	return reply[:size], err
}

// addressesIn returns a reply's A records and their TTL. It is an error if there are none.
func addressesIn(reply []byte) (addresses []netip.Addr, ttl time.Duration, err error) {
	var message dnsmessage.Message
	if err := message.Unpack(reply); err != nil {
		return nil, 0, err
	}
	for _, record := range message.Answers {
		if a, is := record.Body.(*dnsmessage.AResource); is {
			addresses, ttl = append(addresses, netip.AddrFrom4(a.A)), time.Duration(record.Header.TTL)*time.Second
		}
	}
	if addresses == nil {
		return nil, 0, errors.New("the answer has no address: " + message.RCode.String())
	}
	return addresses, ttl, nil
}

// awaitFollowed waits until the steady visitors have an answer that names just these nodes.
func (r *Run) awaitFollowed(ctx context.Context, named []*fleet.Node) error {
	return fleet.Await(ctx, "visitors are sent to "+list(named), func() error {
		r.traffic.mu.Lock()
		defer r.traffic.mu.Unlock()
		if visited := without(r.Fleet.Nodes, r.traffic.avoided); !slices.Equal(visited, named) {
			return fmt.Errorf("they go to %s", list(visited))
		}
		return nil
	})
}

func without(nodes, others []*fleet.Node) []*fleet.Node {
	return slices.DeleteFunc(slices.Clone(nodes), func(n *fleet.Node) bool { return slices.Contains(others, n) })
}
