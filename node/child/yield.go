package child

import (
	"context"
	"time"

	"lintel/node/build"
	"lintel/node/ipc"
	"lintel/node/rundir"
	"lintel/node/self"
)

// RetiringDrain bounds the drain of a child whose successor already serves, so that nobody waits for it.
const RetiringDrain = 30 * time.Second

// Yield has a child give up its seat and its master, and serve on until it is signalled.
const Yield ipc.Method[ipc.None, ipc.None] = "yield"

// Build says which program a process runs.
type Build struct{ Version, Stamp string }

// OwnBuild returns this process's.
func OwnBuild(dir rundir.Dir) (Build, error) {
	program, err := self.Find(dir.Builds())
	if err != nil {
		return Build{}, err
	}
	stamp, err := program.Stamp()
	return Build{Version: build.Version(), Stamp: stamp}, err
}

// Retiring reports whether the child has yielded its seat.
func (c *Child) Retiring() bool { return c.retiring.Load() }

func (c *Child) yield(_ context.Context, master *ipc.Peer, _ ipc.None) (ipc.None, error) {
	if err := c.Dir.Retire(c.Seat); err != nil {
		return ipc.None{}, err
	}
	c.retiring.Store(true)
	go master.Close()
	return ipc.None{}, nil
}
