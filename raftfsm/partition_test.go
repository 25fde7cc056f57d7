package raftfsm

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"sync"
	"testing"
	"time"

	"lintel/pipeline"
)

// mesh is replicas on loopback, numbered from 0, which leads at first.
type mesh struct {
	t        *testing.T
	replicas []*Replica

	mu        sync.Mutex
	addresses map[string]string
	apart     []string
	conns     map[net.Conn][2]string
}

type meshPort struct {
	net.Listener
	mesh *mesh
	id   string
}

func (p meshPort) DialNode(_ context.Context, id string) (net.Conn, error) {
	m := p.mesh
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.divides(p.id, id) {
		return nil, errors.New("cut off")
	}
	conn, err := net.Dial("tcp", m.addresses[id])
	if err == nil {
		m.conns[conn] = [2]string{p.id, id}
	}
	return conn, err
}

func newMesh(t *testing.T, voters, others int) *mesh {
	m := &mesh{t: t, addresses: map[string]string{}, conns: map[net.Conn][2]string{}}
	for i := range voters + others {
		id := fmt.Sprint(i)
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		m.check(err)
		m.mu.Lock()
		m.addresses[id] = listener.Addr().String()
		m.mu.Unlock()
		r, err := Open(Config{Dir: t.TempDir(), NodeID: id, Network: meshPort{listener, m, id}, Log: slog.New(slog.DiscardHandler)})
		m.check(err)
		t.Cleanup(func() { m.check(r.Close()) })
		if m.replicas = append(m.replicas, r); i == 0 {
			m.check(r.Found())
		} else {
			m.check(m.leader(m.replicas).SetServer(t.Context(), id, i < voters))
		}
	}
	return m
}

func (m *mesh) check(err error) {
	m.t.Helper()
	if err != nil {
		m.t.Fatal(err)
	}
}

func (m *mesh) divides(a, b string) bool {
	return slices.Contains(m.apart, a) != slices.Contains(m.apart, b)
}

// cutOff parts some replicas from the rest, or with none heals.
func (m *mesh) cutOff(some ...*Replica) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.apart = nil
	for _, r := range some {
		m.apart = append(m.apart, string(r.id))
	}
	for conn, ends := range m.conns {
		if m.divides(ends[0], ends[1]) {
			conn.Close()
		}
	}
}

func (m *mesh) await(what string, done func() bool) {
	m.t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			m.t.Fatal("gave up waiting until ", what)
		}
	}
}

func (m *mesh) leader(among []*Replica) *Replica {
	var i int
	m.await("one leads", func() bool {
		i = slices.IndexFunc(among, func(r *Replica) bool { _, err := r.ReadIndex(m.t.Context()); return err == nil })
		return i >= 0
	})
	return among[i]
}

func (m *mesh) others(but *Replica) []*Replica {
	return slices.DeleteFunc(slices.Clone(m.replicas), func(r *Replica) bool { return r == but })
}

func appliedBy(r *Replica) uint64 {
	applied, _ := r.state.Applied()
	return applied
}

func harmless() Command { return Command{Policy: &pipeline.PolicyPatch{}} }

func TestOnlyVotersVouchForALeader(t *testing.T) {
	t.Parallel()
	m := newMesh(t, 3, 1)
	leader := m.leader(m.replicas)
	m.cutOff(leader, m.replicas[3])
	if _, err := leader.ReadIndex(t.Context()); !errors.Is(err, ErrNotLeader) {
		t.Errorf("a leader with no other voter in reach answered a read with %v", err)
	}
}

func TestAReadCoversWhatAFollowerHasShown(t *testing.T) {
	t.Parallel()
	m := newMesh(t, 3, 0)
	leader := m.leader(m.replicas)
	follower := m.others(leader)[0]
	before, err := leader.Propose(t.Context(), harmless())
	m.check(err)
	entry, err := harmless().encode()
	m.check(err)

	leader.state.writing.Lock() // as if its disk were slow
	defer leader.state.writing.Unlock()
	leader.raft.Apply(entry, 0)
	m.await("a follower is ahead of the leader", func() bool { return appliedBy(follower) > before.Index })
	index, err := leader.ReadIndex(t.Context())
	if err == nil && index < appliedBy(follower) {
		t.Errorf("a read may stop at entry %d, though a follower has shown %d", index, appliedBy(follower))
	}
}

func TestUncommittedEntriesBeyondTheSnapshotDoNotHoldALeaderBack(t *testing.T) {
	t.Parallel()
	const uncommitted, committed = 200, 10
	m := newMesh(t, 3, 0)
	entry, err := harmless().encode()
	m.check(err)
	var old *Replica
	m.await("a leader that is cut off has a long tail", func() bool {
		m.cutOff()
		old = m.leader(m.replicas)
		m.cutOff(old)
		for range uncommitted {
			old.raft.Apply(entry, 0)
		}
		_ = old.raft.Barrier(0).Error() // it fails, once the leader has stepped down
		return old.raft.LastIndex() >= old.raft.CommitIndex()+uncommitted
	})
	stale, rest := old.raft.CommitIndex()+1, m.others(old)
	write := func() uint64 {
		result, err := m.leader(rest).Propose(t.Context(), harmless())
		m.check(err)
		return result.Index
	}
	var last uint64
	for range committed {
		last = write()
	}
	for _, r := range rest {
		m.await("the rest have the writes", func() bool { return appliedBy(r) >= last })
		r.cutLog(1)
	}
	m.cutOff()
	m.await("it has the snapshot", func() bool { return appliedBy(old) >= last })
	last = write()
	sent := m.leader(rest).raft.LastIndex()
	m.await("it follows the log again", func() bool { return old.raft.CommitIndex() >= sent && appliedBy(old) >= last })
	if first, _ := old.log.FirstIndex(); first <= stale {
		t.Errorf("its log still begins at %d, and it would hand out entry %d if it led", first, stale)
	}
}
