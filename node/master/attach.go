package master

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"sync/atomic"
	"time"

	"lintel/cache/store/disk"
	"lintel/node/accesslog"
	"lintel/node/ipc"
	"lintel/node/nap"
	"lintel/node/rundir"
	"lintel/node/self"
)

// attachPatience bounds the start or adoption of a master.
const attachPatience = 30 * time.Second

// Attach adopts the data directory's living master, and through it the children, or starts one. It
// returns once they serve. Processes that were started with another Config are stopped first. An
// address that cannot be used gives a *ListenError. What a failed Attach started does not outlive it.
//
// ctx bounds only Attach. From then on, until Stop, the Client replaces a master that dies.
func Attach(ctx context.Context, config Config, log *slog.Logger) (*Client, error) {
	if err := config.check(); err != nil {
		return nil, err
	}
	if config.AccessLog != "" {
		if err := accesslog.Check(config.AccessLog); err != nil {
			return nil, err
		}
	}
	survivors, err := prepare(ctx, config, log)
	if err != nil {
		return nil, err
	}
	program, err := self.Find(rundir.Of(config.DataDir).Builds())
	if err != nil {
		return nil, err
	}
	settings, err := os.Open(rundir.Of(config.DataDir).Settings())
	if err != nil {
		return nil, err
	}
	c := newClient(config, settings, program, log)
	if config.AccessLog != "" {
		if c.collector, err = accesslog.Collect(config.AccessLog, c.dir.AccessLogSocket(), log); err != nil {
			return nil, err
		}
	}
	ctx, cancel := context.WithTimeout(ctx, attachPatience)
	defer cancel()
	s, err := c.connect(ctx)
	if err == nil {
		if err = s.awaitService(ctx); err != nil {
			s.peer.Close()
			forget(s.master)
		}
	}
	if err != nil {
		if !survivors {
			if failure := c.endAll(context.WithoutCancel(ctx)); failure != nil {
				err = errors.Join(err, failure)
			}
		}
		c.closeAccessLog()
		return nil, err
	}
	c.publish(s)
	go c.supervise(s)
	return c, nil
}

// prepare makes the run directory, and reports whether processes that can be adopted live in it.
func prepare(ctx context.Context, config Config, log *slog.Logger) (survivors bool, err error) {
	dir := rundir.Of(config.DataDir)
	if err := disk.MakeDirs(string(dir)); err != nil {
		return false, err
	}
	if err := os.Chmod(string(dir), 0o700); err != nil {
		return false, err
	}
	wanted := config.fingerprint()
	for _, role := range []string{rundir.Master, rundir.Ingress, rundir.Worker, rundir.Quarantine, rundir.Retiring} {
		found, err := findProcesses(dir, role)
		forget(found...)
		if err != nil {
			return false, err
		}
		survivors = survivors || len(found) > 0
	}
	current, _ := os.ReadFile(dir.Settings()) // unreadable counts as different
	same := bytes.Equal(current, wanted)
	if survivors && same {
		return true, nil
	}
	if survivors {
		log.Info("stopping processes that were started with other settings")
		if _, err := stopIn(ctx, dir); err != nil {
			return false, err
		}
	}
	if err := os.RemoveAll(dir.Builds()); err != nil || same {
		return false, err // nothing is written if it need not be, as the disk may be full
	}
	return false, os.WriteFile(dir.Settings(), wanted, 0o600)
}

// session is the Client's connection to one master.
type session struct {
	master   *process
	peer     *ipc.Peer
	farewell chan farewell
	failed   atomic.Bool // the master has failed by itself
}

// connect adopts or starts a master, and attaches to it.
func (c *Client) connect(ctx context.Context) (*session, error) {
	seat := rundir.Seat{Role: rundir.Master}
	for {
		var stdout bytes.Buffer
		p, err := findProcess(c.dir, seat)
		if p == nil && err == nil {
			cmd := c.program.Command(c.config.args(seat)...)
			cmd.Stdout = &stdout
			p, err = startProcess(cmd)
			c.started.Store(p)
		}
		if err != nil {
			return nil, fmt.Errorf("start the master: %w", err)
		}
		var s *session
		answered := await(ctx, attachPatience, func() bool {
			s, err = c.dial(ctx, p)
			return s != nil || p.gone()
		})
		if s != nil {
			return s, nil
		}
		forget(p)
		if !answered {
			return nil, fmt.Errorf("the master (pid %d) does not answer: %w", p.pid, err)
		}
		if p.adopted() {
			continue // it was on its way out
		}
		if err := reported(stdout.Bytes()); err != nil {
			return nil, err
		}
		if cause, asked := p.fate(); !asked || !nap.For(ctx, SignalSpread) {
			return nil, fmt.Errorf("the master ended while starting: %s", cause)
		}
		// It was signalled, or another master took the seat first.
	}
}

func (c *Client) dial(ctx context.Context, master *process) (*session, error) {
	conn, err := ipc.Dial(ctx, c.dir.MasterSocket())
	if err != nil {
		return nil, err
	}
	s := &session{master: master, farewell: make(chan farewell, 1)}
	s.peer = ipc.NewPeer(conn, callFarewell.Handle(func(_ context.Context, _ *ipc.Peer, f farewell) (ipc.None, error) {
		if f.Final {
			c.retire()
		}
		select {
		case s.farewell <- f:
		default:
		}
		return ipc.None{}, nil
	}))
	if err := c.shareKey(ctx, s.peer); err != nil {
		s.peer.Close()
		return nil, err
	}
	if _, err := callAttach.Call(ctx, s.peer, ipc.None{}); err != nil {
		s.peer.Close()
		return nil, err
	}
	return s, nil
}

func (s *session) awaitService(ctx context.Context) (err error) {
	var status Status
	await(ctx, attachPatience, func() bool {
		status, err = callStatus.Call(ctx, s.peer, ipc.None{})
		return err != nil || status.Serving
	})
	switch {
	case status.Serving:
		return nil
	case err == nil:
		err = ctx.Err()
	}
	return fmt.Errorf("the ingress and the workers did not start: %w", err)
}
