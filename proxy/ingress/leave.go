package ingress

import (
	"context"
	"errors"
	"net"
	"sync"
	"syscall"
	"time"

	"lintel/proxy/handoff"
	"lintel/proxy/hostname"
	"lintel/proxy/spill"
)

const (
	// maxOffers is how many nodes are asked to take one connection, and offerTimeout how long each has.
	maxOffers    = 3
	offerTimeout = time.Second
	// tenantRest is how long a tenant is kept at home after no node would take it.
	tenantRest = 500 * time.Millisecond
	// nodeRest is how long a node is not asked after it gave no verdict.
	nodeRest = 2 * time.Second
	// maxRests bounds the tenants at rest, and again the nodes.
	maxRests = 4096
)

// steer sets out to find another node for c, if that is worth trying, and never blocks.
func (i *Ingress) steer(c *client, now time.Time) bool {
	s := &i.steering
	cluster, key := s.cluster.Load(), c.tenant.key
	if cluster == nil || len(cluster.Nodes) == 0 || i.stopping.Err() != nil || s.rests.tenants.has(key, now) || !s.leaving.take(key) {
		return false
	}
	go func() {
		defer s.leaving.release(key)
		i.leave(c, cluster)
	}()
	return true
}

// leave serves c through another node to its end, or gives it back to the dispatcher.
func (i *Ingress) leave(c *client, cluster *Cluster) {
	s := &i.steering
	request, ok := c.request()
	if !ok {
		c.Release()
		return
	}
	socket, err := net.FileConn(c.pollable())
	if err != nil {
		c.tenant.stays = true
		c.Return()
		return
	}
	hop := i.offer(cluster, request)
	if hop == nil {
		_ = socket.Close() // a copy
		s.unplaced.Add(1)
		s.rests.tenants.add(c.tenant.key, tenantRest)
		c.Return()
		return
	}
	i.join(c, socket, hop)
}

// join splices a hop to socket, which is a copy of c's, until they have finished.
func (i *Ingress) join(c *client, socket net.Conn, hop *spill.Hop) {
	s := &i.steering
	s.out.Add(1)
	_ = c.file.Close()
	defer c.Release()
	hop.JoinClient(i.linked, socket.(*net.TCPConn), c.preread, &s.moved)
}

// request describes c to another node. It fails if the client has gone.
func (c *client) request() (spill.Request, bool) {
	again := client{tls: c.tls, preread: c.preread}
	authority, _ := again.scan()
	host, ok := hostname.Normalize(nil, authority)
	r := spill.Request{Host: string(host), Client: c.peer, TLS: c.tls}
	if !r.Client.IsValid() {
		source, _ := syscall.Getpeername(c.fd)
		r.Client = handoff.TCPAddr(source).AddrPort()
	}
	return r, ok && r.Client.IsValid()
}

// offer returns a hop to the best node of the tenant's regions that accepts, or nil.
func (i *Ingress) offer(cluster *Cluster, request spill.Request) *spill.Hop {
	offers := 0
	for _, node := range spill.Rank(spill.Within(cluster.Nodes, i.placementOf(request.Host).Regions), request.Host) {
		if node.OtherPool || i.steering.rests.nodes.has(node.ID, time.Now()) {
			continue
		}
		if hop := i.offerTo(i.stopping, offerTimeout, cluster, node, request); hop != nil {
			return hop
		}
		if offers++; offers == maxOffers {
			break
		}
	}
	return nil
}

// offerTo returns nil if the node does not take the connection.
func (i *Ingress) offerTo(ctx context.Context, timeout time.Duration, cluster *Cluster, node spill.Node, request spill.Request) (hop *spill.Hop) {
	asking, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	conn, err := cluster.Dial(asking, node)
	if err == nil {
		hop, err = cluster.Credentials.Offer(asking, conn, request)
	}
	if err == nil || ctx.Err() != nil {
		return hop
	}
	verdict, declined := errors.AsType[spill.Verdict](err)
	if !declined {
		i.steering.rests.nodes.add(node.ID, nodeRest)
	}
	if verdict == spill.NotPlaced { // as in any move
		return nil
	}
	if count, due := i.badHops.note(); due {
		i.config.Log.Warn("another node did not take a connection", "offers", count, "address", node.Address, "host", request.Host, "error", err)
	}
	return nil
}

// rests keeps what has just failed from being tried again for every connection.
type rests struct {
	tenants resting[uint64]
	nodes   resting[string]
}

type resting[K comparable] struct {
	mu    sync.Mutex
	until map[K]time.Time
}

func (r *resting[K]) has(key K, now time.Time) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return now.Before(r.until[key])
}

// add starts afresh when it is full. That costs no more than one try too many for each.
func (r *resting[K]) add(key K, rest time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.until == nil || len(r.until) == maxRests {
		r.until = map[K]time.Time{}
	}
	r.until[key] = time.Now().Add(rest)
}
