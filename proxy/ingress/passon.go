package ingress

import (
	"context"
	"errors"
	"net"
	"slices"
	"syscall"
	"time"

	"lintel/cache/store"
	"lintel/proxy/handoff"
	"lintel/proxy/spill"
)

const (
	// MaxPassed bounds the connections that are passed on for their tenant's placement, and again those
	// that are taken so. Each holds two descriptors, and together they get half of what the process may have.
	MaxPassed       = 16384
	descriptorShare = 8

	// passTimeout allows for the four round trips of an offer to another continent.
	passTimeout = 2 * time.Second
	// A round of offers that all fail is followed by a pause, which doubles.
	firstPassPause, maxPassPause = 20 * time.Millisecond, 320 * time.Millisecond
	// desertedWait is how long a connection waits for news of any node in its tenant's regions.
	desertedWait = time.Second
)

var (
	errDeserted = errors.New("no node of the tenant's regions is available")
	errServed   = errors.New("this node serves the tenant")
)

// Placements says where tenants are served. A *store.Reader does.
type Placements interface {
	Placed(key uint64) (placed, elsewhere bool)
	Placement(store.Ref) (store.Placement, error)
}

func roomToPass() int {
	limit := syscall.Rlimit{Cur: MaxPassed * descriptorShare}
	_ = syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit)
	return int(min(limit.Cur/descriptorShare, MaxPassed))
}

func (i *Ingress) isElsewhere(key uint64) (elsewhere bool) {
	if i.config.Placements != nil {
		_, elsewhere = i.config.Placements.Placed(key)
	}
	return elsewhere
}

// placementOf returns none for an entry that cannot be read. A worker then says what is wrong.
func (i *Ingress) placementOf(host string) (p store.Placement) {
	if ref, ok := i.config.Hosts.Lookup([]byte(host)); ok && i.config.Placements != nil {
		p, _ = i.config.Placements.Placement(ref)
	}
	return p
}

// passOn takes over the connection of a tenant that is served in other regions, and never blocks.
func (i *Ingress) passOn(c *client) {
	key, passing := c.tenant.key, &i.steering.passing
	if !passing.takeOf(i.limits.passed, key) {
		i.refuseFor(c, "connection_limit_reached", "too many connections are being passed on to other regions")
		return
	}
	go func() {
		defer passing.release(key)
		i.carry(c)
	}()
}

func (i *Ingress) carry(c *client) {
	request, ok := c.request()
	if !ok {
		c.Release()
		return
	}
	request.Placed = true
	socket, err := net.FileConn(c.pollable())
	if err != nil {
		i.refuseFor(c, "connection_limit_reached", "this node is short of descriptors")
		return
	}
	hop, err := i.seek(request)
	if err == nil {
		i.join(c, socket, hop)
		return
	}
	_ = socket.Close() // a copy
	if errors.Is(err, errServed) {
		c.Return()
		return
	}
	i.steering.unplaced.Add(1)
	i.refuseFor(c, "destination_unavailable", err.Error())
}

// seek asks round after round, because nodes learn of a move one after another, this one too.
func (i *Ingress) seek(request spill.Request) (*spill.Hop, error) {
	ctx, cancel := context.WithTimeout(i.linked, i.limits.workerWait)
	defer cancel()
	for began, pause := time.Now(), firstPassPause; ; pause = min(2*pause, maxPassPause) {
		placement := i.placementOf(request.Host)
		if !placement.Elsewhere {
			return nil, errServed
		}
		var ranked []spill.Node
		cluster := i.steering.cluster.Load()
		if cluster != nil {
			ranked = i.bestFirst(spill.Rank(cluster.Nodes, request.Client.String()))
		}
		nodes := spill.Within(ranked, placement.Regions)
		// The fallback pool hears of a move a whole lag after the old regions have let go.
		for _, node := range slices.Concat(nodes, spill.Beyond(ranked, placement.Regions)) {
			if hop := i.offerTo(ctx, passTimeout, cluster, node, request); hop != nil {
				return hop, nil
			}
		}
		if len(nodes) == 0 && time.Since(began) >= desertedWait {
			return nil, errDeserted
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return nil, errDeserted
		}
	}
}

// bestFirst puts last the nodes of the other pool, and then those that have just failed. They may be all that there is.
func (i *Ingress) bestFirst(nodes []spill.Node) []spill.Node {
	var own, other, resting []spill.Node
	for _, node := range nodes {
		switch {
		case i.steering.rests.nodes.has(node.ID, time.Now()):
			resting = append(resting, node)
		case node.OtherPool:
			other = append(other, node)
		default:
			own = append(own, node)
		}
	}
	return slices.Concat(own, other, resting)
}

// judgePlaced takes what a client of this node's own would get served, in quarantine and under load too:
// the connection has no home to stay in.
func (d *dispatcher) judgePlaced(key uint64) spill.Verdict {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.survey(tenantID{key: key, known: true}, time.Now())
	if d.quarantined() || slices.ContainsFunc(d.health, func(h handoff.Health) bool { return h.Silent < d.limits.patience }) {
		return spill.Accepted
	}
	return spill.NoBetter
}
