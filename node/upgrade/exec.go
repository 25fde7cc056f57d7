package upgrade

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"syscall"
	"time"

	"lintel/cache/store/disk"
	"lintel/node/rundir"
	"lintel/node/self"
)

// startPatience is how long a build on probation may take to reach Run.
const startPatience = time.Minute

// ErrLeaving ends a node that is about to become another build. Its other processes serve on.
var ErrLeaving = errors.New("the node is changing its build")

// Open takes up the upgrade that a data directory is in, whose lock the caller holds. After a death
// on probation it does not return, but becomes the old build.
func Open(dataDir string, luggage Luggage, log *slog.Logger) (_ *Agent, err error) {
	a := &Agent{dataDir: dataDir, shelf: shelfOf(dataDir), luggage: luggage, log: log, leaving: make(chan struct{}), requests: make(chan request)}
	if err := disk.MakeDirs(string(rundir.Of(dataDir))); err != nil {
		return nil, err
	}
	if a.record, err = a.shelf.load(); err != nil {
		log.Warn("forgetting the last upgrade, whose record cannot be read", "error", err)
		a.record = Record{}
	}
	if a.path = luggage.Path; a.path != "" {
		go reapMaster(rundir.Of(dataDir))
	} else if a.path, err = startedFrom(); err != nil {
		return nil, err
	} else if a.record.State.active() {
		if err := a.recoverFromRestart(); err != nil {
			log.Error("cannot go back to the old build", "error", err)
			a.end(Stranded, err.Error())
		}
	}
	a.starting = time.AfterFunc(startPatience, func() {
		if a.Record().State.onProbation() {
			a.goBack(fmt.Sprintf("the new `lintel node` did not start within %v", startPatience))
			log.Error("cannot go back to the old build", "error", a.exec(a.Record().From))
		}
	})
	return a, nil
}

// reapMaster waits for the master that this process started before its exec, which would stay a zombie.
func reapMaster(dir rundir.Dir) {
	if holder, _ := dir.Holder(rundir.Seat{Role: rundir.Master}); holder != nil {
		holder.Close()
		_, _ = syscall.Wait4(holder.PID, nil, 0, nil) // it fails at once for one that was adopted
	}
}

func (a *Agent) recoverFromRestart() error {
	program, err := self.Find(rundir.Of(a.dataDir).Builds())
	if err != nil {
		return err
	}
	file, err := program.Open()
	if err != nil {
		return err
	}
	defer file.Close()
	own, err := Digest(file)
	if err != nil {
		return err
	}
	const reason = "`lintel node` ended on the way"
	switch r := a.record; own {
	case r.From.SHA256:
		a.end(Returning, reason)
	case r.To.SHA256:
		a.end(Returning, reason)
		return a.exec(r.From)
	default:
		a.end(Stranded, "the node was restarted on a third build")
	}
	return nil
}

// Leaving is closed when the node should end with ErrLeaving.
func (a *Agent) Leaving() <-chan struct{} { return a.leaving }

// Conclude is the last thing that a node does, with the error that it ended of. It returns that error,
// unless the node is to become another build: the new one, or the old one if this is on probation.
func (a *Agent) Conclude(stop context.Context, cause error) error {
	a.starting.Stop()
	leaving := errors.Is(cause, ErrLeaving)
	switch r := a.Record(); {
	case cause == nil, stop.Err() != nil && !leaving:
		return cause
	case leaving && r.State == Replacing:
		cause = a.exec(r.To)
		a.end(Returning, cause.Error())
	case r.State.onProbation():
		a.end(Returning, "the new `lintel node` failed: "+cause.Error())
	case !leaving:
		return cause
	}
	return errors.Join(cause, a.exec(a.Record().From))
}

// OnProbation reports whether a failure would now send the node back to the build before.
func (a *Agent) OnProbation() bool { return a.Record().State.onProbation() }

// exec returns only if it fails. The pid, the arguments and the environment stay.
func (a *Agent) exec(b Build) error {
	a.log.Info("changing builds", "to", b.Version)
	luggage := a.luggage
	luggage.Path = b.Path
	variable, err := luggage.pack()
	if err == nil {
		err = syscall.Exec(a.shelf.program(b.SHA256), os.Args, append(os.Environ(), variable))
	}
	return fmt.Errorf("cannot run lintel %s: %w", b.Version, err)
}
