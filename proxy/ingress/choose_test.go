package ingress

import (
	"testing"

	"lintel/proxy/handoff"
	"lintel/proxy/share"
)

func TestTheChoiceAmongWorkersAndNodes(t *testing.T) {
	const other = tenantKey + 1
	with := func(connections int, pressure share.Level, causes handoff.Causes) handoff.Health {
		h := handoff.Health{Greeted: true, Ready: true, Load: handoff.Load{Connections: connections, Pressure: pressure, Causes: causes}}
		if pressure == share.Overloaded {
			h.Overloaded = Patience
		}
		return h
	}
	calm := func(connections int) handoff.Health { return with(connections, share.Calm, 0) }
	floodedBy := func(key uint64) handoff.Health { return with(0, share.Overloaded, handoff.CauseOf(key)) }
	down, justDown := handoff.Health{Silent: Patience}, handoff.Health{Silent: Patience / 2}
	slow, justFlooded, drowned := calm(0), floodedBy(other), floodedBy(tenantKey)
	slow.Slow, justFlooded.Overloaded = true, Patience/2
	drowned.Ready, drowned.Silent = false, Patience

	type shard = []handoff.Health
	for name, c := range map[string]struct {
		shard           shard
		best            int
		leaves, welcome bool
	}{
		"a tie":                          {shard{calm(1), calm(1)}, 0, false, true},
		"the emptiest of a wide shard":   {shard{calm(3), down, calm(2), calm(1)}, 3, false, true},
		"lately late":                    {shard{slow, calm(5)}, 1, false, true},
		"strained":                       {shard{with(0, share.Strained, 0), calm(5)}, 1, false, true},
		"strained but far emptier":       {shard{with(0, share.Strained, 0), calm(500)}, 0, false, true},
		"one overloaded":                 {shard{floodedBy(other), calm(500)}, 1, false, true},
		"a replacement may come":         {shard{down, justDown}, -1, false, false},
		"all down":                       {shard{down, down}, -1, true, false},
		"flooded by another":             {shard{down, floodedBy(other)}, 1, true, false},
		"flooded for only a moment":      {shard{down, justFlooded}, 1, false, false},
		"flooded by itself":              {shard{floodedBy(other), floodedBy(tenantKey)}, 0, false, false},
		"flooded by itself into silence": {shard{down, drowned}, -1, false, false},
		"flooded by nobody knows whom":   {shard{down, with(0, share.Overloaded, 0)}, 1, false, false},
		"already over its share":         {shard{calm(0), with(0, share.Strained, handoff.CauseOf(tenantKey))}, 0, false, false},
	} {
		best, leaves, welcome := healthiest(c.shard), forsaken(c.shard, tenantKey, Patience), welcoming(c.shard, tenantKey)
		if best != c.best || leaves != c.leaves || welcome != c.welcome {
			t.Errorf("%s: chose %d, leaves %v, welcomes %v", name, best, leaves, welcome)
		}
	}
}

func TestHopsAreBoundedForEachTenantAndInAll(t *testing.T) {
	var q quota
	for key := range uint64(MaxHops/MaxTenantHops + 1) {
		taken, want := 0, min(MaxTenantHops, MaxHops-q.total)
		for taken <= MaxHops && q.take(key) {
			taken++
		}
		if taken != want {
			t.Errorf("tenant %d got %d, want %d", key, taken, want)
		}
	}
	if q.release(0); !q.take(99) {
		t.Error("a hop that ended made no room")
	}
}
