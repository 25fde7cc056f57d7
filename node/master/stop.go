package master

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"syscall"
	"time"

	"lintel/node/child"
	"lintel/node/rundir"
)

// How long each role has to end by itself before it is killed.
const (
	exitPatience    = time.Second
	ingressPatience = child.IngressDrain + exitPatience
	workerPatience  = child.WorkerDrain + exitPatience
	masterPatience  = ingressPatience + workerPatience + exitPatience

	killPatience = 5 * time.Second
	// reapPatience is short because an orphan is reaped by init, and some containers have none.
	reapPatience = 250 * time.Millisecond
)

// Stop drains and ends the master, the ingress and the workers of a data directory, whichever of
// them live, and returns when they are gone. If ctx ends first, they are killed.
//
// It needs only locks and signals, so it works on any build's processes, and on stopped ones.
func Stop(ctx context.Context, dataDir string) (found bool, err error) {
	return stopIn(ctx, rundir.Of(dataDir))
}

func stopIn(ctx context.Context, dir rundir.Dir) (found bool, err error) {
	for _, step := range []struct {
		role     string
		signal   syscall.Signal
		patience time.Duration
	}{
		{rundir.Master, syscall.SIGINT, masterPatience}, // it sees to its children, if it can
		{rundir.Ingress, syscall.SIGTERM, ingressPatience},
		{rundir.Worker, syscall.SIGTERM, workerPatience},
		{rundir.Quarantine, syscall.SIGTERM, workerPatience},
		{rundir.Retiring, syscall.SIGTERM, workerPatience},
		{rundir.Runner, syscall.SIGKILL, exitPatience}, // nobody is left to call it
	} {
		processes, failure := findProcesses(dir, step.role)
		found = found || len(processes) > 0
		err = errors.Join(err, failure, end(ctx, processes, step.signal, step.patience))
		forget(processes...)
	}
	return found, err
}

// end signals processes, kills those that outstay patience or ctx, and waits until they are gone.
func end(ctx context.Context, processes []*process, signal syscall.Signal, patience time.Duration) error {
	living := func() int { return slices.IndexFunc(processes, func(p *process) bool { return !p.gone() }) }
	allGone := func() bool { return living() < 0 }
	for _, p := range processes {
		p.signal(signal)
		p.signal(syscall.SIGCONT)
	}
	if !await(ctx, patience, allGone) {
		for _, p := range processes {
			p.signal(syscall.SIGKILL)
		}
	}
	ctx = context.WithoutCancel(ctx)
	await(ctx, killPatience, allGone)
	if i := living(); i >= 0 {
		return fmt.Errorf("process %d could not be ended; it may belong to another user", processes[i].pid)
	}
	// A dying process drops its lock a moment before its sockets.
	await(ctx, reapPatience, func() bool {
		return !slices.ContainsFunc(processes, func(p *process) bool { return p.handle.Signal(syscall.Signal(0)) == nil })
	})
	return nil
}
