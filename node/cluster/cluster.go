// Package cluster is this node's membership: it joins, runs Raft and gossip on
// the cluster port, and lets the rest of the node write and read as if it were
// the leader, by forwarding to whoever is.
//
// A Cluster is safe for concurrent use. Without a quorum, the calls that need
// one fail with ErrNoQuorum within a few seconds, and local state stays readable.
package cluster

import (
	"context"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"lintel/cache/vault"
	"lintel/gossip"
	"lintel/node/clusterport"
	"lintel/node/depot"
	"lintel/node/master"
	"lintel/node/traffic"
	"lintel/pipeline"
	"lintel/proxy/sample"
	"lintel/proxy/telemetry"
	"lintel/raftfsm"
)

// Config describes this node.
type Config struct {
	Self      raftfsm.Node
	Advertise netip.AddrPort
	RaftDir   string
	Port      *clusterport.Port
	// Seeds are the --join addresses.
	Seeds []string
	// ClusterID is empty until the node has founded or joined one. KeepClusterID
	// is then called to store it.
	ClusterID     string
	KeepClusterID func(id string) error
	// Vault has the data key. If it has none, another member is asked, and KeepDataKey puts it there.
	Vault       *vault.Keeper
	KeepDataKey func(context.Context, *vault.Key) error
	// FailedRequest answers other nodes' questions about this one's traffic.
	FailedRequest func(ctx context.Context, id string) (telemetry.FailedRequest, bool, error)
	// Taste is this node's taster, which witnesses use.
	Taste master.TasteFunc
	// Depot judges datasets, for witnesses too.
	Depot *depot.Depot
	// Recent gives them its samples of tenants' requests.
	Recent func(ctx context.Context, tenants []string) (sample.Set, error)
	// Master and Traffic answer them about its workers, and its tenants' recent past.
	Master  *master.Client
	Traffic *traffic.History
	Log     *slog.Logger
}

// Cluster is the cluster as one node sees it.
type Cluster struct {
	config  Config
	Replica *raftfsm.Replica
	State   *raftfsm.State
	gossip  *gossip.Group
	client  *http.Client
	liaison Liaison
	purger  Purger

	postChallenges func() error
	vitals         func(context.Context) Vitals
	refreshDNS     func() error

	dismissal atomic.Pointer[Dismissal]

	mu         sync.Mutex
	reports    map[string]heardReport
	divisions  []pipeline.Division
	readings   func() (Readings, error)
	vouched    map[string]time.Time // when each node last asked for a Voucher
	turnedAway string
	obstacle   string // to a rotation of the secret
}

// Open opens the node's copy of the state. It talks to nobody until Run.
func Open(config Config) (*Cluster, error) {
	c := &Cluster{config: config, reports: map[string]heardReport{}, vouched: map[string]time.Time{}}
	c.gossip = gossip.New(gossip.Config{
		NodeID:    config.Self.ID,
		Name:      config.Self.Name,
		Advertise: config.Advertise,
		Packets:   config.Port.Packets(),
		Streams:   config.Port.Listener(clusterport.Gossip),
		Dial: func(ctx context.Context, address string) (net.Conn, error) {
			return config.Port.Dial(ctx, clusterport.Gossip, address, "")
		},
		Log: config.Log,
	})
	c.client = newClient(c)
	config.Port.SetCluster(config.ClusterID)

	network := &raftNetwork{Listener: config.Port.Listener(clusterport.Raft), cluster: c, opened: make(chan struct{})}
	replica, err := raftfsm.Open(raftfsm.Config{Dir: config.RaftDir, NodeID: config.Self.ID, Network: network, Log: config.Log})
	if err != nil {
		return nil, err
	}
	c.Replica, c.State = replica, replica.State()
	close(network.opened)
	return c, nil
}

// Self returns this node's id.
func (c *Cluster) Self() string { return c.config.Self.ID }

// Run takes part in the cluster until ctx ends, the state fails, or this node is dismissed.
func (c *Cluster) Run(ctx context.Context) error {
	server := c.newServer()
	go func() { _ = server.Serve(c.config.Port.Listener(clusterport.Calls)) }() // ends with Close
	defer server.Close()

	id, err := c.findCluster(ctx)
	if err != nil || ctx.Err() != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	var tasks sync.WaitGroup
	defer tasks.Wait()
	defer cancel()
	tasks.Go(func() {
		c.obtainDataKey(ctx)
		c.enrol(ctx)
	})
	tasks.Go(func() {
		c.awaitDismissal(ctx, id)
		cancel()
	})
	tasks.Go(func() { c.leadRotations(ctx) })
	tasks.Go(func() {
		select {
		case <-c.State.Failed():
			cancel()
		case <-ctx.Done():
		}
	})
	if err := c.gossip.Run(ctx, id, c.lostAddresses); err != nil {
		return err
	}
	if dismissal := c.dismissal.Load(); dismissal != nil {
		return dismissal
	}
	return c.State.Err()
}

// Close closes the state. The node stays a member.
func (c *Cluster) Close() error {
	c.client.CloseIdleConnections()
	return c.Replica.Close()
}

// dial connects to a service of the node with this id, wherever it now is.
func (c *Cluster) dial(ctx context.Context, service clusterport.Service, id string) (net.Conn, error) {
	peer := c.gossip.Peer(id)
	if peer.Status != gossip.Alive {
		if err := c.State.Read(func(v raftfsm.View) {
			if node, ok := v.Node(id); ok {
				peer.Address = node.Cluster
			}
		}); err != nil {
			return nil, err
		}
	}
	return c.config.Port.Dial(ctx, service, peer.Address, id)
}

type raftNetwork struct {
	net.Listener
	cluster *Cluster
	opened  chan struct{} // closed once there is a state to find addresses in
}

func (n *raftNetwork) DialNode(ctx context.Context, id string) (net.Conn, error) {
	<-n.opened
	return n.cluster.dial(ctx, clusterport.Raft, id)
}
