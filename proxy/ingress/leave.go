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

// offer returns a hop to the best node that accepts, or nil.
func (i *Ingress) offer(cluster *Cluster, request spill.Request) *spill.Hop {
	offers := 0
	for _, node := range spill.Rank(cluster.Nodes, request.Host) {
		if i.steering.rests.nodes.has(node.ID, time.Now()) {
			continue
		}
		hop, err := i.offerTo(cluster, node, request)
		if err == nil {
			return hop
		}
		if _, declined := errors.AsType[spill.Verdict](err); !declined {
			i.steering.rests.nodes.add(node.ID, nodeRest)
		}
		if count, due := i.badHops.note(); due {
			i.config.Log.Warn("another node did not take a connection", "offers", count, "address", node.Address, "host", request.Host, "error", err)
		}
		if offers++; offers == maxOffers {
			break
		}
	}
	return nil
}

func (i *Ingress) offerTo(cluster *Cluster, node spill.Node, request spill.Request) (*spill.Hop, error) {
	ctx, cancel := context.WithTimeout(i.stopping, offerTimeout)
	defer cancel()
	conn, err := cluster.Dial(ctx, node)
	if err != nil {
		return nil, err
	}
	return cluster.Credentials.Offer(ctx, conn, request)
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
