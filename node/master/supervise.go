package master

import (
	"context"
	"errors"
	"syscall"
	"time"

	"lintel/node/nap"
	"lintel/node/rundir"
	"lintel/node/watchdog"
)

// supervise replaces the master each time that it ends, until the Client retires.
func (c *Client) supervise(s *session) {
	defer close(c.supervised)
	defer c.retire()
	var pace backoff
	dog := watchdog.New(c.log)
	for s != nil {
		born := time.Now()
		go c.bringOver(s)
		stop := s.master.guard(dog, c.dir, rundir.Seat{Role: rundir.Master}, 0, memoryLimit, s.peer)
		select {
		case <-s.peer.Done():
			stop()
		case <-c.duty.Done():
			stop()
			forget(s.master)
			return
		}
		c.publish(nil)
		asked := c.mourn(s)
		forget(s.master)
		s = c.reconnect(&pace, pace.after(time.Since(born), asked))
	}
}

// mourn records the end of a master as a death, unless it was asked for.
func (c *Client) mourn(s *session) (asked bool) {
	if !await(c.duty, exitPatience, s.master.gone) {
		return false // only the connection was lost
	}
	seat := rundir.Seat{Role: rundir.Master}
	e := s.master.autopsy(c.dir, seat)
	if e.asked || len(s.farewell) > 0 || c.duty.Err() != nil {
		return true
	}
	c.log.Warn("the master died", "pid", s.master.pid, "cause", e.cause)
	death := Death{Role: rundir.Master, PID: s.master.pid, Cause: e.cause, Started: s.master.started}
	if !e.failed {
		death.Trials = c.suspects()
	} else if _, told := c.dir.LastWords(seat); !told {
		_ = c.dir.NoteFailure(seat, e.cause) // failing that, the next master suspects nothing
	}
	s.failed.Store(e.failed)
	c.meter.countDeath(rundir.Master)
	c.deaths.addDeath(death)
	return false
}

// reconnect returns nil if no master is wanted any more.
func (c *Client) reconnect(pace *backoff, wait time.Duration) *session {
	for ; nap.For(c.duty, wait); wait = pace.after(0, false) {
		if rundir.Removed(c.settings) {
			return nil
		}
		s, err := c.connect(c.duty)
		if err == nil {
			c.meter.countRestart(rundir.Master)
			c.publish(s)
			select {
			case c.restarted <- struct{}{}:
			default:
			}
			return s
		}
		if c.duty.Err() == nil {
			c.log.Error("cannot replace the master", "error", err)
		}
	}
	return nil
}

// Restarted signals after a new master has taken over. It knows of no trials until they are applied again.
func (c *Client) Restarted() <-chan struct{} { return c.restarted }

// Done is closed when the processes are ending for good: through Stop, here or in another process,
// by a signal to their process group, or because the data directory is gone. Stop then waits for them.
func (c *Client) Done() <-chan struct{} { return c.duty.Done() }

// Stop drains and ends all the processes, and returns when they are gone. If ctx ends first, they are killed.
func (c *Client) Stop(ctx context.Context) error {
	c.retire()
	if c.absent() {
		return nil
	}
	<-c.supervised
	defer c.closeAccessLog()
	return c.endAll(ctx)
}

func (c *Client) closeAccessLog() {
	if c.collector != nil {
		c.collector.Close()
	}
}

func (c *Client) endAll(ctx context.Context) error {
	var err error
	// Our own master first: it may be too young to have taken its seat, and it must be reaped.
	if p := c.started.Load(); p != nil {
		err = end(ctx, []*process{p}, syscall.SIGINT, masterPatience)
	}
	if rundir.Removed(c.settings) {
		return err // ours end by themselves, and whatever lives at that path now is another node's
	}
	_, failure := stopIn(ctx, c.dir)
	return errors.Join(err, failure)
}
