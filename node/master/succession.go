package master

import (
	"context"
	"errors"
	"syscall"
	"time"

	"lintel/node/child"
	"lintel/node/ipc"
	"lintel/node/nap"
	"lintel/node/rundir"
)

const (
	// successionPause parts two replacements, and idleSuccession two looks for a child of another build.
	successionPause = 50 * time.Millisecond
	idleSuccession  = time.Second
	// successorPatience bounds the wait for one successor. None is begun while a seat is empty.
	successorPatience = 5 * time.Second
)

// callYield names the node's build. A master of another ends, and leaves its children to the next.
const callYield ipc.Method[child.Build, ipc.None] = "yield"

// bringOver has a master of another build make way for one of the node's.
func (c *Client) bringOver(s *session) {
	own, err := child.OwnBuild(c.dir)
	if err == nil {
		_, err = callYield.Call(c.duty, s.peer, own)
	}
	if err != nil && !errors.Is(err, ipc.ErrClosed) && c.duty.Err() == nil {
		c.log.Warn("cannot bring the master over to this build", "error", err)
	}
}

// Workers returns how many ordinary workers there should be.
func (c *Client) Workers() int { return c.config.Workers }

// Detach lets go of the processes, which serve on for the next Attach.
func (c *Client) Detach() {
	if c.absent() {
		return
	}
	c.retire()
	<-c.supervised
	c.closeAccessLog()
}

func (m *master) yield(_ context.Context, _ *ipc.Peer, node child.Build) (ipc.None, error) {
	if err := m.awaitOpening(m.duty); err == nil && node != m.build {
		m.retire()
	}
	return ipc.None{}, nil
}

// keepCurrent replaces the children of another build, one at a time, until the master retires.
// Each serves until its successor does, and only then drains.
func (m *master) keepCurrent() {
	relieved := true // by the last master, for all that this one knows
	for pause := successionPause; nap.For(m.duty, pause); {
		if pause = successionPause; !m.gathered() {
			continue
		}
		if relieved {
			m.dismissRetiring()
		}
		if relieved = m.relieveOne(); !relieved {
			pause = idleSuccession
		}
	}
}

// relieveOne reports whether there was a child of another build.
func (m *master) relieveOne() bool {
	for _, s := range m.slots() {
		old := s.link.Load()
		if old == nil || old.build == m.build || s.leaving.Swap(true) {
			continue
		}
		ctx, cancel := context.WithTimeout(m.duty, successorPatience)
		_, err := child.Yield.Call(ctx, old.peer, ipc.None{})
		cancel()
		if err != nil && !errors.Is(err, ipc.ErrClosed) && m.duty.Err() == nil {
			m.log.Warn("a child does not yield its seat, and is ended before its successor starts", "child", s.seat, "error", err)
			s.leaving.Store(false)
			s.dismiss(old.pid)
		}
		await(m.duty, successorPatience, func() bool { l := s.link.Load(); return l != nil && l != old })
		return true
	}
	return false
}

func (m *master) dismissRetiring() {
	for _, p := range m.retiring() {
		p.signal(syscall.SIGTERM)
		time.AfterFunc(child.RetiringDrain+2*exitPatience, func() {
			p.signal(syscall.SIGKILL)
			forget(p)
		})
	}
}

func (m *master) retiring() []*process {
	found, _ := findProcesses(m.dir, rundir.Retiring) // those that can be found will do
	return found
}
