package raftfsm

import (
	"context"
	"time"

	"github.com/hashicorp/raft"
)

// ReadIndex returns an index that covers every write that was acknowledged, or
// shown by any node, before the call. Only the leader can, and only with a quorum.
func (r *Replica) ReadIndex(ctx context.Context) (uint64, error) {
	term := r.raft.CurrentTerm()
	if r.settledTerm.Load() != term {
		if err := await(ctx, r.raft.Barrier(enqueueTimeout)); err != nil {
			return 0, err
		}
		r.settledAt.Store(new(time.Now()))
		r.settledTerm.Store(term)
	}
	return r.lastCommitted(), r.confirmLead(ctx, term)
}

// lastCommitted is the last committed entry that a state takes note of. A follower
// may have applied more than the leader has.
func (r *Replica) lastCommitted() uint64 {
	index := r.raft.CommitIndex()
	for ; ; index-- {
		if applied, _ := r.state.Applied(); applied >= index {
			return applied
		}
		// An entry that has just been cut from the log has been applied, which the next turn finds.
		var entry raft.Log
		if r.log.GetLog(index, &entry) == nil && entry.Type == raft.LogCommand {
			return index
		}
	}
}

// confirmLead returns once most voters have accepted a call that was made after this one began.
// Raft's VerifyLeader is not enough: it counts nodes that have no vote, and answers that were
// already on their way, as after a pause. It serves here to send heartbeats at once.
func (r *Replica) confirmLead(ctx context.Context, term uint64) error {
	for began := time.Now(); ; {
		if err := await(ctx, r.raft.VerifyLeader()); err != nil {
			return err
		}
		if r.raft.CurrentTerm() != term {
			return ErrNotLeader
		}
		margin := 0
		for id, votes := range r.Servers() {
			switch {
			case !votes:
			case id == string(r.id) || r.trans.contact(raft.ServerID(id)).accepted.After(began):
				margin++
			default:
				margin--
			}
		}
		if margin > 0 {
			return nil
		}
	}
}
