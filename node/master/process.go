package master

import (
	"context"
	"os"
	"os/exec"
	"sync/atomic"
	"syscall"
	"time"

	"lintel/node/nap"
	"lintel/node/rundir"
)

// process is one that we started, or one that we found in its seat and cannot wait for.
type process struct {
	pid     int
	handle  *os.Process
	started time.Time // or when it was adopted
	verdict atomic.Pointer[verdict]

	holder *rundir.Holder // if it was found

	reaped chan struct{}    // if it was started
	state  *os.ProcessState // once reaped
}

func startProcess(cmd *exec.Cmd) (*process, error) {
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	p := &process{pid: cmd.Process.Pid, handle: cmd.Process, started: time.Now(), reaped: make(chan struct{})}
	go func() {
		_ = cmd.Wait() // state says how it ended
		p.state = cmd.ProcessState
		close(p.reaped)
	}()
	return p, nil
}

func adoptProcess(holder *rundir.Holder) *process {
	handle, _ := os.FindProcess(holder.PID) // never fails on Unix
	return &process{pid: holder.PID, handle: handle, started: time.Now(), holder: holder}
}

// findProcess returns the process in a seat, or nil.
func findProcess(dir rundir.Dir, seat rundir.Seat) (*process, error) {
	holder, err := dir.Holder(seat)
	if holder == nil {
		return nil, err
	}
	return adoptProcess(holder), nil
}

func findProcesses(dir rundir.Dir, role string) (found []*process, err error) {
	holders, err := dir.Holders(role)
	for _, holder := range holders {
		found = append(found, adoptProcess(holder))
	}
	return found, err
}

func (p *process) adopted() bool { return p.holder != nil }

func (p *process) gone() bool {
	if p.adopted() {
		return !p.holder.Seated()
	}
	return closed(p.reaped)
}

// signal looks first, so that a pid that has been reused is left alone.
func (p *process) signal(s syscall.Signal) {
	if !p.gone() {
		_ = p.handle.Signal(s)
	}
}

// fate says how a process that is gone ended, and whether it is known to have been asked to.
func (p *process) fate() (cause string, asked bool) {
	if p.state == nil {
		return "ended for an unknown reason, after it had been adopted", false
	}
	status, _ := p.state.Sys().(syscall.WaitStatus)
	// These two kill only a process that is too young to have set its handlers.
	interrupted := status.Signaled() && (status.Signal() == syscall.SIGINT || status.Signal() == syscall.SIGTERM)
	return p.state.String(), p.state.Success() || interrupted
}

// cpuTime is what a process that is gone has used, or 0 if it was adopted.
func (p *process) cpuTime() time.Duration {
	if p.state == nil {
		return 0
	}
	return p.state.UserTime() + p.state.SystemTime()
}

// forget lets go of processes, and does nothing to them.
func forget(processes ...*process) {
	for _, p := range processes {
		if p.adopted() {
			p.holder.Close()
		}
	}
}

func closed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

const (
	firstPoll   = time.Millisecond
	slowestPoll = 20 * time.Millisecond
)

func nextPoll(last time.Duration) time.Duration { return min(last+firstPoll, slowestPoll) }

// await reports whether something that gives no notice came true within limit.
func await(ctx context.Context, limit time.Duration, condition func() bool) bool {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	for pause := firstPoll; !condition(); pause = nextPoll(pause) {
		if !nap.For(ctx, pause) {
			return condition()
		}
	}
	return true
}
