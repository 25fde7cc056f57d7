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

func (m *master) taste(ctx context.Context, parcel taster.Parcel) ([]taster.Verdict, error) {
	verdicts, err := m.tasters.Taste(ctx, parcel.Unpack(), taster.Admission)
	const envelope = 1 << 20
	return firstBatch(verdicts, ipc.MaxMessageSize-envelope, verdictSize), err
}

func (m *master) observe(ctx context.Context, _ ipc.None) (observation, error) {
	go m.resume()
	m.warming.counted.Store(true)
	allAnswered := m.takeAccounts(observePatience)
	if err := ctx.Err(); err != nil {
		return observation{}, err // nobody would read what was drained
	}
	seen := m.ledger.drain()
	seen.Reaches, seen.Doubtful = m.reaches(), !allAnswered || m.watchdog.Doubtful()
	seen.Vetoes, seen.Suspects = m.defence.verdicts()
	seen.Cases, seen.Crashes = m.defence.news()
	return observation{seen, m.meter.drain()}, nil
}

// takeAccounts books each account as it comes, so that a late one is in the next answer. A quarantine
// worker is expected to be late, and so is not counted.
func (m *master) takeAccounts(patience time.Duration) (allAnswered bool) {
	asked := len(linksOf(m.workers))
	answers := askAll(m.serving(), patience, func(l *link) (ordinary bool) {
		if account, err := child.TakeAccount.Call(context.Background(), l.peer, ipc.None{}); err == nil {
			l.connections.Store(int64(account.Connections))
			m.book(account)
		}
		return l.seat.Role == rundir.Worker
	})
	return len(slices.DeleteFunc(answers, func(ordinary bool) bool { return !ordinary })) >= asked
}

func (m *master) parting(_ context.Context, _ *ipc.Peer, account child.Account) (ipc.None, error) {
	m.book(account)
	return ipc.None{}, nil
}

func (m *master) book(account child.Account) {
	m.ledger.addTallies(account.Tallies)
	m.warming.learn(account.Tallies)
	m.widening.learn(account)
	m.meter.add(&Totals{Traffic: account.Traffic})
	if account.Damaged {
		m.examine(account.Unreadable)
		m.requestScrub()
	}
}

func (m *master) status(context.Context, ipc.None) (Status, error) {
	loaded := slices.Concat(askAll(m.serving(), statusPatience, func(l *link) []uint64 {
		keys, _ := child.Loaded.Call(context.Background(), l.peer, ipc.None{}) // a dead worker has none
		return keys
	})...)
	slices.Sort(loaded)
	status := Status{
		Processes: []Process{{Role: rundir.Master, PID: os.Getpid(), Build: m.build}},
		Tenants:   m.store.Tenants(),
		Loaded:    len(slices.Compact(loaded)),
	}
	for i, pid := range m.tasters.PIDs() {
		status.Processes = append(status.Processes, Process{Role: rundir.Taster, Index: i, PID: pid, Build: m.build})
	}
	up := map[string]bool{}
	for _, l := range linksOf(m.slots()) {
		status.Processes = append(status.Processes, Process{Role: l.seat.Role, Index: l.seat.Index, PID: l.pid, Build: l.build})
		up[l.seat.Role] = true
	}
	status.Processes = append(status.Processes, m.runnerProcesses()...)
	status.Serving = up[rundir.Ingress] && up[rundir.Worker]
	return status, nil
}

func (m *master) tenant(_ context.Context, name string) (whereabouts, error) {
	revision, _, ok := m.store.Live(name)
	if !ok {
		return whereabouts{}, nil
	}
	shard, workers := m.shardOf(name)
	_, quarantined := m.defence.overrides.Seat(store.KeyOf(name))
	answers := askAll(workers, statusPatience, func(l *link) bool {
		loaded, _ := child.HasLoaded.Call(context.Background(), l.peer, name)
		return loaded
	})
	return whereabouts{Placement{Revision: revision, Loaded: slices.Contains(answers, true), Shard: shard, Quarantined: quarantined, PassesTo: m.passesTo(name)}, true}, nil
}

// shardOf returns a tenant's shard, and the workers that serve it now.
func (m *master) shardOf(tenant string) (shard []int, workers []*slot) {
	shard = m.shards.Of(store.KeyOf(tenant))
	if seat, moved := m.defence.overrides.Seat(store.KeyOf(tenant)); moved {
		return shard, m.quarantine[seat : seat+1]
	}
	for _, worker := range shard {
		workers = append(workers, m.workers[worker])
	}
	return shard, workers
}
