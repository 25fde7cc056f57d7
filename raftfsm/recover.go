package raftfsm

import (
	"errors"
	"fmt"
	"time"

	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
)

// Recovery is what Recover came to.
type Recovery struct {
	Tenants int
	// Dropped names the other members.
	Dropped []string
}

// Recover makes a stopped replica the only member of its cluster, with every entry that it has,
// committed or not. It calls sever once it knows that it can, and before it changes anything.
// After a failure or a crash it can be run again.
//
// This is raft.RecoverCluster for a state that is its own snapshot. That may be ahead of the log,
// and entries that took the places in between would be skipped.
func Recover(dir, self string, sever func() error) (done Recovery, err error) {
	r := &Replica{}
	defer func() { err = errors.Join(err, r.closeParts()) }()
	if r.state, r.log, err = openFiles(dir); err != nil {
		return done, err
	}
	store := &snapshots{state: r.state, notes: r.log}
	cut, err := store.List()
	if err != nil {
		return done, err
	}
	index, _ := r.state.Applied()
	if len(cut) > 0 {
		index = max(index, cut[0].Index)
	}
	var member bool
	if err := r.state.Read(func(v View) { _, member = v.Node(self) }); err != nil || !member {
		return done, errors.Join(err, errors.New("this node's state does not have it as a member: recover another"))
	}
	if err := sever(); err != nil {
		return done, err
	}
	if index, err = r.state.applyRest(r.log, index); err != nil {
		return done, err
	}
	// The change is in no log entry. The log goes, so whoever joins gets the state as a whole.
	index++
	if done, err = r.state.keepOnly(self, index); err != nil {
		return done, err
	}
	return done, restartLog(r.log, store, raft.ServerID(self), index)
}

// applyRest applies the entries after index, and returns how far the state has then come.
func (s *State) applyRest(log raft.LogStore, index uint64) (uint64, error) {
	last, err := log.LastIndex()
	for ; index < last && err == nil; index++ {
		var entry raft.Log
		if err = log.GetLog(index+1, &entry); err == nil {
			s.applyAll([]*raft.Log{&entry})
			err = s.Err()
		}
	}
	return index, err
}

func (s *State) keepOnly(self string, index uint64) (done Recovery, err error) {
	err = s.update(true, func(t *txn) {
		a := &applier{View: View{t}, index: index, now: time.Now().UTC()}
		survivor, ok := a.Node(self)
		if !ok {
			t.check(fmt.Errorf("%s: recover another", a.Former(self)))
			return
		}
		survivor.Leaving = false
		nodes.put(t, []byte(self), survivor)
		a.tell(Event{Type: "recovered", Message: "the cluster was recovered from the node " + survivor.Name})
		for _, node := range a.Nodes() {
			if node.ID != self {
				a.retire(node, "was left out of the recovered cluster")
				done.Dropped = append(done.Dropped, node.Name)
			}
		}
		a.tendPool()
		a.setCounter(appliedKey, index)
		done.Tenants = a.TenantCount()
	})
	if err == nil {
		s.advance(index)
	}
	return done, err
}

// restartLog leaves an empty log that was cut at index, with one voter.
func restartLog(log *raftboltdb.BoltStore, store *snapshots, self raft.ServerID, index uint64) error {
	term, err := log.GetUint64([]byte(termKey))
	if err != nil {
		return err
	}
	alone := raft.Configuration{Servers: []raft.Server{{ID: self, Address: raft.ServerAddress(self)}}}
	note, err := store.Create(raft.SnapshotVersionMax, index, term, alone, index, nil)
	if err != nil {
		return err
	}
	if err := note.Close(); err != nil {
		return err
	}
	return log.DeleteRange(0, index)
}
