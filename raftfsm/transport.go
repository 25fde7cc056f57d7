package raftfsm

import (
	"context"
	"errors"
	"net"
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
}

func newTransport(self raft.ServerID, network Network, log hclog.Logger) *transport {
	ctx, cancel := context.WithCancel(context.Background())
	return &transport{
		cancel: cancel,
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
	for {
		err := t.NetworkTransport.AppendEntries(id, to, request, response)
		if !errors.Is(err, errUnreachable) || !t.stillOwes(id, request.Term) {
			return err
		}
		time.Sleep(redialInterval)
	}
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
