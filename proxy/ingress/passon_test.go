package ingress

import (
	"context"
	"net"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"lintel/cache/store"
	"lintel/proxy/handoff/handofftest"
	"lintel/proxy/spill"
)

// inEurope places every tenant in the region eu.
type inEurope struct{ elsewhere atomic.Bool }

func (p *inEurope) Placed(uint64) (placed, elsewhere bool) { return true, p.elsewhere.Load() }

func (p *inEurope) Placement(store.Ref) (store.Placement, error) {
	return store.Placement{Regions: []string{"eu"}, Elsewhere: p.elsewhere.Load()}, nil
}

func (n *node) setElsewhere(elsewhere bool) {
	n.config.Placements.(*inEurope).elsewhere.Store(elsewhere)
}

// regions starts two nodes, of which the first takes the second to be in farRegion.
func regions(t *testing.T, farRegion string, workerWait time.Duration) (near, far *node) {
	limits := roomy()
	limits.passed = MaxPassed
	far = startPlacedNode(t, limits, new(inEurope))
	limits.patience, limits.workerWait = 50*time.Millisecond, workerWait
	near = startPlacedNode(t, limits, new(inEurope))
	t.Cleanup(func() { _ = far.shutdown(time.Millisecond) }) // before the nearer node counts descriptors
	credentials := must(spill.Key{1}.Credentials())
	far.SetCluster(Cluster{Credentials: credentials})
	near.SetCluster(Cluster{
		Credentials: credentials,
		Nodes:       []spill.Node{{ID: "far", Region: farRegion}},
		Dial: func(context.Context, spill.Node) (net.Conn, error) {
			here, there := net.Pipe()
			far.Arrive(there)
			return here, nil
		},
	})
	return near, far
}

func TestAConnectionWaitsForWhicheverNodeFirstLearnsOfAMove(t *testing.T) {
	for _, atHome := range []bool{false, true} {
		near, far := regions(t, "eu", time.Hour)
		near.setElsewhere(true)
		far.setElsewhere(true)
		v := near.visit(request)
		handofftest.Eventually(t, "it is declined", func() bool { return far.Report().Declined > 0 })
		if atHome {
			near.setElsewhere(false)
		} else {
			far.setElsewhere(false)
		}
		if worker := v.worker(); !slices.Contains(far.shard, worker) || (near.Report().Out == 0) != atHome {
			t.Errorf("to be served at home: %v; it went to worker %d", atHome, worker)
		}
	}
}

func TestAPlacedTenantIsServedNowhereElse(t *testing.T) {
	near, far := regions(t, "us", 200*time.Millisecond)
	near.setElsewhere(true)
	near.visit(request).expectRefusal("No node of the tenant's regions is available.\n")

	near.setElsewhere(false)
	near.kill(near.shard...)
	near.awaitWorker(near.shard[0], false)
	near.awaitWorker(near.shard[1], false)
	near.visit(request).expectUnavailable()
	if r := far.Report(); r.In+r.Declined > 0 {
		t.Errorf("a node of another region was asked: %+v", r)
	}
}

func TestTheOtherPoolIsAskedOnlyForAPlacement(t *testing.T) {
	near, far := regions(t, "eu", time.Second)
	cluster := *near.steering.cluster.Load()
	cluster.Nodes = []spill.Node{{ID: "far", Region: "eu", OtherPool: true}}
	near.SetCluster(cluster)
	near.kill(near.shard...)
	near.visit(request).expectUnavailable()
	near.setElsewhere(true)
	if worker := near.visit(request).worker(); !slices.Contains(far.shard, worker) {
		t.Errorf("went to worker %d, outside %v", worker, far.shard)
	}
}

func TestAFallbackNodeFindsATenantThatHasMoved(t *testing.T) {
	near, far := regions(t, "us", time.Second)
	cluster := *near.steering.cluster.Load()
	cluster.Nodes = []spill.Node{{ID: "far", Region: "us", OtherPool: true, Ahead: true}}
	near.SetCluster(cluster)
	near.setElsewhere(true)
	far.setElsewhere(true)
	near.visit(request).expectRefusal("No node of the tenant's regions is available.\n")
	far.setElsewhere(false)
	if worker := near.visit(request).worker(); !slices.Contains(far.shard, worker) {
		t.Errorf("went to worker %d, outside %v", worker, far.shard)
	}
}

func TestOneTenantLeavesOthersRoomToPass(t *testing.T) {
	var q quota
	fill := func(key uint64) (taken int) {
		for q.takeOf(1000, key) {
			taken++
		}
		return taken
	}
	if got := []int{fill(1), fill(2), fill(3), fill(4), fill(5), fill(6)}; !slices.Equal(got, []int{750, 64, 64, 64, 58, 0}) {
		t.Errorf("they took %v", got)
	}
}
