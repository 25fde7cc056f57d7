package cluster

import (
	"context"
	"errors"
	"time"

	"lintel/node/nap"
	"lintel/raftfsm"
)

const (
	// electionPatience is how long a call looks for a leader: enough for an election.
	electionPatience = 3 * time.Second
	// A command that has reached the leader may take commitTimeout: this node's
	// own copy may be far behind.
	commitTimeout = 2 * time.Minute
	retryInterval = 25 * time.Millisecond
)

// ErrNoQuorum means that no leader could be reached in time.
var ErrNoQuorum = errors.New("the cluster has no leader: a majority of its voters must be running and in touch")

// Propose commits a command, and returns once this node's own state shows it.
// After ErrNoQuorum the command may still take effect.
func (c *Cluster) Propose(ctx context.Context, command raftfsm.Command) (raftfsm.Result, error) {
	// An older leader would not see what it cannot read, and commit the rest.
	if result, err := c.State.Gate(command); err != nil || result.Refused {
		return result, err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, commitTimeout, ErrNoQuorum)
	defer cancel()
	result, err := atLeader(ctx, c, proposeAt, command, electionPatience)
	// A node that enrols another may itself be waiting to get the log.
	if err != nil || command.Enrol != nil {
		return result, err
	}
	return result, c.reach(ctx, result.Index)
}

// proposeAt spares the leader's own commands, which may be large, the way through JSON and a socket.
func proposeAt(ctx context.Context, c *Cluster, leader string, command raftfsm.Command) (raftfsm.Result, error) {
	if leader == c.Self() {
		return c.Replica.Propose(ctx, command)
	}
	return proposeCall.send(ctx, c, leader, command)
}

// Sync returns once this node's state shows every write acknowledged, anywhere,
// before the call.
func (c *Cluster) Sync(ctx context.Context) error { return c.sync(ctx, electionPatience) }

// TrySync is Sync for a reader that can make do with local state. It waits out
// an election, but not a quorum that has been gone for longer.
func (c *Cluster) TrySync(ctx context.Context) bool {
	return c.sync(ctx, electionPatience-c.Replica.Leaderless()) == nil
}

func (c *Cluster) sync(ctx context.Context, patience time.Duration) error {
	ctx, cancel := context.WithTimeoutCause(ctx, commitTimeout, ErrNoQuorum)
	defer cancel()
	index, err := atLeader(ctx, c, readIndexCall.send, nothing{}, patience)
	if err != nil {
		return err
	}
	return c.reach(ctx, index)
}

// reach waits for this node's state to come as far as index, for as long as it
// has a leader to get the entries from.
func (c *Cluster) reach(ctx context.Context, index uint64) error {
	for {
		applied, advanced := c.State.Applied()
		if applied >= index {
			return nil
		}
		leader, leaderChanged := c.Replica.Leader()
		var orphaned <-chan time.Time
		if leader == "" {
			orphaned = time.After(electionPatience)
		}
		select {
		case <-advanced:
		case <-leaderChanged:
		case <-orphaned:
			return ErrNoQuorum
		case <-c.State.Failed():
			return c.State.Err()
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// sender makes a call at a node.
type sender[In, Out any] func(ctx context.Context, c *Cluster, node string, in In) (Out, error)

// atLeader makes a call at the leader, following it through elections until
// patience has run out. Calls are harmless to repeat.
func atLeader[In, Out any](ctx context.Context, c *Cluster, send sender[In, Out], in In, patience time.Duration) (out Out, err error) {
	deadline := time.Now().Add(patience)
	for {
		if leader, changed := c.Replica.Leader(); leader != "" {
			attempt, cancel := whileOpen(ctx, changed)
			out, err = send(attempt, c, leader, in)
			cancel()
			if !errors.Is(err, raftfsm.ErrNotLeader) && !errors.Is(err, errNoAnswer) {
				return out, err
			}
		}
		if time.Now().After(deadline) {
			return out, ErrNoQuorum
		}
		if !nap.For(ctx, retryInterval) {
			return out, context.Cause(ctx)
		}
	}
}

// whileOpen ends a call to a leader that has been replaced, since it may never answer.
func whileOpen(ctx context.Context, leaderChanged <-chan struct{}) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	go func() {
		select {
		case <-leaderChanged:
			cancel(raftfsm.ErrNotLeader)
		case <-ctx.Done():
		}
	}()
	return ctx, func() { cancel(nil) }
}
