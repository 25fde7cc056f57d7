package master

import (
	"context"
	"fmt"
	"slices"
	"strings"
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
	// secondLook parts two readings of a living witness. Code that merely passes by is in only one.
	secondLook = 20 * time.Millisecond
	// wakePatience is how long a hung worker has to show that it was only stopped from outside.
	wakePatience = 600 * time.Millisecond
	wakeProbes   = 3
	// lastDrain is how long a worker that spins or grows has to finish its other tenants' requests.
	lastDrain = 700 * time.Millisecond
)

// verdict is why the watchdog had a process killed.
type verdict struct {
	cause   string
	running []store.Location // just before
	struck  bool             // it had been stopped from outside, and was otherwise well
	drained *ending          // with the evidence from before its drain, if it was given one
}

// ending is how a process ended. With neither asked nor failed, it was killed from outside.
type ending struct {
	cause  string
	asked  bool
	failed bool // by itself
	// struck is a kill from outside that the kernel would not deal, and that no revision can have provoked.
	struck bool

	// If it failed:
	drained  bool
	how      string // completes "it …"
	evidence shield.Evidence
	requests []witness.Request
}

// guard has a process killed if it hangs, spins or grows, until stop is called. threads and memory are as in a Subject.
func (p *process) guard(dog *watchdog.Watchdog, dir rundir.Dir, seat rundir.Seat, threads int, memory uint64, peer *ipc.Peer) (stop func()) {
	var work atomic.Uint64
	probe := func(ctx context.Context) error {
		done, err := child.Pulse.Call(ctx, peer, ipc.None{})
		if err == nil {
			work.Store(done)
		}
		return err
	}
	subject := watchdog.Subject{Name: seat.String(), PID: p.pid, Probe: probe, Work: work.Load, MemoryLimit: memory, Threads: threads}
	return dog.Watch(subject, func(cause string) { p.condemn(dir, seat, cause, peer) })
}

// condemn kills a process. A worker that is in touch through peer is first woken if it hangs, and otherwise drained.
func (p *process) condemn(dir rundir.Dir, seat rundir.Seat, cause string, peer *ipc.Peer) {
	v := verdict{cause: cause, running: evidenceOf(dir, seat).Running}
	if p.gone() || !p.verdict.CompareAndSwap(nil, new(v)) {
		return
	}
	_ = dir.NoteFailure(seat, cause) // for whoever comes after its watcher, and so that a worker drains at once
	time.Sleep(secondLook)
	switch {
	case peer == nil || seat.Role != rundir.Worker && seat.Role != rundir.Quarantine:
	case strings.HasPrefix(cause, watchdog.Hung):
		v.struck = p.wakes(peer) && !slices.ContainsFunc(evidenceOf(dir, seat).Running, func(l store.Location) bool { return slices.Contains(v.running, l) })
		p.verdict.Store(&v)
	default:
		v.drained = &ending{evidence: evidenceOf(dir, seat), requests: requestsOf(dir, seat)}
		p.verdict.Store(&v)
		p.signal(syscall.SIGTERM)
		time.AfterFunc(lastDrain, func() { p.signal(syscall.SIGKILL) })
		return
	}
	p.signal(syscall.SIGKILL)
}

// wakes reports whether a process that is told to continue does so, and goes on answering.
func (p *process) wakes(peer *ipc.Peer) bool {
	p.signal(syscall.SIGCONT)
	glance, answers := watchdog.NewGlance(p.pid), 0
	for began := time.Now(); answers < wakeProbes && time.Since(began) < wakePatience; {
		time.Sleep(secondLook)
		if stopped, _ := glance.Again(); stopped {
			return false
		}
		ctx, cancel := context.WithTimeout(context.Background(), wakePatience/(2*wakeProbes))
		if _, err := child.Pulse.Call(ctx, peer, ipc.None{}); err == nil {
			answers++
		}
		cancel()
	}
	return answers == wakeProbes
}

// autopsy examines a process that is gone, before another takes its seat.
func (p *process) autopsy(dir rundir.Dir, seat rundir.Seat) ending {
	var e ending
	e.cause, e.asked = p.fate()
	words, crashed := dir.LastWords(seat)
	judged := p.verdict.Load()
	switch {
	case judged != nil && judged.struck:
		return ending{cause: "killed, because it " + judged.cause + ", stopped from outside", struck: true}
	case judged != nil:
		e.cause, e.how = "killed, because it "+judged.cause, judged.cause
	case e.asked:
		return e
	case crashed && seat.Role != rundir.Master && dir.Signalled(seat):
		return ending{cause: words + ", sent from outside", struck: true}
	case crashed:
		e.cause, e.how = words, fmt.Sprintf("crashed (%s)", words)
	case p.adopted() || p.killed():
		return e
	default:
		e.how = fmt.Sprintf("crashed (%s)", e.cause)
	}
	e.asked, e.failed, e.evidence = false, true, evidenceOf(dir, seat)
	e.requests = requestsOf(dir, seat)
	if judged != nil && judged.drained != nil {
		e.drained, e.evidence, e.requests = true, judged.drained.evidence, judged.drained.requests
	}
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
