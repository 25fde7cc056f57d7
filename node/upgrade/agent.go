package upgrade

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"lintel/node/build"
	"lintel/node/child"
	"lintel/node/cluster"
	"lintel/node/master"
	"lintel/node/rundir"
	"lintel/node/self"
	"lintel/raftfsm"
)

const tick = 100 * time.Millisecond

// Node is what an Agent works with, once the node has started.
type Node struct {
	Cluster *cluster.Cluster
	Master  *master.Client // nil on a witness
	// Ready reports whether the node has caught up with its cluster.
	Ready func() bool
}

// Agent carries out one node's upgrades.
type Agent struct {
	Node
	dataDir  string
	shelf    shelf
	luggage  Luggage
	path     string // the only file that the cluster can have this node run
	program  self.Program
	build    child.Build
	log      *slog.Logger
	starting *time.Timer
	requests chan request
	watch    watch

	leave   sync.Once
	leaving chan struct{}

	mu     sync.Mutex
	record Record
}

// Record returns the latest upgrade, whose State is empty if there has been none.
func (a *Agent) Record() Record {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.record
}

// Run takes requests and turns, and watches a new build, until ctx ends or the node must leave.
func (a *Agent) Run(ctx context.Context, node Node) (err error) {
	a.starting.Stop()
	a.Node, a.watch = node, watch{began: time.Now()}
	dir := rundir.Of(a.dataDir)
	if a.program, err = self.Find(dir.Builds()); err != nil {
		return err
	}
	if a.build, err = child.OwnBuild(dir); err != nil {
		return err
	}
	var tasks sync.WaitGroup
	defer tasks.Wait()
	tasks.Go(func() { a.listen(ctx) })
	tasks.Go(func() { conduct(ctx, a.Cluster, a.log) })
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	for {
		select {
		case r := <-a.requests:
			r.done <- a.begin(ctx, r.path, "", "")
		case <-ticker.C:
			if a.look(ctx); !a.isLeaving() {
				a.takeTurn(ctx)
			}
		case <-ctx.Done():
			return nil
		}
		if a.isLeaving() {
			<-ctx.Done()
			return nil
		}
	}
}

func (a *Agent) isLeaving() bool {
	select {
	case <-a.leaving:
		return true
	default:
		return false
	}
}

// begin checks the program at path, and if it passes has the node leave for it.
func (a *Agent) begin(ctx context.Context, path, digest, clusterUpgrade string) error {
	if a.Record().State.active() || clusterUpgrade == "" && a.clusterUpgrade().Active() {
		return errors.New("another upgrade has not ended")
	}
	r := Record{
		State: Checking, Cluster: clusterUpgrade, Started: time.Now().UTC(), To: Build{Path: path},
		From: Build{Version: build.Version(), Format: raftfsm.Format, Path: a.path},
	}
	a.show(r)
	err := a.prepare(ctx, &r, digest)
	if err == nil {
		r.Before, err = a.baseline(ctx)
	}
	if r.State = Replacing; r.To.SHA256 == r.From.SHA256 {
		r.State = Complete
	}
	if err == nil {
		err = a.shelf.save(r)
	}
	a.show(r)
	if err != nil {
		a.end(Refused, err.Error())
		a.shelf.prune(r.From.SHA256)
		return err
	}
	a.shelf.prune(r.From.SHA256, r.To.SHA256)
	if r.State == Replacing {
		a.leave.Do(func() { close(a.leaving) })
	} else {
		a.path = r.To.Path
	}
	return nil
}

func (a *Agent) show(r Record) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.record = r
}

// end ends the present state. The first reason stands.
func (a *Agent) end(next State, reason string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.record.State, a.record.Reason = next, cmp.Or(a.record.Reason, reason)
	a.log.Info("the upgrade is "+string(next), "to", a.record.To.Version, "reason", a.record.Reason)
	if err := a.shelf.save(a.record); err != nil {
		a.log.Error("cannot record the upgrade", "error", err)
	}
}

func (a *Agent) goBack(reason string) {
	a.end(Returning, reason)
	a.leave.Do(func() { close(a.leaving) })
}

// fail goes back, unless the old build could no longer read the state.
func (a *Agent) fail(reason string) {
	if from, needed := a.Record().From, a.stateFormat(); from.Format < needed {
		a.end(Stranded, fmt.Sprintf("%s; and lintel %s cannot read the state, which now has format %d", reason, from.Version, needed))
	} else {
		a.goBack(reason)
	}
}
