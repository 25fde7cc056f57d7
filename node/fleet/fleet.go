// Package fleet runs a throw-away cluster of real `lintel node` processes on loopback, for the demo
// and for drills.
//
// Each node has a process group of its own, so that it can be killed as a machine would be.
// Close leaves no process and no file behind, and if the caller dies first, a sweeper sees to that.
// One goroutine drives a Fleet; any may read a started node's addresses and call its API.
package fleet

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"lintel/node/self"
)

const defaultWorkers = 2

// Spec says how a node is started.
type Spec struct {
	// Workers is 2 unless it is given.
	Workers int
	// Flags are added to the command line.
	Flags []string
	// DNS has it answer DNS.
	DNS bool
	// UsualPorts leaves its addresses at their defaults, to step up as anyone's would. Otherwise it
	// gets free ones, far from those.
	UsualPorts bool
}

// Fleet is nodes named n1, n2 and so on, of which the rest joined the first.
type Fleet struct {
	// Dir holds their data directories and logs.
	Dir   string
	Nodes []*Node

	program self.Program
	sweeper *sweeper
	guards  []net.Listener
}

// New returns a fleet with no nodes. It must be closed.
func New() (*Fleet, error) {
	sweeper, dir, err := startSweeper()
	if err != nil {
		return nil, fmt.Errorf("cannot make a temporary directory: %w", err)
	}
	f := &Fleet{Dir: dir, sweeper: sweeper}
	if f.program, err = self.Find(filepath.Join(dir, "builds")); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

// Add starts one more node for each spec, and waits until the cluster has settled.
func (f *Fleet) Add(ctx context.Context, specs ...Spec) error {
	for _, spec := range specs {
		n, err := f.prepare(spec)
		if err != nil {
			return err
		}
		f.Nodes = append(f.Nodes, n)
		if err := n.Start(ctx); err != nil {
			return err
		}
	}
	return f.AwaitSettled(ctx)
}

func (f *Fleet) prepare(spec Spec) (*Node, error) {
	if spec.Workers == 0 {
		spec.Workers = defaultWorkers
	}
	name := fmt.Sprint("n", len(f.Nodes)+1)
	n := &Node{Name: name, DataDir: filepath.Join(f.Dir, name), Log: filepath.Join(f.Dir, name+".log"), program: f.program}
	n.args = []string{"node", "--name", name, "--data-dir", n.DataDir, "--workers", strconv.Itoa(spec.Workers)}
	if running := f.Running(); len(running) > 0 {
		n.args = append(n.args, "--join", running[0].Cluster)
	}
	if !spec.UsualPorts {
		free, err := f.reserve()
		if err != nil {
			return nil, err
		}
		n.args = append(n.args, "--http", free[0], "--https", free[1], "--admin", free[2], "--cluster", free[3])
	}
	if spec.DNS {
		free, err := f.reserve()
		if err != nil {
			return nil, err
		}
		n.DNS, n.args = free[0], append(n.args, "--dns", free[0])
	}
	n.args = append(n.args, spec.Flags...)
	return n, nil
}

// Running returns the nodes whose `lintel node` runs and is not paused.
func (f *Fleet) Running() []*Node {
	return slices.DeleteFunc(slices.Clone(f.Nodes), func(n *Node) bool { return !n.Running() })
}

// Named returns the node of that name, or nil.
func (f *Fleet) Named(name string) *Node {
	if i := slices.IndexFunc(f.Nodes, func(n *Node) bool { return n.Name == name }); i >= 0 {
		return f.Nodes[i]
	}
	return nil
}

// KeepLogs copies the nodes' logs to a new temporary directory, which outlasts the fleet.
func (f *Fleet) KeepLogs(prefix string) (dir string, err error) {
	if dir, err = os.MkdirTemp("", prefix); err != nil {
		return "", err
	}
	for _, n := range f.Nodes {
		text, failure := os.ReadFile(n.Log)
		err = errors.Join(err, failure, os.WriteFile(filepath.Join(dir, filepath.Base(n.Log)), text, 0o600))
	}
	return dir, err
}

// Close kills every process, and removes the directory.
func (f *Fleet) Close() error {
	err := Kill(f.Nodes...)
	for _, guard := range f.guards {
		_ = guard.Close()
	}
	return errors.Join(err, f.sweeper.finish())
}
