// Package leader is the work that only the Raft leader does: steering rollouts,
// and keeping voters and rings in step with the nodes that there are.
//
// The decisions are made by pure code in pipeline, ring and raftfsm; this
// package feeds it the clock and the reports, and records what it says. It keeps
// nothing across terms, so any node can take over at any moment.
package leader

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"lintel/node/cluster"
	"lintel/node/nap"
	"lintel/proxy/certs"
	"lintel/raftfsm"
)

const (
	// handOverTimeout bounds how long a stopping leader looks for a successor.
	handOverTimeout = time.Second
	retryPause      = 250 * time.Millisecond
)

// Run leads whenever this node is elected, until ctx ends. For each term it also runs errand.
func Run(ctx context.Context, c *cluster.Cluster, errand func(context.Context), log *slog.Logger) {
	for ctx.Err() == nil {
		leader, changed := c.Replica.Leader()
		ctx, resign := context.WithCancel(ctx)
		var duties sync.WaitGroup
		if leader == c.Self() {
			duties.Go(func() { (&term{cluster: c, log: log}).serve(ctx, errand) })
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
		resign()
		duties.Wait()
	}
}

// StepDown hands leadership to another voter, if this node has it, so that a
// planned stop costs the cluster no election.
func StepDown(c *cluster.Cluster) {
	ctx, cancel := context.WithTimeout(context.Background(), handOverTimeout)
	defer cancel()
	members, _ := c.Members()
	if leader, _ := c.Replica.Leader(); leader == c.Self() {
		if heir, ok := successor(members, c.Self(), time.Now()); ok {
			_ = c.Replica.HandOver(ctx, heir.ID) // if it fails, they hold an election
		}
	}
}

// term is one spell as leader.
type term struct {
	cluster *cluster.Cluster
	log     *slog.Logger
}

func (t *term) serve(ctx context.Context, errand func(context.Context)) {
	for {
		err := t.takeOver(ctx)
		if err == nil {
			break
		}
		t.warn(ctx, err)
		if !nap.For(ctx, retryPause) {
			return
		}
	}
	t.log.Info("this node is the leader")
	var duties sync.WaitGroup
	duties.Go(func() { t.repeat(ctx, (&steward{term: t}).tend) })
	driver := &driver{term: t}
	t.cluster.SetReadings(driver.read)
	duties.Go(func() { t.repeat(ctx, driver.drive) })
	duties.Go(func() { t.repeat(ctx, t.sweep) })
	duties.Go(func() { t.repeat(ctx, (&tidier{term: t}).tidy) })
	duties.Go(func() { t.repeat(ctx, t.collect) })
	duties.Go(func() { t.repeat(ctx, (&ripener{term: t, calm: time.Now()}).ripen) })
	duties.Go(func() { errand(ctx) })
	duties.Wait()
	t.cluster.SetDivisions(nil)
	t.cluster.SetReadings(nil)
}

// takeOver catches up with what earlier leaders committed. The first leader of
// all makes the certificate authority, before any node has a ring or is ready.
func (t *term) takeOver(ctx context.Context) error {
	if _, err := t.cluster.Replica.ReadIndex(ctx); err != nil {
		return err
	}
	var authority []byte
	if err := t.cluster.State.Read(func(v raftfsm.View) { authority = v.Authority() }); err != nil || authority != nil {
		return err
	}
	key, err := t.cluster.DataKey()
	if err != nil {
		return err
	}
	authority, err = certs.NewAuthority(time.Now())
	if err != nil {
		return err
	}
	return t.record(ctx, raftfsm.Command{Authority: key.Seal(authority)})
}

// sweep carries each large rollout's step to its next members. Other entries get in between.
func (t *term) sweep(ctx context.Context) (time.Duration, error) {
	var sweeping []string
	err := t.cluster.State.Read(func(v raftfsm.View) { sweeping = v.Sweeping() })
	for i := 0; i < len(sweeping) && err == nil; i++ {
		err = t.record(ctx, raftfsm.Command{Sweep: sweeping[i]})
	}
	return time.Minute, err
}

// collect drops the files whose senders have died.
func (t *term) collect(ctx context.Context) (time.Duration, error) {
	var abandoned []string
	err := t.cluster.State.Read(func(v raftfsm.View) { abandoned = v.Abandoned(time.Now()) })
	if err == nil && len(abandoned) > 0 {
		err = t.record(ctx, raftfsm.Command{EndLeases: abandoned})
	}
	return time.Minute, err
}

// repeat runs a duty after each change of state, and after the pause that it asks for.
func (t *term) repeat(ctx context.Context, duty func(context.Context) (time.Duration, error)) {
	for ctx.Err() == nil {
		_, changed := t.cluster.State.Applied()
		pause, err := duty(ctx)
		if err != nil {
			t.warn(ctx, err)
			changed, pause = nil, retryPause
		}
		select {
		case <-changed:
		case <-time.After(pause):
		case <-ctx.Done():
		}
	}
}

func (t *term) warn(ctx context.Context, err error) {
	if ctx.Err() == nil && !errors.Is(err, raftfsm.ErrNotLeader) {
		t.log.Warn("the leader will try again", "error", err)
	}
}

// record commits a command only while this node leads. It is not forwarded: a
// deposed leader's decisions must not reach its successor.
func (t *term) record(ctx context.Context, command raftfsm.Command) error {
	_, err := t.cluster.Replica.Propose(ctx, command)
	return err
}
