package raftfsm

import (
	"context"
	"time"

	"github.com/hashicorp/raft"
)

// Leader returns the id of the node that this one takes to lead, or "", and a
// channel that is closed when that changes.
func (r *Replica) Leader() (string, <-chan struct{}) {
	r.mu.Lock()
	changed := r.leaderChanged
	r.mu.Unlock()
	_, id := r.raft.LeaderWithID()
	return string(id), changed
}

// Leaderless returns for how long this node has known of no leader.
func (r *Replica) Leaderless() time.Duration {
	if leader, _ := r.Leader(); leader != "" {
		return 0
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return time.Since(r.changedAt)
}

func (r *Replica) watchLeader() {
	changes := make(chan raft.Observation, 1)
	r.raft.RegisterObserver(raft.NewObserver(changes, false, func(o *raft.Observation) bool {
		_, isLeader := o.Data.(raft.LeaderObservation)
		return isLeader
	}))
	for {
		r.mu.Lock()
		close(r.leaderChanged)
		r.leaderChanged, r.changedAt = make(chan struct{}), time.Now()
		r.mu.Unlock()
		select {
		case <-changes:
		case <-r.stop:
			return
		}
	}
}

// Servers returns the nodes that the log is copied to, by id, and whether each votes.
func (r *Replica) Servers() map[string]bool {
	servers := map[string]bool{}
	for _, server := range r.raft.GetConfiguration().Configuration().Servers {
		servers[string(server.ID)] = server.Suffrage == raft.Voter
	}
	return servers
}

// SetServer has the log copied to a node, and gives or takes its vote.
func (r *Replica) SetServer(ctx context.Context, node string, votes bool) error {
	id, address := raft.ServerID(node), raft.ServerAddress(node)
	switch {
	case votes:
		return await(ctx, r.raft.AddVoter(id, address, 0, enqueueTimeout))
	case r.Servers()[node]:
		return await(ctx, r.raft.DemoteVoter(id, 0, enqueueTimeout))
	default:
		return await(ctx, r.raft.AddNonvoter(id, address, 0, enqueueTimeout))
	}
}

// RemoveServer stops copying the log to a node.
func (r *Replica) RemoveServer(ctx context.Context, node string) error {
	return await(ctx, r.raft.RemoveServer(raft.ServerID(node), 0, enqueueTimeout))
}

// HandOver asks another voter to lead.
func (r *Replica) HandOver(ctx context.Context, to string) error {
	return await(ctx, r.raft.LeadershipTransferToServer(raft.ServerID(to), raft.ServerAddress(to)))
}
