package raftfsm

import (
	"slices"
	"time"

	"github.com/hashicorp/raft"
)

// Tenure is a time in which a replica is sure that it led, and had applied all that earlier leaders committed.
type Tenure struct{ Began, Confirmed time.Time }

// Tenure sends nothing: it goes by the heartbeats that have been answered. It fails unless this node
// leads, and has given a ReadIndex in this term.
func (r *Replica) Tenure() (Tenure, error) {
	term, now := r.raft.CurrentTerm(), time.Now()
	var accepted []time.Time
	for id, votes := range r.Servers() {
		switch {
		case !votes:
		case id == string(r.id):
			accepted = append(accepted, now)
		default:
			accepted = append(accepted, r.trans.contact(raft.ServerID(id)).accepted)
		}
	}
	if len(accepted) == 0 || r.raft.State() != raft.Leader || r.settledTerm.Load() != term || r.raft.CurrentTerm() != term {
		return Tenure{}, ErrNotLeader
	}
	slices.SortFunc(accepted, time.Time.Compare)
	return Tenure{Began: *r.settledAt.Load(), Confirmed: accepted[(len(accepted)-1)/2]}, nil
}
