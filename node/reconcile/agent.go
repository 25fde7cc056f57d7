// Package reconcile is a node's side of every rollout. It pulls its ring's
// targets from the replicated state into the master, and tells the leader what
// came of them.
//
// Nothing is pushed to a node. One that was down, cut off or slow finds its way
// by the same steps as one that was watching, and until it has caught up it
// changes nothing: the workers serve what the cache holds.
//
// One goroutine applies everything, repairs too, so the master never gets an
// older target after a newer. A repair needs no leader: it is made from the
// node's own state, unless that is older than what the node has served.
package reconcile

import (
	"context"
	"log/slog"
	"sync"

	"lintel/node/cluster"
	"lintel/node/datadir"
	"lintel/node/depot"
	"lintel/node/master"
	"lintel/pipeline/ring"
)

// Agent acts for one node. Its methods are safe for concurrent use.
type Agent struct {
	// Observed, if set before Run, is also given each of the master's observations. It must not wait.
	Observed func(master.Observation)
	// Depot holds the datasets' files. It must be set before Run.
	Depot *depot.Depot

	cluster *cluster.Cluster
	master  *master.Client
	dir     *datadir.Dir
	log     *slog.Logger

	// progressed wakes the reporter.
	progressed chan struct{}
	// rebuildWanted wakes the puller.
	rebuildWanted chan struct{}

	mu       sync.Mutex
	progress progress
	evidence ledger
	rebuild  *rebuilding // the latest
}

// progress is how far the node has come.
type progress struct {
	handled uint64
	ring    ring.Ring
	behind  []string
	batches uint64
	trouble string
	whole   bool
}

// New returns an Agent that has done nothing yet.
func New(c *cluster.Cluster, m *master.Client, dir *datadir.Dir, log *slog.Logger) *Agent {
	return &Agent{
		cluster: c, master: m, dir: dir, log: log, evidence: newLedger(),
		progressed: make(chan struct{}, 1), rebuildWanted: make(chan struct{}, 1),
	}
}

// Run pulls and reports until ctx ends.
func (a *Agent) Run(ctx context.Context) {
	var tasks sync.WaitGroup
	tasks.Go(func() { (&puller{Agent: a}).run(ctx) })
	tasks.Go(func() { (&reporter{Agent: a}).run(ctx) })
	tasks.Go(func() { a.keepStocked(ctx) })
	tasks.Wait()
}

func (a *Agent) update(change func(*progress)) {
	a.mu.Lock()
	change(&a.progress)
	a.mu.Unlock()
	select {
	case a.progressed <- struct{}{}:
	default:
	}
}
