package master

import (
	"cmp"
	"context"
	"os/exec"
	"slices"
	"sync"
	"syscall"

	"lintel/node/rundir"
	"lintel/node/runner"
)

func (m *master) newRunners() *runner.Pool {
	return runner.NewPool(runner.PoolConfig{
		Size: cmp.Or(m.config.Runners, runner.DefaultPoolSize), IdleLife: runner.IdleLife, Log: m.log,
		Command: func(index int) *exec.Cmd {
			m.dismissal.Do(m.dismissRunners)
			return m.command(rundir.Seat{Role: rundir.Runner, Index: index})
		},
	})
}

// runnerPool is the master's runners.
type runnerPool struct {
	runners   *runner.Pool
	dismissal sync.Once // of the last master's, before any takes their seats
}

// dismissRunners ends those that an earlier master started. They may be of another build, and only
// that master knew whose they are. Each finishes its call, and the workers then ask for new ones.
func (m *master) dismissRunners() {
	found, _ := findProcesses(m.dir, rundir.Runner) // those that can be found will do
	defer forget(found...)
	for _, signal := range []syscall.Signal{runner.Retire, syscall.SIGKILL} {
		for _, p := range found {
			p.signal(signal)
		}
		await(context.Background(), exitPatience, func() bool {
			return !slices.ContainsFunc(found, func(p *process) bool { return !p.gone() })
		})
	}
}

func (m *master) runnerProcesses() (list []Process) {
	for _, r := range m.runners.Runners() {
		list = append(list, Process{Role: rundir.Runner, Index: r.Index, PID: r.PID, Build: m.build, Tenant: r.Tenant})
	}
	return list
}
