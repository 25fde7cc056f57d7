package leader

import (
	"context"
	"slices"
	"sync"
	"time"

	"lintel/node/cluster"
	"lintel/pipeline"
	"lintel/raftfsm"
)

const (
	// The engine looks at the reports every busyTick while a rollout runs.
	busyTick = 10 * time.Millisecond
	idleTick = 250 * time.Millisecond
	// perEvidence lengthens busyTick, so that thousands of members do not take a core.
	perEvidence = 20 * time.Microsecond
	// maxSoaked bounds the soaks that one log entry ends.
	maxSoaked = 256
	// readingLife is how long the gates' readings are reused, so that many who ask cost no more than one.
	readingLife = 250 * time.Millisecond
)

// driver runs the rollout engine.
type driver struct {
	*term

	mu       sync.Mutex // taken inside a read of the state
	engine   pipeline.Engine
	readings cluster.Readings
	readAt   time.Time
}

func (d *driver) drive(ctx context.Context) (time.Duration, error) {
	var (
		orders pipeline.Orders
		soaked []string
		pause  = idleTick
	)
	err := d.cluster.State.Read(func(v raftfsm.View) {
		d.mu.Lock()
		defer d.mu.Unlock()
		members := d.cluster.MembersIn(v)
		now, evidence := asCluster(v, members), 0
		for _, n := range now.Nodes {
			evidence += len(n.Report.Evidence)
		}
		orders = d.engine.Step(now)
		soaked = slices.DeleteFunc(v.Soaked(now.Now, maxSoaked), func(id string) bool { return slices.Contains(orders.Unsure, id) })
		if v.PoolIsOpen() && !primaryIsUp(members, now.Now) { // a certificate would go straight on to the fallback pool
			soaked = nil
		}
		if len(now.Rollouts) > 0 || len(orders.Divisions) > 0 {
			pause = min(busyTick+time.Duration(evidence)*perEvidence, idleTick)
		}
	})
	d.cluster.SetDivisions(orders.Divisions)
	if err == nil && len(orders.Decisions) > 0 {
		d.explain(orders.Decisions)
		err = d.record(ctx, raftfsm.Command{Decisions: orders.Decisions})
	}
	if err == nil && len(soaked) > 0 {
		err = d.record(ctx, raftfsm.Command{Soaked: soaked})
	}
	return pause, err
}

// read may be called from any goroutine. What it returns must not be changed.
func (d *driver) read() (readings cluster.Readings, err error) {
	err = d.cluster.State.Read(func(v raftfsm.View) {
		d.mu.Lock()
		defer d.mu.Unlock()
		if time.Since(d.readAt) > readingLife {
			d.readings = d.engine.Read(asCluster(v, d.cluster.MembersIn(v)))
			d.readAt = time.Now()
		}
		readings = d.readings
	})
	return readings, err
}

func (d *driver) explain(decisions []pipeline.Decision) {
	for _, decision := range decisions {
		switch decision.Action {
		case pipeline.Revert:
			first := decision.Failures[0]
			d.log.Warn("rolling back", "rollout", decision.Rollout, "tenants", len(decision.Failures), "tenant", first.Tenant, "reason", first.Reason)
		case pipeline.Abandon:
			d.log.Warn("rolling back", "rollout", decision.Rollout, "reason", decision.Reason)
		default:
			d.log.Debug("a ring passed", "rollout", decision.Rollout, "next", decision.Action, "note", decision.Stage.Note)
		}
	}
}

func asCluster(v raftfsm.View, members []cluster.Member) pipeline.Cluster {
	c := pipeline.Cluster{Now: time.Now(), Policy: v.Policy(), Rollouts: v.Running(), IsLive: v.IsLive, Progress: v.Progress}
	for _, m := range members {
		if m.Primary() {
			c.Nodes = append(c.Nodes, asNode(m))
		}
	}
	return c
}

func asNode(m cluster.Member) pipeline.Node {
	return pipeline.Node{ID: m.ID, Name: m.Name, Ring: m.Ring, Dead: m.Status.Gone(), Region: m.Region, Drained: m.Drained, Report: m.Report, Heard: m.Heard}
}
