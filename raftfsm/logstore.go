package raftfsm

import (
	"errors"
	"fmt"
	"runtime"

	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
)

// logStore is the log as Raft uses it. A write that fails, or a bad page, fails the state and so
// ends the replica: one that cannot write would go on winning elections, and losing its term.
type logStore struct {
	*raftboltdb.BoltStore
	path  string
	state *State
}

func (l logStore) write(write func() error) error {
	err := guarded(l.path, write)
	if err != nil {
		l.state.end(fmt.Errorf("cannot update %s: %w", l.path, err))
	}
	return err
}

// GetLog ends its goroutine at a bad page, where Raft would panic.
func (l logStore) GetLog(index uint64, entry *raft.Log) error {
	err := guarded(l.path, func() error { return l.BoltStore.GetLog(index, entry) })
	if errors.Is(err, ErrDamaged) {
		l.state.end(err)
		runtime.Goexit()
	}
	return err
}

func (l logStore) StoreLogs(entries []*raft.Log) error {
	return l.write(func() error { return l.BoltStore.StoreLogs(entries) })
}

func (l logStore) DeleteRange(first, last uint64) error {
	return l.write(func() error { return l.BoltStore.DeleteRange(first, last) })
}

func (l logStore) Set(key, value []byte) error {
	return l.write(func() error { return l.BoltStore.Set(key, value) })
}

// SetUint64 stores the term, among other things. Raft panics if that fails, and must not go on
// without it, so the goroutine that asked ends instead. The call at Raft's start changes nothing.
func (l logStore) SetUint64(key []byte, value uint64) error {
	if stored, _ := l.GetUint64(key); stored == value {
		return nil
	}
	err := l.write(func() error { return l.BoltStore.SetUint64(key, value) })
	if err != nil && string(key) == termKey {
		runtime.Goexit()
	}
	return err
}
