package master

import (
	"context"
	"os"
	"slices"
	"time"

	"lintel/cache/store"
	"lintel/node/child"
	"lintel/node/ipc"
	"lintel/node/rundir"
	"lintel/node/taster"
)

// How long a query waits for a worker before it answers without it.
const (
	observePatience = 200 * time.Millisecond
	statusPatience  = 500 * time.Millisecond
)

func (m *master) taste(ctx context.Context, samples []taster.Sample) ([]taster.Verdict, error) {
	verdicts, err := m.tasters.Taste(ctx, samples, taster.Admission)
	const envelope = 1 << 20
	return firstBatch(verdicts, ipc.MaxMessageSize-envelope, verdictSize), err
}

func (m *master) observe(ctx context.Context, _ ipc.None) (Observation, error) {
	askAll(m.workers, observePatience, func(l *link) ipc.None {
		// Straight into the ledger, so that a late answer is in the next observation.
		tallies, _ := child.Tallies.Call(context.Background(), l.peer, ipc.None{})
		m.ledger.addTallies(tallies)
		return ipc.None{}
	})
	if err := ctx.Err(); err != nil {
		return Observation{}, err // nobody would read what was drained
	}
	return m.ledger.drain(), nil
}

func (m *master) status(context.Context, ipc.None) (Status, error) {
	loaded := slices.Concat(askAll(m.workers, statusPatience, func(l *link) []uint64 {
		keys, _ := child.Loaded.Call(context.Background(), l.peer, ipc.None{}) // a dead worker has none
		return keys
	})...)
	slices.Sort(loaded)
	status := Status{
		Processes: []Process{{Role: rundir.Master, PID: os.Getpid()}},
		Tenants:   m.store.Tenants(),
		Loaded:    len(slices.Compact(loaded)),
		Mark:      m.store.Mark(),
	}
	for i, pid := range m.tasters.PIDs() {
		status.Processes = append(status.Processes, Process{Role: rundir.Taster, Index: i, PID: pid})
	}
	up := map[string]bool{}
	for _, l := range linksOf(m.slots()) {
		status.Processes = append(status.Processes, Process{Role: l.seat.Role, Index: l.seat.Index, PID: l.pid})
		up[l.seat.Role] = true
	}
	status.Serving = up[rundir.Ingress] && up[rundir.Worker]
	return status, nil
}

func (m *master) tenant(_ context.Context, name string) (whereabouts, error) {
	revision, _, ok := m.store.Live(name)
	if !ok {
		return whereabouts{}, nil
	}
	shard := m.shards.Of(store.KeyOf(name))
	var workers []*slot
	for _, worker := range shard {
		workers = append(workers, m.workers[worker])
	}
	answers := askAll(workers, statusPatience, func(l *link) bool {
		loaded, _ := child.HasLoaded.Call(context.Background(), l.peer, name)
		return loaded
	})
	return whereabouts{Placement{Revision: revision, Loaded: slices.Contains(answers, true), Shard: shard}, true}, nil
}
