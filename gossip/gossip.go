// Package gossip knows who is alive. It runs memberlist over sockets that it is
// given, and keeps knocking on the members that it has lost, so that it heals
// after a partition of any length.
//
// Gossip is a hint: it needs no quorum, and may be wrong for a few seconds.
// Who belongs to the cluster is for Raft to say. A Group is safe for concurrent use.
package gossip

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"log/slog"
	"math/rand/v2"
	"net"
	"net/netip"
	"sync"
	"time"

	"github.com/hashicorp/memberlist"
)

const (
	// With these a dead node is known as such after about three seconds.
	probeInterval = 500 * time.Millisecond
	probeTimeout  = 250 * time.Millisecond
	streamTimeout = 2 * time.Second
	// Every rejoinInterval, up to rejoinFanOut lost addresses are tried.
	rejoinInterval = time.Second
	rejoinFanOut   = 5
	updateTimeout  = time.Millisecond
	leaveTimeout   = 500 * time.Millisecond
	// packetSize leaves room for the port to seal a packet, within 1,400 bytes.
	packetSize = 1360
)

// Config describes this node to the others.
type Config struct {
	NodeID    string
	Name      string
	Advertise netip.AddrPort
	Packets   net.PacketConn
	Streams   net.Listener
	Dial      func(ctx context.Context, address string) (net.Conn, error)
	Log       *slog.Logger
}

// Group is this node's view of the others.
type Group struct {
	config Config
	*roster
}

// New returns a Group that knows nobody until it is Run.
func New(config Config) *Group {
	return &Group{config: config, roster: newRoster(config)}
}

// Run gossips until ctx ends, and then says goodbye. Nodes with another cluster
// id are not heard. lost returns the addresses at which to look for members.
func (g *Group) Run(ctx context.Context, cluster string, lost func() []string) error {
	config := memberlist.DefaultLANConfig()
	config.Name = g.config.NodeID
	config.Label = cluster
	config.UDPBufferSize = packetSize
	config.Transport = newTransport(g.config)
	config.Delegate, config.Events = g.roster, g.roster
	config.ProbeInterval, config.ProbeTimeout, config.TCPTimeout = probeInterval, probeTimeout, streamTimeout
	config.GossipInterval = 100 * time.Millisecond
	config.PushPullInterval = 5 * time.Second
	config.SuspicionMaxTimeoutMult = 2
	// A name is a random id, so one that turns up at a new address has moved.
	config.DeadNodeReclaimTime = time.Nanosecond
	config.Logger = log.New(io.Discard, "", 0)
	if g.config.Log.Enabled(ctx, slog.LevelDebug) {
		config.Logger = slog.NewLogLogger(g.config.Log.Handler(), slog.LevelDebug)
	}
	said := g.condition()
	list, err := memberlist.Create(config)
	if err != nil {
		return fmt.Errorf("cannot start gossip: %w", err)
	}
	var announcing sync.WaitGroup
	announcing.Go(func() { g.announce(ctx, list, said) })
	for ctx.Err() == nil {
		rejoin(list, lost())
		select {
		case <-time.After(rejoinInterval):
		case <-ctx.Done():
		}
	}
	announcing.Wait()
	// A goodbye that nobody hears only means that the others find out by themselves.
	g.leaving.Store(true)
	if err := errors.Join(list.UpdateNode(leaveTimeout), list.Leave(leaveTimeout)); err != nil {
		g.config.Log.Debug("left without a goodbye", "error", err)
	}
	return list.Shutdown()
}

func rejoin(list *memberlist.Memberlist, addresses []string) {
	rand.Shuffle(len(addresses), func(i, j int) { addresses[i], addresses[j] = addresses[j], addresses[i] })
	var tries sync.WaitGroup
	for _, address := range addresses[:min(len(addresses), rejoinFanOut)] {
		tries.Go(func() { _, _ = list.Join([]string{address}) }) // a member that is down is no news
	}
	tries.Wait()
}
