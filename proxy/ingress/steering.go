package ingress

import (
	"context"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"lintel/proxy/spill"
)

const (
	// MaxHops bounds the connections that are steered out at one time, and again those steered in.
	MaxHops = 2048
	// MaxTenantHops bounds one tenant's among them.
	MaxTenantHops = 512
)

// Cluster is what steering needs to know of the other nodes.
type Cluster struct {
	Credentials *spill.Credentials
	Nodes       []spill.Node
	// Dial connects to where that node's ingress is given the connection, for Arrive.
	Dial func(context.Context, spill.Node) (net.Conn, error)
}

// Report is how the ingress stands, and what it has steered since its last Report.
type Report struct {
	Strain int // as in spill.Node
	Workforce
	Steered
}

// Steered counts connections.
type Steered struct {
	Out, In  uint64
	Unplaced uint64 // offered to other nodes, of which none took it
	Declined uint64 // offered by other nodes, and not taken
}

// steering is what an ingress's hops share.
type steering struct {
	cluster           atomic.Pointer[Cluster]
	leaving, arriving quota
	passing, hosting  quota        // the same for placements
	opening           atomic.Int64 // callers that are not yet answered
	rests             rests
	loopback          loopback

	out, in, unplaced, declined, moved atomic.Uint64
}

// SetCluster replaces what is known of the cluster. Until the first call nothing is steered, in or out.
func (i *Ingress) SetCluster(c Cluster) { i.steering.cluster.Store(&c) }

// Report takes the next Report.
func (i *Ingress) Report() Report {
	s := &i.steering
	return Report{
		Strain:    i.dispatcher.strain(),
		Workforce: i.dispatcher.workforce(),
		Steered:   Steered{Out: s.out.Swap(0), In: s.in.Swap(0), Unplaced: s.unplaced.Swap(0), Declined: s.declined.Swap(0)},
	}
}

func (d *dispatcher) strain() int {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.survey(tenantID{}, time.Now())
	count := 0
	for _, h := range d.health {
		if unfit(h, d.limits.patience) {
			count++
		}
	}
	return count * spill.MaxStrain / d.workers
}

// quota bounds the hops in one direction.
type quota struct {
	mu       sync.Mutex
	total    int
	byTenant map[uint64]int
}

func (q *quota) take(key uint64) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.total < MaxHops && q.byTenant[key] < MaxTenantHops && q.add(key)
}

// takeOf lets one tenant use three quarters of the room, and keeps the rest for those that have little.
func (q *quota) takeOf(room int, key uint64) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.total < room && (q.total < room*3/4 || q.byTenant[key] < modestQueue) && q.add(key)
}

func (q *quota) add(key uint64) bool {
	if q.byTenant == nil {
		q.byTenant = map[uint64]int{}
	}
	q.total++
	q.byTenant[key]++
	return true
}

func (q *quota) release(key uint64) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.total--
	if q.byTenant[key]--; q.byTenant[key] == 0 {
		delete(q.byTenant, key)
	}
}
