package harness

import (
	"io"
	"net"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
)

const (
	relayBuffer = 32 << 10
	maxDatagram = 64 << 10
)

// A Link is the way from one node to another, in that direction only.
type Link struct{ From, To *Node }

// Between returns the links from each of some nodes to each of the others.
func Between(some, others []*Node) (links []Link) {
	for _, from := range some {
		for _, to := range others {
			links = append(links, Link{from, to})
		}
	}
	return links
}

// Apart returns the links between two sides, in both directions.
func Apart(some, others []*Node) []Link {
	return append(Between(some, others), Between(others, some)...)
}

// Relays is a network on loopback that can be partitioned with no privileges: each node
// advertises a relay in this process. A cut link drops datagrams, and holds a stream's bytes
// until it heals, as TCP would. Connections that an ingress steers are never cut.
type Relays struct {
	t testing.TB

	mu      sync.Mutex
	changed *sync.Cond
	relays  []*relay
	cut     []Link
}

type relay struct {
	node    *Node
	behind  netip.AddrPort // where the node listens
	packets *net.UDPConn
	bytes   atomic.Int64
}

// NewRelays returns a network with no nodes. Its Attach is for Prepare.
func NewRelays(t testing.TB) *Relays {
	r := &Relays{t: t}
	r.changed = sync.NewCond(&r.mu)
	t.Cleanup(func() { r.Cut(nil) })
	return r
}

// Attach puts a node behind a relay.
func (r *Relays) Attach(n *Node) {
	r.t.Helper()
	front := Reserve(r.t).Cluster
	streams, err := net.Listen("tcp", front)
	if err != nil {
		r.t.Fatal(err)
	}
	r.t.Cleanup(func() { streams.Close() })
	packets, err := net.ListenUDP("udp", net.UDPAddrFromAddrPort(netip.MustParseAddrPort(front)))
	if err != nil {
		r.t.Fatal(err)
	}
	r.t.Cleanup(func() { packets.Close() })

	to := &relay{node: n, behind: netip.MustParseAddrPort(n.Cluster), packets: packets}
	n.Cluster, n.args = front, append(n.args, "--advertise", front)
	r.mu.Lock()
	r.relays = append(r.relays, to)
	r.mu.Unlock()
	go r.passPackets(to)
	go func() {
		for {
			conn, err := streams.Accept()
			if err != nil {
				return
			}
			go r.passStream(conn, to)
		}
	}()
}

// Cut cuts these links, and heals all others.
func (r *Relays) Cut(links []Link) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.cut = slices.Clone(links)
	r.changed.Broadcast()
}

// Bytes returns how much a node has sent to the others and had from them, without TCP's, UDP's or IP's headers.
func (r *Relays) Bytes(n *Node) int64 {
	return r.find(func(each *relay) bool { return each.node == n }).bytes.Load()
}

// find returns a relay of no node if none matches.
func (r *Relays) find(matches func(*relay) bool) *relay {
	r.mu.Lock()
	relays := r.relays
	r.mu.Unlock()
	if i := slices.IndexFunc(relays, matches); i >= 0 {
		return relays[i]
	}
	return &relay{}
}

func (r *Relays) passPackets(to *relay) {
	buffer := make([]byte, maxDatagram)
	for {
		size, source, err := to.packets.ReadFromUDPAddrPort(buffer)
		if err != nil {
			return
		}
		from := r.find(func(each *relay) bool { return each.behind == source })
		r.mu.Lock()
		open := !slices.Contains(r.cut, Link{from.node, to.node})
		r.mu.Unlock()
		if open && from.node != nil {
			// It leaves by the sender's relay, so that an answer comes back through that.
			_, _ = from.packets.WriteToUDPAddrPort(buffer[:size], to.behind)
			count(from, to, size)
		}
	}
}

func (r *Relays) passStream(caller net.Conn, to *relay) {
	defer caller.Close()
	holds := farEnd(caller)
	from := r.find(func(each *relay) bool { return holds(each.node.ProcessID()) })
	r.awaitOpen(from, to)
	callee, err := net.Dial("tcp", to.behind.String())
	if err != nil {
		return
	}
	defer callee.Close()
	var both sync.WaitGroup
	both.Go(func() { r.pour(callee, caller, from, to) })
	both.Go(func() { r.pour(caller, callee, to, from) })
	both.Wait()
}

func (r *Relays) pour(sink io.WriteCloser, source io.Reader, from, to *relay) {
	defer sink.Close()
	buffer := make([]byte, relayBuffer)
	for {
		size, ended := source.Read(buffer)
		r.awaitOpen(from, to)
		count(from, to, size)
		if _, err := sink.Write(buffer[:size]); err != nil || ended != nil {
			return
		}
	}
}

func (r *Relays) awaitOpen(from, to *relay) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for slices.Contains(r.cut, Link{from.node, to.node}) {
		r.changed.Wait()
	}
}

// count leaves out what a node says to itself.
func count(from, to *relay, size int) {
	if from != to {
		from.bytes.Add(int64(size))
		to.bytes.Add(int64(size))
	}
}
