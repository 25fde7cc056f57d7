package drill

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"lintel/node/fleet"
)

// On each node the victim has one visitor, who gives the gates enough to judge by. The bystanders
// have one each, and share a pace, so that many cost no more than a few. These and the time limit bound what is kept.
const (
	victimPace     = 25 * time.Millisecond
	bystandersPace = 25 * time.Millisecond
)

// traffic is the steady visitors, and what they have seen.
type traffic struct {
	crowd sync.WaitGroup

	mu       sync.Mutex
	visitors []*visitor
	avoided  []*fleet.Node
	visits   Visits
	stopped  bool
}

// visitor asks one node for one tenant's front page, again and again.
type visitor struct {
	node   *fleet.Node
	tenant *Tenant
	// turn is when it began the last turn that it has finished.
	turn time.Time
}

func (tr *traffic) start(ctx context.Context, n *fleet.Node, t *Tenant, pace time.Duration) {
	v := &visitor{node: n, tenant: t}
	tr.mu.Lock()
	defer tr.mu.Unlock()
	tr.visitors = append(tr.visitors, v)
	tr.crowd.Go(func() {
		for tr.takeTurn(ctx, v) {
			time.Sleep(pace)
		}
	})
}

func (tr *traffic) takeTurn(ctx context.Context, v *visitor) (again bool) {
	began := time.Now()
	tr.mu.Lock()
	avoided, stopped := slices.Contains(tr.avoided, v.node), tr.stopped
	tr.mu.Unlock()
	if stopped {
		return false
	}
	var made Visits
	if !avoided {
		made = probeAll(ctx, v.tenant, v.node)
	}
	if ctx.Err() != nil {
		return false // it was the visitor who left
	}
	tr.mu.Lock()
	defer tr.mu.Unlock()
	tr.visits, v.turn = append(tr.visits, made...), began
	return true
}

func (tr *traffic) stop() {
	tr.mu.Lock()
	tr.stopped = true
	tr.mu.Unlock()
	tr.crowd.Wait()
}

// Visits returns all that have ended. Watch first, so that a check misses none that is stuck.
func (r *Run) Visits() Visits {
	r.traffic.mu.Lock()
	defer r.traffic.mu.Unlock()
	return slices.Clip(r.traffic.visits)
}

// Avoid keeps the steady visitors from these nodes, and from no others, as DNS would.
func (r *Run) Avoid(nodes ...*fleet.Node) {
	r.traffic.mu.Lock()
	defer r.traffic.mu.Unlock()
	r.traffic.avoided = slices.Clone(nodes)
}

// Watch lets the traffic run for a while, and then until every steady visitor has finished a fresh request.
func (r *Run) Watch(ctx context.Context, while time.Duration) error {
	until := time.Now().Add(while)
	return fleet.Await(ctx, "every visitor has had another turn", func() error {
		r.traffic.mu.Lock()
		defer r.traffic.mu.Unlock()
		for _, v := range r.traffic.visitors {
			if v.turn.Before(until) {
				return fmt.Errorf("that of %v on %v has not", v.tenant, v.node)
			}
		}
		return nil
	})
}

// AwaitServed waits until each of the nodes, or of all nodes if none is given, serves a tenant from that origin.
func (r *Run) AwaitServed(ctx context.Context, t *Tenant, from *Origin, nodes ...*fleet.Node) error {
	if len(nodes) == 0 {
		nodes = r.Fleet.Nodes
	}
	return fleet.Await(ctx, fmt.Sprintf("%v is served from %s", t, from.Name), func() error {
		for _, n := range nodes {
			if v := Probe(ctx, n, t, "/"); v.Failed || v.Origin != from.Name {
				return fmt.Errorf("%v", v)
			}
		}
		return nil
	})
}
