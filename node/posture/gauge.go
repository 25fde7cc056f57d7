package posture

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"lintel/node/cluster"
	"lintel/node/master"
	"lintel/node/metrics"
	"lintel/node/nap"
	"lintel/node/rundir"
)

const (
	// loadWindow is how long the load is measured for.
	loadWindow    = time.Second
	masterTimeout = 2 * time.Second
)

// Gauge measures this node.
type Gauge struct {
	Master   *master.Client
	CaughtUp func() bool
	RaftDir  string
}

// Read takes loadWindow, unless the node is a witness.
func (g Gauge) Read(ctx context.Context) cluster.Vitals {
	v := cluster.Vitals{Cores: runtime.GOMAXPROCS(0)} // which heeds a container's limit
	var err error
	if v.DiskFree, v.StateSize, err = measureDisk(g.RaftDir); err != nil {
		v.DiskError = err.Error()
	}
	asking, cancel := context.WithTimeout(ctx, masterTimeout)
	defer cancel()
	status, err := g.Master.Status(asking)
	if err != nil {
		v.LoadError = fmt.Sprint("its master does not answer: ", err)
		return v
	}
	v.Serving = status.Serving && g.CaughtUp()
	// A taster's work does not move to the other nodes when this one is lost.
	serving := slices.DeleteFunc(status.Processes, func(p master.Process) bool { return p.Role == rundir.Taster })
	if v.Load, err = measureLoad(ctx, serving); err != nil {
		v.LoadError = err.Error()
	}
	return v
}

// measureLoad returns how many cores the processes keep busy.
func measureLoad(ctx context.Context, processes []master.Process) (float64, error) {
	if len(processes) == 0 {
		return 0, nil
	}
	began, before := time.Now(), metrics.CPUSeconds(processes)
	if !nap.For(ctx, loadWindow) {
		return 0, ctx.Err()
	}
	window, after := time.Since(began), metrics.CPUSeconds(processes)
	var used float64
	for _, p := range processes {
		from, measured := before[p.PID]
		if to, alive := after[p.PID]; measured && alive {
			used += to - from
		} else if p.Role == rundir.Worker || p.Role == rundir.Ingress { // the others come and go
			return 0, errors.New("a process that serves traffic has just ended, or cannot be seen")
		}
	}
	return used / window.Seconds(), nil
}

// measureDisk returns the room on a directory's file system, and the size of the files in it.
func measureDisk(dir string) (free, size int64, err error) {
	var system unix.Statfs_t
	if err := unix.Statfs(dir, &system); err != nil {
		return 0, 0, fmt.Errorf("statfs %s: %w", dir, err)
	}
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil { // or else it has just been removed
			size += info.Size()
		}
	}
	return int64(system.Bavail * uint64(system.Bsize)), size, err
}
