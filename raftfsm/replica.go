package raftfsm

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
)

const (
	// A dead leader is noticed after one to three of these.
	heartbeatTimeout = 600 * time.Millisecond
	// enqueueTimeout bounds the wait for room in Raft's own queue.
	enqueueTimeout = 3 * time.Second
	// The log is cut back to trailingEntries when it has grown by as many again.
	trailingEntries  = 2048
	snapshotInterval = 5 * time.Second
	cachedEntries    = 16
	logFile          = "log.db"
	stateFile        = "state.db"
)

// ErrNotLeader is the answer of a replica that does not lead, or has stopped
// leading. A command that gets it may or may not have been committed.
var ErrNotLeader = errors.New("this node is not the leader")

// Config says where a Replica lives.
type Config struct {
	Dir     string
	NodeID  string
	Network Network
	Log     *slog.Logger
}

// Replica is this node's part in the consensus.
type Replica struct {
	gate sync.Mutex // see passGate

	state *State
	id    raft.ServerID
	raft  *raft.Raft
	log   *raftboltdb.BoltStore
	trans *transport
	// settledTerm is the last term in which this node, leading, has applied all
	// that earlier leaders committed.
	settledTerm atomic.Uint64
	settledAt   atomic.Pointer[time.Time]
	announce    chan struct{}
	stop        chan struct{}
	background  sync.WaitGroup

	mu            sync.Mutex
	leaderChanged chan struct{}
	changedAt     time.Time
}

// Exists reports whether dir holds a replica's log.
func Exists(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, logFile))
	return err == nil
}

// Open starts a replica. A new one waits for Found, or for a leader to add it.
func Open(c Config) (_ *Replica, err error) {
	if err := os.MkdirAll(c.Dir, 0o700); err != nil {
		return nil, err
	}
	r := &Replica{
		id:            raft.ServerID(c.NodeID),
		announce:      make(chan struct{}, 1),
		stop:          make(chan struct{}),
		leaderChanged: make(chan struct{}),
		changedAt:     time.Now(),
	}
	defer func() {
		if err != nil {
			_ = r.closeParts()
		}
	}()
	if r.state, r.log, err = openFiles(c.Dir); err != nil {
		return nil, err
	}
	config, log := raftConfig(r.id, c.Log), logStore{r.log, filepath.Join(c.Dir, logFile), r.state}
	snapshots, metered := &snapshots{state: r.state, notes: log}, &meteredLog{LogStore: log}
	recent, err := raft.NewLogCache(cachedEntries, metered)
	if err != nil {
		return nil, err
	}
	snapshots.log = recent
	r.trans = newTransport(r.id, c.Network, config.Logger)
	if r.raft, err = raft.NewRaft(config, machine{r.state, snapshots}, recent, log, snapshots, r.trans); err != nil {
		return nil, fmt.Errorf("cannot start from %s: %w", c.Dir, err)
	}
	r.trans.raft.Store(r.raft)
	r.background.Go(r.announceCommits)
	r.background.Go(r.watchLeader)
	r.standIfAlone()
	r.background.Go(func() { r.keepUp(metered, []reserve{{path: log.path}, {path: r.state.path}}) })
	return r, nil
}

func raftConfig(id raft.ServerID, log *slog.Logger) *raft.Config {
	config := raft.DefaultConfig()
	config.LocalID = id
	config.Logger = raftLogger(log)
	config.HeartbeatTimeout = heartbeatTimeout
	config.ElectionTimeout = heartbeatTimeout
	config.LeaderLeaseTimeout = heartbeatTimeout
	// announceCommits makes this only a fallback, so an idle cluster can be quiet.
	config.CommitTimeout = 250 * time.Millisecond
	config.BatchApplyCh = true
	config.ShutdownOnRemove = false
	config.TrailingLogs = trailingEntries
	config.SnapshotThreshold = trailingEntries
	config.SnapshotInterval = snapshotInterval
	config.NoSnapshotRestoreOnStart = true
	config.NoLegacyTelemetry = true
	return config
}

// Found makes this replica a cluster of one. It does nothing to one with a log.
func (r *Replica) Found() error {
	self := raft.Server{ID: r.id, Address: raft.ServerAddress(r.id)}
	err := r.raft.BootstrapCluster(raft.Configuration{Servers: []raft.Server{self}}).Error()
	if errors.Is(err, raft.ErrCantBootstrap) {
		return nil
	}
	r.standIfAlone()
	return err
}

// standIfAlone spares the only voter its wait for a leader that cannot exist.
// Raft looks for one at once when its timeout is shortened.
func (r *Replica) standIfAlone() {
	for id, votes := range r.Servers() {
		if votes && id != string(r.id) {
			return
		}
	}
	config := r.raft.ReloadableConfig()
	for _, timeout := range []time.Duration{heartbeatTimeout + time.Millisecond, heartbeatTimeout} {
		config.HeartbeatTimeout, config.ElectionTimeout = timeout, timeout
		_ = r.raft.ReloadConfig(config) // it can fail only by being invalid, and costs only the wait
	}
}

// State returns this node's copy of the state, which may be behind the leader's.
func (r *Replica) State() *State { return r.state }

// Propose commits a command and applies it here. Only the leader can.
func (r *Replica) Propose(ctx context.Context, c Command) (Result, error) {
	refused, done, err := r.passGate(ctx, c)
	defer done()
	if err != nil || refused.Refused {
		return refused, err
	}
	c.Time = time.Now().UTC()
	entry, err := c.encode()
	if err != nil {
		return Result{}, err
	}
	future := r.raft.Apply(entry, enqueueTimeout)
	if err := await(ctx, future); err != nil {
		return Result{}, err
	}
	select {
	case r.announce <- struct{}{}:
	default:
	}
	result, _ := future.Response().(Result)
	return result, r.state.Err()
}

// announceCommits follows each commit with an empty entry. Followers learn of a
// commit only from the next entry or after CommitTimeout, and each ring of a
// rollout would wait that long.
func (r *Replica) announceCommits() {
	for {
		select {
		case <-r.announce:
			r.raft.Barrier(enqueueTimeout)
		case <-r.stop:
			return
		}
	}
}

// await waits for one of Raft's futures, which know no context.
func await(ctx context.Context, future raft.Future) error {
	done := make(chan error, 1)
	go func() { done <- future.Error() }()
	select {
	case err := <-done:
		for _, transient := range []error{
			raft.ErrNotLeader, raft.ErrLeadershipLost, raft.ErrLeadershipTransferInProgress, raft.ErrRaftShutdown,
		} {
			if errors.Is(err, transient) {
				return ErrNotLeader
			}
		}
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Close stops the replica. It stays a member of the cluster.
func (r *Replica) Close() error {
	close(r.stop)
	// Closing the transport first ends calls to peers that do not answer.
	err := errors.Join(r.trans.Close(), r.raft.Shutdown().Error())
	r.background.Wait()
	return errors.Join(err, r.closeParts())
}

func (r *Replica) closeParts() error {
	var errs []error
	if r.trans != nil {
		errs = append(errs, r.trans.Close())
	}
	if r.log != nil {
		errs = append(errs, r.log.Close())
	}
	if r.state != nil {
		errs = append(errs, r.state.close())
	}
	return errors.Join(errs...)
}
