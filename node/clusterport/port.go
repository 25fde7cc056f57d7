// Package clusterport is the one port, TCP and UDP, over which nodes talk.
//
// UDP is gossip's. A TCP connection opens with a line that names the service
// it wants, and the cluster and node that it expects to find; see greeting. So
// a node that appears at a reused address is never taken for the one before it.
//
// With a cluster secret, packets are sealed and connections are mutual TLS. Spill
// alone stays a bare socket, since the ingresses run their own TLS over it.
// A Port is safe for concurrent use.
package clusterport

import (
	"context"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

// Service is one use of the port.
type Service string

// The services.
const (
	Raft   Service = "raft"
	Gossip Service = "gossip"
	Calls  Service = "calls"
	// Spill carries a client's connection from one node's ingress to another's.
	Spill Service = "spill"
	// hello asks only which cluster this is.
	hello Service = "hello"
)

const (
	// maxGreetings bounds the connections that have yet to reach their service.
	maxGreetings = 1024
	acceptPause  = 50 * time.Millisecond
)

// Port listens for other nodes, and dials them.
type Port struct {
	node     string
	cluster  atomic.Pointer[string]
	tcp      net.Listener
	udp      *packets
	guard    atomic.Pointer[guard]
	services map[Service]*listener
}

// Listen opens the port. It turns everyone away until SetCluster.
func Listen(address, node string) (*Port, error) {
	tcp, err := net.Listen("tcp", address)
	if err != nil {
		return nil, err
	}
	udp, err := net.ListenPacket("udp", tcp.Addr().String())
	if err != nil {
		tcp.Close()
		return nil, err
	}
	p := &Port{node: node, tcp: tcp, services: map[Service]*listener{}}
	p.udp = &packets{PacketConn: udp, port: p, awaited: map[string]context.CancelFunc{}}
	for _, service := range []Service{Raft, Gossip, Calls, Spill} {
		p.services[service] = &listener{addr: tcp.Addr(), conns: make(chan net.Conn), closed: make(chan struct{})}
	}
	p.SetCluster("")
	go p.accept()
	return p, nil
}

// SetCluster says which cluster this node belongs to.
func (p *Port) SetCluster(id string) { p.cluster.Store(&id) }

// Cluster returns what SetCluster last said.
func (p *Port) Cluster() string { return *p.cluster.Load() }

// Listener returns the connections that ask for a service.
func (p *Port) Listener(service Service) net.Listener { return p.services[service] }

// Close closes the port and its listeners, but not their connections.
func (p *Port) Close() {
	p.tcp.Close()
	p.udp.Close()
	for _, l := range p.services {
		l.Close()
	}
}

func (p *Port) accept() {
	slots := make(chan struct{}, maxGreetings)
	for {
		conn, err := p.tcp.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil { // out of descriptors, for one
			time.Sleep(acceptPause)
			continue
		}
		slots <- struct{}{}
		go func() {
			defer func() { <-slots }()
			p.answer(conn)
		}()
	}
}

// listener is one service's share of the port.
type listener struct {
	addr   net.Addr
	conns  chan net.Conn
	closed chan struct{}
	once   sync.Once
}

func (l *listener) offer(conn net.Conn) bool {
	select {
	case l.conns <- conn:
		return true
	case <-l.closed:
	case <-time.After(greetingTimeout):
	}
	return false
}

func (l *listener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *listener) Close() error {
	l.once.Do(func() { close(l.closed) })
	return nil
}

func (l *listener) Addr() net.Addr { return l.addr }
