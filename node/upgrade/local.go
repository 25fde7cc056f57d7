package upgrade

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"lintel/node/datadir"
	"lintel/node/ipc"
	"lintel/node/rundir"
)

const (
	// callBegin names a program, and answers once it has been checked. Only the node's user and root reach the socket.
	callBegin ipc.Method[string, ipc.None] = "begin"
	// absencePatience is how long a supervisor has to start a node that died on probation.
	absencePatience = 15 * time.Second
)

type request struct {
	path string
	done chan error
}

func (a *Agent) listen(ctx context.Context) {
	l, err := ipc.Listen(rundir.Of(a.dataDir).UpgradeSocket())
	if err != nil {
		a.log.Warn("`lintel upgrade` cannot reach this node", "error", err)
		return
	}
	context.AfterFunc(ctx, func() { _ = l.Close() })
	begin := callBegin.Handle(func(ctx context.Context, _ *ipc.Peer, path string) (ipc.None, error) {
		r := request{path: path, done: make(chan error, 1)}
		select {
		case a.requests <- r:
			return ipc.None{}, <-r.done
		case <-ctx.Done():
			return ipc.None{}, ctx.Err()
		}
	})
	for {
		switch conn, err := l.AcceptUnix(); {
		case err == nil:
			ipc.NewPeer(conn, begin)
		case errors.Is(err, net.ErrClosed):
			return
		default:
			time.Sleep(tick)
		}
	}
}

// Local moves the node that runs in dataDir to the program at an absolute path, and tells out how that goes.
// If ctx ends first, the upgrade goes on.
func Local(ctx context.Context, dataDir, path string, out io.Writer) error {
	if pid, err := datadir.Holder(dataDir); err != nil {
		return err
	} else if pid == 0 {
		return fmt.Errorf("no node is running in %s: start the new build with `lintel node`", dataDir)
	}
	conn, err := ipc.Dial(ctx, rundir.Of(dataDir).UpgradeSocket())
	if err != nil {
		return fmt.Errorf("the node is starting or stopping; try again: %w", err)
	}
	node := ipc.NewPeer(conn)
	defer node.Close()
	asked := time.Now()
	fmt.Fprintln(out, "checking", path)
	// The answer may be lost to the exec.
	if _, err := callBegin.Call(ctx, node, path); err != nil && !errors.Is(err, ipc.ErrClosed) {
		return fmt.Errorf("nothing was changed: %w", err)
	}
	return follow(ctx, dataDir, asked, out)
}

func follow(ctx context.Context, dataDir string, asked time.Time, out io.Writer) error {
	var shown State
	for seen := time.Now(); ctx.Err() == nil; time.Sleep(tick) {
		switch r, err := shelfOf(dataDir).load(); {
		case err != nil:
			return err
		case r.Started.Before(asked):
			return errors.New("nothing was changed: the node ended during the check")
		case r.State == Complete && r.From.SHA256 == r.To.SHA256:
			fmt.Fprintln(out, "the node already runs this build of lintel", r.To.Version)
			return nil
		case r.State == Complete:
			fmt.Fprintf(out, "upgraded from lintel %s to %s\n", r.From.Version, r.To.Version)
			return nil
		case r.State == RolledBack:
			return fmt.Errorf("the node went back to lintel %s: %s", r.From.Version, r.Reason)
		case !r.State.active():
			return fmt.Errorf("the upgrade is %s: %s", r.State, r.Reason)
		case r.State != shown:
			shown = r.State
			fmt.Fprintln(out, shown)
		}
		if pid, _ := datadir.Holder(dataDir); pid != 0 {
			seen = time.Now()
		} else if time.Since(seen) > absencePatience {
			return errors.New("`lintel node` ended on the way: start it again, and it goes back to the old build")
		}
	}
	return ctx.Err()
}
