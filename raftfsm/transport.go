package raftfsm

import (
	"context"
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
)

const (
	rpcTimeout     = 10 * time.Second
	pooledConns    = 3
	redialInterval = 100 * time.Millisecond
)

// Network connects replicas. Raft knows a node only by its id, and the Network
// finds the address at each dial, so nodes can come back on other addresses.
type Network interface {
	net.Listener
	DialNode(ctx context.Context, id string) (net.Conn, error)
}

// transport is Raft's TCP transport, more patient with a follower that is down.
type transport struct {
	*raft.NetworkTransport
	raft   atomic.Pointer[raft.Raft]
	cancel context.CancelFunc

	mu        sync.Mutex
	followers map[raft.ServerID]contact
}

// contact is what a leader has had from one follower.
type contact struct {
	// accepted is when the latest call was made that it answered without knowing of a later term.
	accepted time.Time
	// snapshot is the last entry of the one that it installed, in snapshotTerm.
	snapshot, snapshotTerm uint64
}

func (t *transport) contact(id raft.ServerID) contact {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.followers[id]
}

func (t *transport) note(id raft.ServerID, change func(*contact)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	f := t.followers[id]
	change(&f)
	t.followers[id] = f
}

func newTransport(self raft.ServerID, network Network, log hclog.Logger) *transport {
	ctx, cancel := context.WithCancel(context.Background())
	return &transport{
		cancel:    cancel,
		followers: map[raft.ServerID]contact{},
		NetworkTransport: raft.NewNetworkTransportWithConfig(&raft.NetworkTransportConfig{
			Stream:  streams{Network: network, self: self, open: ctx},
			MaxPool: pooledConns,
			Timeout: rpcTimeout,
			Logger:  log,
			// One call at a time to each follower: a pipeline would bypass AppendEntries below.
			MaxRPCsInFlight:         1,
			MsgpackUseNewTimeFormat: true,
		}),
	}
}

// AppendEntries waits for a follower that cannot be reached. Raft itself would
// back off, and leave one that has restarted without entries for ten seconds.
func (t *transport) AppendEntries(id raft.ServerID, to raft.ServerAddress, request *raft.AppendEntriesRequest, response *raft.AppendEntriesResponse) error {
	// Raft checks the entries that follow a snapshot against the follower's log, not the snapshot.
	// A former leader whose uncommitted entries reach that far would be sent snapshots for ever.
	if f := t.contact(id); f.snapshotTerm == request.Term && f.snapshot == request.PrevLogEntry && len(request.Entries) > 0 {
		unchecked := *request
		unchecked.PrevLogEntry, unchecked.PrevLogTerm = 0, 0
		request = &unchecked
	}
	for {
		began := time.Now()
		err := t.NetworkTransport.AppendEntries(id, to, request, response)
		if err == nil && response.Term <= request.Term {
			t.note(id, func(f *contact) {
				if began.After(f.accepted) {
					f.accepted = began
				}
			})
		}
		if !errors.Is(err, errUnreachable) || !t.stillOwes(id, request.Term) {
			return err
		}
		time.Sleep(redialInterval)
	}
}

func (t *transport) InstallSnapshot(id raft.ServerID, to raft.ServerAddress, request *raft.InstallSnapshotRequest, response *raft.InstallSnapshotResponse, data io.Reader) error {
	err := t.NetworkTransport.InstallSnapshot(id, to, request, response, data)
	if err == nil && response.Success {
		t.note(id, func(f *contact) { f.snapshot, f.snapshotTerm = request.LastLogIndex, request.Term })
	}
	return err
}

func (t *transport) stillOwes(follower raft.ServerID, term uint64) bool {
	r := t.raft.Load()
	if r == nil || t.IsShutdown() || r.State() != raft.Leader || r.CurrentTerm() != term {
		return false
	}
	for _, server := range r.GetConfiguration().Configuration().Servers {
		if server.ID == follower {
			return true
		}
	}
	return false
}

func (t *transport) Close() error {
	t.cancel()
	return t.NetworkTransport.Close()
}

var errUnreachable = errors.New("the node cannot be reached")

// streams is a Network as Raft's transport wants it.
type streams struct {
	Network
	self raft.ServerID
	open context.Context // ends when the transport closes
}

func (s streams) Addr() net.Addr { return nodeAddr(s.self) }

func (s streams) Dial(node raft.ServerAddress, timeout time.Duration) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(s.open, timeout)
	defer cancel()
	conn, err := s.DialNode(ctx, string(node))
	if err != nil {
		return nil, errors.Join(errUnreachable, err)
	}
	return &boundConn{Conn: conn, unbind: context.AfterFunc(s.open, func() { conn.Close() })}, nil
}

// boundConn closes with its transport, which Raft does not do for a call in progress.
type boundConn struct {
	net.Conn
	unbind func() bool
}

func (c *boundConn) Close() error {
	c.unbind()
	return c.Conn.Close()
}

type nodeAddr raft.ServerID

func (nodeAddr) Network() string  { return "lintel" }
func (a nodeAddr) String() string { return string(a) }
