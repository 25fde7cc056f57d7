package master

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"syscall"
	"time"

	"lintel/cache/store"
	"lintel/node/child"
	"lintel/node/ipc"
	"lintel/node/rundir"
	"lintel/node/shield"
	"lintel/node/watchdog"
	"lintel/proxy/witness"
)

const (
	// memoryLimit is far above what a process needs. The watchdog ends one that runs away much sooner.
	memoryLimit = 8 << 30
	// secondLook parts two readings of a living witness. Code that merely passes by is in only one.
	secondLook = 20 * time.Millisecond
)

// verdict is why the watchdog had a process killed.
type verdict struct {
	cause   string
	running []store.Location // just before
}

// ending is how a process ended. With neither asked nor failed, it was killed from outside.
type ending struct {
	cause  string
	asked  bool
	failed bool // by itself

	// If it failed:
	how      string // completes "it …"
	evidence shield.Evidence
}

// guard has a process killed if it hangs, spins or grows, until stop is called.
func (p *process) guard(dog *watchdog.Watchdog, dir rundir.Dir, seat rundir.Seat, peer *ipc.Peer) (stop func()) {
	var work atomic.Uint64
	probe := func(ctx context.Context) error {
		done, err := child.Pulse.Call(ctx, peer, ipc.None{})
		if err == nil {
			work.Store(done)
		}
		return err
	}
	subject := watchdog.Subject{Name: seat.String(), PID: p.pid, Probe: probe, Work: work.Load, MemoryLimit: memoryLimit}
	return dog.Watch(subject, func(cause string) { p.condemn(dir, seat, cause) })
}

func (p *process) condemn(dir rundir.Dir, seat rundir.Seat, cause string) {
	if p.gone() {
		return
	}
	p.verdict.Store(&verdict{cause, evidenceOf(dir, seat).Running})
	_ = dir.NoteFailure(seat, cause) // for whoever comes after its watcher
	time.Sleep(secondLook)
	p.signal(syscall.SIGKILL)
}

// autopsy examines a process that is gone, before another takes its seat.
func (p *process) autopsy(dir rundir.Dir, seat rundir.Seat) ending {
	var e ending
	e.cause, e.asked = p.fate()
	words, crashed := dir.LastWords(seat)
	judged := p.verdict.Load()
	switch {
	case judged != nil:
		e.cause, e.how = "killed, because it "+judged.cause, judged.cause
	case e.asked:
		return e
	case crashed:
		e.cause, e.how = words, fmt.Sprintf("crashed (%s)", words)
	case p.adopted() || p.killed():
		return e
	default:
		e.how = fmt.Sprintf("crashed (%s)", e.cause)
	}
	e.asked, e.failed, e.evidence = false, true, evidenceOf(dir, seat)
	if judged != nil {
		e.evidence.Running = slices.DeleteFunc(e.evidence.Running, func(l store.Location) bool { return !slices.Contains(judged.running, l) })
	}
	return e
}

func (p *process) killed() bool {
	status, _ := p.state.Sys().(syscall.WaitStatus)
	return status.Signaled() && status.Signal() == syscall.SIGKILL
}

// evidenceOf finds none if the process left no witness.
func evidenceOf(dir rundir.Dir, seat rundir.Seat) shield.Evidence {
	testimony, _ := witness.Read(dir.Witness(seat))
	return shield.Evidence{Running: testimony.Running, Held: testimony.Held, Profiles: testimony.Profiles}
}

// pulse answers the node's probe with the number of changes that the master has been given.
func (m *master) pulse(context.Context, *ipc.Peer, ipc.None) (uint64, error) {
	m.defence.mu.Lock()
	defer m.defence.mu.Unlock()
	return m.changes.Load(), nil
}
