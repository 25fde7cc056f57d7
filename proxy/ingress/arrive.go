package ingress

import (
	"context"
	"net"
	"time"

	"lintel/proxy/spill"
)

const (
	// maxOpening bounds the callers that have yet to prove themselves, and openingTimeout their time.
	maxOpening     = 1024
	openingTimeout = 2 * time.Second
)

// Arrive takes over conn, on which another node may offer a client's connection. It does not block.
func (i *Ingress) Arrive(conn net.Conn) {
	s := &i.steering
	cluster := s.cluster.Load()
	if s.opening.Add(1) > maxOpening || cluster == nil || !i.enter() {
		s.opening.Add(-1)
		_ = conn.Close()
		return
	}
	go func() {
		defer i.unfinished.Done()
		i.arrive(conn, cluster.Credentials)
	}()
}

// guest is what has been set aside for a connection from another node.
type guest struct {
	key    uint64
	quota  *quota
	client *client      // the worker's end of the pair
	socket *net.TCPConn // the hop's
}

func (i *Ingress) arrive(conn net.Conn, credentials *spill.Credentials) {
	s := &i.steering
	var g *guest
	ctx, cancel := context.WithTimeout(i.stopping, openingTimeout)
	defer cancel()
	hop, err := credentials.Answer(ctx, conn, func(r spill.Request) (verdict spill.Verdict) {
		if g, verdict = i.judge(ctx, r); g == nil {
			s.declined.Add(1)
		}
		return verdict
	})
	s.opening.Add(-1)
	if g == nil {
		i.config.Log.Debug("did not take a connection from another node", "from", conn.RemoteAddr(), "error", err)
		return
	}
	defer g.quota.release(g.key)
	if err != nil {
		g.client.Release()
		_ = g.socket.Close()
		return
	}
	s.in.Add(1)
	i.begin(g.client) // as a local client's, so it is placed by what it really says
	hop.JoinWorker(i.linked, g.socket, &s.moved)
}

// judge returns a guest if it accepts.
func (i *Ingress) judge(ctx context.Context, r spill.Request) (*guest, spill.Verdict) {
	tenant, ok := i.config.Hosts.Lookup([]byte(r.Host))
	if !ok {
		return nil, spill.UnknownHost
	}
	quota, verdict := i.reserve(tenant.Key, r.Placed)
	if verdict != spill.Accepted {
		return nil, verdict
	}
	socket, fd, err := i.steering.loopback.pair(ctx)
	if err != nil {
		quota.release(tenant.Key)
		if _, due := i.shortages.note(); due {
			i.config.Log.Warn("cannot take a connection from another node", "error", err)
		}
		return nil, spill.Full
	}
	c := i.newClient(fd, r.TLS)
	c.peer, c.tenant.stays = r.Client, true
	return &guest{key: tenant.Key, quota: quota, client: c, socket: socket}, spill.Accepted
}

// reserve takes a place in a quota if it accepts.
func (i *Ingress) reserve(key uint64, placed bool) (*quota, spill.Verdict) {
	s := &i.steering
	if i.isElsewhere(key) {
		return nil, spill.NotPlaced
	}
	if placed {
		verdict := i.dispatcher.judgePlaced(key)
		if verdict == spill.Accepted && !s.hosting.takeOf(i.limits.passed, key) {
			verdict = spill.Full
		}
		return &s.hosting, verdict
	}
	verdict := i.dispatcher.judge(key)
	if verdict == spill.Accepted && !s.arriving.take(key) {
		verdict = spill.Full
	}
	return &s.arriving, verdict
}

func (d *dispatcher) judge(key uint64) spill.Verdict {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.survey(tenantID{key: key, known: true}, time.Now())
	switch {
	case d.quarantined():
		return spill.Quarantined
	case !welcoming(d.health, key), d.stranded.Has(key, time.Now()):
		return spill.NoBetter
	}
	return spill.Accepted
}
