package raftfsm

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
)

const (
	snapshotKey = "LintelSnapshot"
	// catchUpGrace is how long the log stays whole after a snapshot was sent, so that its
	// receiver finds what followed and does not need another.
	catchUpGrace = 10 * time.Second
)

// snapshots is Raft's snapshot store. The state file is durable, so it is its own snapshot:
// taking one only notes how far the log may be cut, and one that is sent is the state as it is
// then. Its receiver skips the entries that it already reflects.
type snapshots struct {
	state *State
	notes raft.StableStore
	log   raft.LogStore

	mu      sync.Mutex
	sending int
	sent    time.Time
}

// snapshotNote is all that is stored of a snapshot.
type snapshotNote struct {
	Meta raft.SnapshotMeta `json:"meta"`
	// Applied is how far the state file had come. If it is ever behind, it has been replaced.
	Applied uint64 `json:"applied"`
}

// latest is zero if there has been no snapshot.
func (s *snapshots) latest() (note snapshotNote, err error) {
	stored, err := s.notes.Get([]byte(snapshotKey))
	if errors.Is(err, raftboltdb.ErrKeyNotFound) {
		return note, nil
	}
	if err == nil {
		err = json.Unmarshal(stored, &note)
	}
	return note, err
}

func (s *snapshots) List() ([]*raft.SnapshotMeta, error) {
	note, err := s.latest()
	if err != nil || note.Meta.Index == 0 && note.Applied == 0 {
		return nil, err
	}
	if applied, _ := s.state.Applied(); applied < note.Applied {
		err = damage(s.state.path, fmt.Errorf("it has been lost or replaced: it ends at entry %d, and the log was cut at %d", applied, note.Applied))
	}
	return []*raft.SnapshotMeta{&note.Meta}, err
}

func (s *snapshots) Open(string) (*raft.SnapshotMeta, io.ReadCloser, error) {
	latest, err := s.List()
	if err != nil || len(latest) == 0 {
		return nil, nil, errors.Join(errors.New("there is no snapshot"), err)
	}
	stream, size, err := s.state.stream()
	if err != nil {
		return nil, nil, err
	}
	latest[0].Size = size
	s.noteSending(1)
	return latest[0], &outgoing{ReadCloser: stream, done: sync.OnceFunc(func() { s.noteSending(-1) })}, nil
}

func (s *snapshots) noteSending(change int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sending, s.sent = s.sending+change, time.Now()
}

func (s *snapshots) inUse() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.sending > 0 || time.Since(s.sent) < catchUpGrace
}

type outgoing struct {
	io.ReadCloser
	done func()
}

func (o *outgoing) Close() error {
	o.done()
	return o.ReadCloser.Close()
}

func (s *snapshots) Create(version raft.SnapshotVersion, index, term uint64, servers raft.Configuration, serversIndex uint64, _ raft.Transport) (raft.SnapshotSink, error) {
	return &sink{store: s, meta: raft.SnapshotMeta{
		Version: version, ID: fmt.Sprint(term, "-", index), Index: index, Term: term, Configuration: servers, ConfigurationIndex: serversIndex,
	}}, nil
}

// sink installs what the leader sends. For a snapshot of this node's own, nothing is written to it.
type sink struct {
	store     *snapshots
	meta      raft.SnapshotMeta
	pipe      *io.PipeWriter
	installed chan error
}

func (k *sink) ID() string { return k.meta.ID }

func (k *sink) Write(p []byte) (int, error) {
	if k.pipe == nil {
		var source *io.PipeReader
		source, k.pipe = io.Pipe()
		k.installed = make(chan error, 1)
		go func() {
			err := k.store.state.install(source)
			source.CloseWithError(err)
			k.installed <- err
		}()
	}
	return k.pipe.Write(p)
}

func (k *sink) finish() error {
	if k.pipe == nil {
		return nil
	}
	k.pipe.Close()
	k.pipe = nil
	return <-k.installed
}

func (k *sink) Cancel() error {
	_ = k.finish() // it fails for being cut short
	return nil
}

func (k *sink) Close() error {
	received := k.pipe != nil
	if err := k.finish(); err != nil {
		return err
	}
	applied, _ := k.store.state.Applied()
	note, err := json.Marshal(snapshotNote{Meta: k.meta, Applied: applied})
	if err = errors.Join(err, k.store.notes.Set([]byte(snapshotKey), note)); err != nil || !received {
		return err
	}
	return k.store.dropOvertaken(k.meta)
}

// dropOvertaken empties the log up to a snapshot that has been received, unless the log leads
// to it. Raft would keep entries that were never committed, and hand them out if it came to lead.
func (s *snapshots) dropOvertaken(snapshot raft.SnapshotMeta) error {
	var last raft.Log
	if s.log.GetLog(snapshot.Index, &last) == nil && last.Term == snapshot.Term {
		return nil
	}
	return s.log.DeleteRange(0, snapshot.Index)
}

func (m machine) Snapshot() (raft.FSMSnapshot, error) {
	// Raft would take the snapshot to cover the entry that failed, and drop it.
	if err := m.Err(); err != nil {
		return nil, err
	}
	if m.snapshots.inUse() {
		return nil, raft.ErrNothingNewToSnapshot
	}
	return inPlace{}, nil
}

// Restore has nothing to do: the sink has done it.
func (machine) Restore(io.ReadCloser) error { return nil }

// inPlace is a snapshot that is on disk already.
type inPlace struct{}

func (inPlace) Persist(raft.SnapshotSink) error { return nil }
func (inPlace) Release()                        {}
