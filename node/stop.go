package node

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"syscall"
	"time"

	"lintel/node/datadir"
	"lintel/node/master"
	"lintel/node/nap"
)

const (
	stopTimeout = time.Minute
	stopPoll    = 20 * time.Millisecond
)

// Stop drains and ends every process of a data directory, whether or not its
// `lintel node` is among them. It reports whether there were any.
func Stop(ctx context.Context, dataDir string) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, stopTimeout)
	defer cancel()
	dataDir, err := filepath.Abs(dataDir)
	if err != nil {
		return false, err
	}
	pid, err := datadir.Holder(dataDir)
	if err == nil && pid != 0 {
		err = stopNode(ctx, dataDir, pid)
	}
	if err != nil {
		return false, err
	}
	orphans, err := master.Stop(ctx, dataDir)
	return pid != 0 || orphans, err
}

// StopOrphans is Stop for what a `lintel node` has left behind. While another one has the directory,
// or a command such as `lintel recover` does, it ends nothing.
func StopOrphans(ctx context.Context, dataDir string) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, stopTimeout)
	defer cancel()
	dataDir, err := filepath.Abs(dataDir)
	if err != nil {
		return false, err
	}
	if pid, err := datadir.Holder(dataDir); err != nil || pid != 0 {
		return false, err
	}
	return master.Stop(ctx, dataDir)
}

func stopNode(ctx context.Context, dataDir string, pid int) error {
	if err := syscall.Kill(pid, syscall.SIGTERM); err != nil && !errors.Is(err, syscall.ESRCH) {
		return fmt.Errorf("cannot stop the node with pid %d: %w", pid, err)
	}
	for {
		if holder, err := datadir.Holder(dataDir); err != nil || holder != pid {
			return err
		}
		if !nap.For(ctx, stopPoll) {
			return fmt.Errorf("the node with pid %d was asked to stop, and is still running: %w", pid, ctx.Err())
		}
	}
}
