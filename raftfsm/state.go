package raftfsm

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"
	"go.etcd.io/bbolt"
)

// State is the sum of the log, on disk.
type State struct {
	path string
	part int // sweepSize, but for tests

	// file is held for writing only to replace db with a snapshot.
	file sync.RWMutex
	db   *bbolt.DB

	writing  sync.Mutex
	unlisted atomic.Bool // the last write left out the list of free pages

	mu      sync.Mutex
	applied uint64
	changed chan struct{}
	failed  chan struct{}
	failure error
}

func boltOptions() *bbolt.Options {
	return &bbolt.Options{
		Timeout: time.Second,
		// Without these, the pages that a burst of writes frees slow every later write.
		NoFreelistSync: true,
		FreelistType:   bbolt.FreelistMapType,
		// Growing the mapping waits for all readers, a streaming snapshot among them.
		InitialMmapSize: 8 << 30,
	}
}

func openState(path string) (*State, error) {
	s := &State{path: path, part: sweepSize, changed: make(chan struct{}), failed: make(chan struct{})}
	if err := s.open(); err != nil {
		return nil, fmt.Errorf("cannot open %s: %w", path, err)
	}
	return s, nil
}

func (s *State) open() error {
	db, err := bbolt.Open(s.path, 0o600, boltOptions())
	if err != nil {
		return err
	}
	db.AllocSize = 1 << 20
	var applied uint64
	s.db = db
	err = s.update(false, func(t *txn) {
		t.check(checkFormat(View{t}.counter(formatKey)))
		counters.put(t, []byte(formatKey), number(uint64(View{t}.Format())))
		applied = View{t}.Applied()
	})
	if err != nil {
		db.Close()
		return err
	}
	s.advance(applied)
	return nil
}

func (s *State) close() error {
	s.listFreePages()
	s.file.Lock()
	defer s.file.Unlock()
	return s.db.Close()
}

// Read calls read with a view of the state. It must not wait on anything.
func (s *State) Read(read func(View)) error {
	s.file.RLock()
	defer s.file.RUnlock()
	err := guarded(s.path, func() error {
		return s.db.View(func(bolt *bbolt.Tx) error {
			t := &txn{bolt: bolt}
			read(View{t})
			return t.err
		})
	})
	if errors.Is(err, ErrDamaged) {
		s.end(err)
	}
	return err
}

// Applied returns the index of the last entry applied, and a channel that is
// closed when there is a later one.
func (s *State) Applied() (uint64, <-chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.applied, s.changed
}

// Await returns once done, called after every change, reports true.
func (s *State) Await(ctx context.Context, done func(View) bool) error {
	for {
		_, changed := s.Applied()
		var finished bool
		if err := s.Read(func(v View) { finished = done(v) }); err != nil || finished {
			return err
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// Failed is closed when the state could not take an entry; Err says why. The
// state then stays as it was, and a restart tries that entry again.
func (s *State) Failed() <-chan struct{} { return s.failed }

// Err returns what made the state fail, or nil.
func (s *State) Err() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.failure
}

func (s *State) fail(err error) { s.end(fmt.Errorf("cannot update %s: %w", s.path, err)) }

func (s *State) end(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.failure == nil {
		s.failure = err
		close(s.failed)
	}
}

func (s *State) advance(applied uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.applied = applied
	close(s.changed)
	s.changed = make(chan struct{})
}

// applyAll applies, in one transaction, the entries that are not yet applied.
// After a restart Raft hands over again what the file already holds.
func (s *State) applyAll(entries []*raft.Log) []Result {
	s.file.RLock()
	defer s.file.RUnlock()
	results := make([]Result, len(entries))
	applied, _ := s.Applied()
	last := entries[len(entries)-1].Index
	if last <= applied || s.Err() != nil {
		return results
	}
	err := s.update(false, func(t *txn) {
		for i, entry := range entries {
			if entry.Index <= applied || entry.Type != raft.LogCommand {
				continue
			}
			command, err := decodeCommand(entry.Data)
			if t.check(err); t.err == nil {
				results[i] = s.apply(t, entry.Index, command)
			}
			if t.err != nil {
				t.err = fmt.Errorf("log entry %d: %w", entry.Index, t.err)
				return
			}
		}
		counters.put(t, []byte(appliedKey), number(last))
	})
	if err != nil {
		s.fail(err)
	} else {
		s.advance(last)
	}
	return results
}

// machine is the State as Raft sees it.
type machine struct {
	*State
	snapshots *snapshots
}

func (m machine) Apply(entry *raft.Log) any { return m.ApplyBatch([]*raft.Log{entry})[0] }

func (m machine) ApplyBatch(entries []*raft.Log) []any {
	responses := make([]any, len(entries))
	for i, result := range m.applyAll(entries) {
		responses[i] = result
	}
	return responses
}
