package proxy

import (
	"context"
	"net"
	"net/netip"
	"runtime/debug"
	"sync"

	"lintel/proxy/handoff"
	"lintel/proxy/http1"
)

// maxConnections bounds a worker's connections where the limit on descriptors does not.
const maxConnections = 1 << 18

// caller is what a connection knows about all of its requests, whatever its protocol.
type caller struct {
	peer    netip.Addr
	relayed bool // it is another worker, which says for whom each request is

	// The ingress chose this worker for the first request's tenant, knowing more than the shard map
	// does: which workers are alive.
	started   bool
	handedFor uint64
}

// ServeConn takes over c. It does not block.
func (s *Server) ServeConn(c handoff.Conn) {
	if c.TLS {
		_ = c.Close()
		return
	}
	peer, _ := c.RemoteAddr().(*net.TCPAddr)
	s.start(c.TCPConn, c.Preread, caller{peer: peer.AddrPort().Addr().Unmap().WithZone("")})
}

// Connections counts the open connections, those of the relay included.
func (s *Server) Connections() int { return s.conns.count() }

func (s *Server) start(conn net.Conn, preread []byte, from caller) {
	c := http1.NewServerConn(conn, preread, &s.buffers, &s.settings.client)
	if !s.conns.add(c) {
		c.Abort()
		return
	}
	go s.serveHTTP1(c, from)
}

func (s *Server) serveHTTP1(c *http1.ServerConn, from caller) {
	defer s.conns.remove(c)
	defer func() {
		if cause := recover(); cause != nil {
			c.Abort()
			s.logPanic(cause)
		}
	}()
	for reusable := true; reusable && c.Await(); {
		p := s.newPassage(&from)
		c.ReadRequest(&p.Exchange)
		s.serve(p)
		tunnel := p.Response.Tunnel
		s.recycle(p)
		reusable = c.Finish()
		if tunnel != nil {
			c.Join(tunnel)
		}
	}
	c.Close()
}

func (s *Server) logPanic(cause any) {
	s.config.Log.Error("a request panicked", "cause", cause, "stack", string(debug.Stack()))
}

// connections is what Shutdown has to end.
type connections struct {
	mu        sync.Mutex
	open      map[*http1.ServerConn]struct{}
	listeners []net.Listener
	draining  bool
	closed    bool
	drained   chan struct{} // closed as closed is set
}

func (cs *connections) init() {
	cs.open = map[*http1.ServerConn]struct{}{}
	cs.drained = make(chan struct{})
}

func (cs *connections) count() int {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	return len(cs.open)
}

// add reports false if c cannot be served. One that comes during a drain still gets its first request.
func (cs *connections) add(c *http1.ServerConn) bool {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if cs.closed || len(cs.open) == maxConnections {
		return false
	}
	if cs.draining {
		c.Drain()
	}
	cs.open[c] = struct{}{}
	return true
}

func (cs *connections) remove(c *http1.ServerConn) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	delete(cs.open, c)
	cs.closeIfDrained()
}

// addListener reports false if the drain has begun.
func (cs *connections) addListener(l net.Listener) bool {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	cs.listeners = append(cs.listeners, l)
	return !cs.draining
}

func (cs *connections) closeIfDrained() {
	if cs.draining && !cs.closed && len(cs.open) == 0 {
		cs.closed = true
		close(cs.drained)
	}
}

func (cs *connections) drain(ctx context.Context) error {
	cs.mu.Lock()
	cs.draining = true
	for _, l := range cs.listeners {
		_ = l.Close()
	}
	for c := range cs.open {
		c.Drain()
	}
	cs.closeIfDrained()
	cs.mu.Unlock()

	select {
	case <-cs.drained:
		return nil
	case <-ctx.Done():
	}
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if cs.closed {
		return nil
	}
	for c := range cs.open {
		c.Abort()
	}
	return ctx.Err()
}
