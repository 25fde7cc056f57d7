package proxy

import (
	"context"
	"net"
	"net/http"
	"net/netip"
	"runtime/debug"
	"sync"

	"lintel/proxy/certs"
	"lintel/proxy/exchange"
	"lintel/proxy/handoff"
	"lintel/proxy/http1"
	"lintel/proxy/share"
)

// maxConnections bounds a worker's connections where the limit on descriptors does not.
const maxConnections = 1 << 18

// caller is what a connection knows about all of its requests, whatever its protocol.
type caller struct {
	peer      netip.Addr
	tls       bool
	wrongPort bool // it speaks plain HTTP to the HTTPS port
	announced bool // a PROXY header, or the node that steered it here, named the peer
	relayed   bool // it is another worker, which says for whom each request is

	tlsVersion uint16 // 0 without TLS. On the relay, the current request's

	certificate *certs.Certificate // nil without TLS
	credential  *certs.Credential  // nil unless the client was asked for one. On the relay, the current request's
	seat        *share.Seat        // nil on the relay. Whoever serves the connection last leaves it

	// The ingress chose this worker for the tenant of the server name, or else of the first request,
	// knowing more than the shard map does: which workers are alive.
	started   bool
	handedFor uint64

	counted *countedConn // nil in a rehearsal
	stay    *stay        // nil in a rehearsal

	presence   *presence // nil in a rehearsal
	attendance attendance
}

// ServeConn takes over c. It does not block.
func (s *Server) ServeConn(c handoff.Conn) {
	from := caller{peer: c.Peer.Addr(), announced: c.Peer.IsValid()}
	if !c.Peer.IsValid() {
		from.peer = addressOf(c.RemoteAddr())
	}
	from.seat = s.shares.Arrive(c.TCPConn)
	if c.TLS {
		s.startTLS(c, from)
	} else {
		s.start(c.TCPConn, c.Preread, from)
	}
}

// Connections counts the open connections, those of the relay included.
func (s *Server) Connections() int { return s.conns.count() }

func (s *Server) start(conn net.Conn, preread []byte, from caller) {
	c := http1.NewServerConn(conn, preread, s.settings.buffers, &s.settings.client)
	from.presence = s.newPresence(c, &from)
	if !s.conns.add(c, from.presence) {
		c.Abort()
		from.seat.Leave()
		return
	}
	c.MeterHeads(from.seat)
	go s.serveHTTP1(c, &from)
}

// serveHTTP1 keeps its frame small. The collector halves an idle connection's stack of 8 KiB only if
// less than 1,248 bytes of it are in use.
func (s *Server) serveHTTP1(c *http1.ServerConn, from *caller) {
	defer s.conns.remove(c)
	defer s.survive(c)
	defer func() { from.seat.Leave() }()
	asked := c.Await()
	if asked && !from.tls && !from.wrongPort {
		if conn, ok := c.OpensHTTP2(); ok {
			s.startHTTP2(conn, from)
			from.seat = nil
			return
		}
	}
	from.stay, from.attendance.work = &stay{conn: c}, c
	from.counted = &countedConn{conn: c}
	defer from.counted.release()
	for asked {
		p := s.newPassage(from)
		p.TLS = from.tls
		c.ReadRequest(&p.Exchange)
		if from.wrongPort {
			c.Drain()
			p.Failure = exchange.BadRequest(http.StatusBadRequest, "plain HTTP was sent to the HTTPS port")
		}
		s.serve(p)
		tunnel := p.Response.Tunnel
		s.recycle(p)
		reusable := c.Finish()
		if tunnel != nil {
			from.seat.Tunnel()
			c.Join(tunnel)
		}
		from.presence.leave(&from.attendance)
		asked = reusable && c.Await()
	}
	c.Close()
}

// startHTTP2 is called while conn is still among the connections in its earlier form. A drain must not end
// between the one's leaving and the other's joining.
func (s *Server) startHTTP2(conn net.Conn, opener *caller) {
	from := *opener
	s.conns.pin(1)
	go func() {
		defer s.conns.pin(-1)
		s.serveHTTP2(conn, from)
	}()
}

// survive, when deferred, lets a panic cost one connection.
func (s *Server) survive(c connection) {
	if cause := recover(); cause != nil {
		c.Abort()
		s.logPanic(cause)
	}
}

func (s *Server) logPanic(cause any) {
	s.config.Log.Error("a request panicked", "cause", cause, "stack", string(debug.Stack()))
}

// connection is a client's connection, of any protocol. Its methods are called from any goroutine, with
// the lock of connections held, and must not block.
type connection interface {
	// Drain lets the requests that have begun finish, and then ends the connection.
	Drain()
	// Abort ends it at once.
	Abort()
}

// connections is what Shutdown has to end.
type connections struct {
	mu        sync.Mutex
	open      map[connection]*presence // nil in a handshake
	pins      int                      // what a drain waits for besides
	listeners []net.Listener
	draining  bool
	closed    bool
	drained   chan struct{} // closed as closed is set
}

func (cs *connections) init() {
	cs.open = map[connection]*presence{}
	cs.drained = make(chan struct{})
}

func (cs *connections) count() int {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	return len(cs.open)
}

// add reports false if c cannot be served. One that comes during a drain still gets its first request.
func (cs *connections) add(c connection, pr *presence) bool {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if cs.closed || len(cs.open) == maxConnections {
		return false
	}
	if cs.draining {
		c.Drain()
	}
	cs.open[c] = pr
	return true
}

func (cs *connections) remove(c connection) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	delete(cs.open, c)
	cs.closeIfDrained()
}

func (cs *connections) pin(change int) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	cs.pins += change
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
	if cs.draining && !cs.closed && len(cs.open) == 0 && cs.pins == 0 {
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
