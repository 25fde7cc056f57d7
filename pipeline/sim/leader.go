package sim

import (
	"slices"
	"time"

	"lintel/pipeline"
)

const (
	// The real leader looks more often than this, so times here err on the slow side.
	busyTick = 50 * time.Millisecond
	idleTick = 250 * time.Millisecond
)

// leader is one term: an engine, and the reports that it has been sent.
type leader struct {
	*world
	engine    engine
	heard     []pipeline.Node
	news      bool
	divisions []pipeline.Division
}

func (w *world) elect() {
	w.leader = &leader{world: w, engine: w.newEngine(), heard: make([]pipeline.Node, len(w.nodes))}
	w.after(0, w.leader.drive)
}

func (l *leader) hear(from *node, report pipeline.Report) {
	l.heard[from.number].Report, l.heard[from.number].Heard, l.news = report, l.clock(), true
}

func (l *leader) drive() {
	if l != l.leader {
		return
	}
	if l.news || l.busy() {
		l.step()
	}
	if l.busy() {
		l.after(busyTick, l.drive)
	} else {
		l.after(idleTick, l.drive)
	}
}

func (l *leader) busy() bool { return len(l.running)+len(l.divisions) > 0 }

func (l *leader) step() {
	for i, n := range l.nodes {
		known := &l.heard[i]
		known.ID, known.Name, known.Ring, known.Dead = n.name, n.name, n.ring, n.presumedDead
	}
	cluster := pipeline.Cluster{Now: l.clock(), Policy: l.policy, Nodes: l.heard, IsLive: l.isLive}
	for _, r := range l.running {
		cluster.Rollouts = append(cluster.Rollouts, r.Rollout)
	}
	orders := l.engine.Step(cluster)
	if !slices.Equal(orders.Divisions, l.divisions) {
		l.tell("divided: %v", orders.Divisions)
	}
	l.news, l.divisions = false, orders.Divisions
	l.endSoaks(orders.Unsure)
	if len(orders.Decisions) == 0 || l.chance(l.weather.lostDecision) {
		return
	}
	// What a leader has proposed may still be committed once it is deposed.
	l.after(l.transit(l.weather.lateDecision), func() {
		l.commit()
		for _, d := range orders.Decisions {
			l.decide(d)
		}
	})
}
