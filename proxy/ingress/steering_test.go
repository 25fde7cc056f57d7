package ingress

import (
	"context"
	"net"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"lintel/proxy/handoff/handofftest"
	"lintel/proxy/shard"
	"lintel/proxy/spill"
)

// neighbours starts two nodes, of which the first may steer to the second. Its workers are soon given up.
func neighbours(t *testing.T, workerWait time.Duration) (near, far *node) {
	limits := roomy()
	far = startNode(t, limits)
	limits.patience, limits.workerWait = 50*time.Millisecond, workerWait
	near = startNode(t, limits)
	t.Cleanup(func() { _ = far.shutdown(time.Millisecond) }) // before the nearer node counts descriptors
	credentials := must(spill.Key{1}.Credentials())
	far.SetCluster(Cluster{Credentials: credentials})
	near.SetCluster(Cluster{
		Credentials: credentials,
		Nodes:       []spill.Node{{ID: "unreachable"}, {ID: "far", Distance: spill.Elsewhere}},
		Dial: func(_ context.Context, node spill.Node) (net.Conn, error) {
			if node.ID != "far" {
				return nil, net.ErrClosed
			}
			here, there := net.Pipe()
			far.Arrive(there)
			return here, nil
		},
	})
	return near, far
}

func TestTheFirstConnectionToAFrozenShardIsSteered(t *testing.T) {
	near, far := neighbours(t, time.Hour)
	near.freeze(near.shard[0])
	near.freeze(near.shard[1])
	if worker := near.visit(paddedRequest(MaxHead)).worker(); !slices.Contains(far.shard, worker) {
		t.Errorf("went to worker %d, outside %v", worker, far.shard)
	}
	if out, in := near.Report().Out, far.Report().In; out != 1 || in != 1 {
		t.Errorf("%d went out and %d came in", out, in)
	}
}

func TestADeclinedConnectionWaitsAtHomeUnharmed(t *testing.T) {
	near, far := neighbours(t, time.Hour)
	far.kill(far.shard...)
	far.awaitWorker(far.shard[0], false)
	far.awaitWorker(far.shard[1], false)
	near.kill(near.shard...)
	v := near.visit(request)
	handofftest.Eventually(t, "it is declined", func() bool { return far.Report().Declined > 0 })
	near.startWorker(near.shard[1])
	if worker := v.worker(); worker != near.shard[1] || near.Report().Out > 0 {
		t.Errorf("went to worker %d", worker)
	}
}

func TestASuspectIsSteeredNeitherOutNorIn(t *testing.T) {
	for _, atHome := range []bool{true, false} {
		near, far := neighbours(t, time.Second)
		overrides := must(shard.OpenOverrides(filepath.Join(t.TempDir(), "overrides")))
		overrides.Set(map[uint64]int{tenantKey: 0})
		d := far.dispatcher
		if atHome {
			d = near.dispatcher
		}
		d.mu.Lock()
		d.shards = d.shards.With(overrides)
		d.mu.Unlock()
		near.kill(near.shard...)
		near.visit(request).expectUnavailable()
		if r := far.Report(); r.In > 0 || (r.Declined == 0) != atHome {
			t.Errorf("suspected at home: %v; the other node reports %+v", atHome, r)
		}
	}
}
