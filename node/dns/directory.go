package dns

import (
	"context"
	"errors"
	"log/slog"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"lintel/cache/tenant"
	"lintel/gossip"
	"lintel/node/cluster"
	"lintel/node/nap"
	"lintel/raftfsm"
)

const refreshInterval = 100 * time.Millisecond

var errBehind = errors.New("this node has not yet caught up with its cluster")

// Config is what a Directory looks at.
type Config struct {
	Cluster *cluster.Cluster
	// CaughtUp says whether this node has had every tenant, so that one that it lacks does not exist.
	CaughtUp func() bool
	// GeoIPFile returns the path of the compiled database that this node serves, or "".
	GeoIPFile func() (string, error)
	Log       *slog.Logger
}

// Directory knows the cluster's nodes, and where clients are. Unless it is Run, it looks only when it is asked to.
type Directory struct {
	config Config
	zone   atomic.Pointer[Zone]
	atlas  atlas
	pulses pulses

	mu      sync.Mutex
	applied uint64 // as of which the next two were read
	agreed  Zone   // without Nodes
	members []raftfsm.Node
}

// NewDirectory returns a Directory with an empty Zone.
func NewDirectory(config Config) *Directory {
	d := &Directory{config: config}
	d.zone.Store(&Zone{})
	return d
}

// Zone returns the latest.
func (d *Directory) Zone() *Zone { return d.zone.Load() }

// Run keeps the Zone current until ctx ends.
func (d *Directory) Run(ctx context.Context) {
	var tasks sync.WaitGroup
	defer tasks.Wait()
	_ = d.Refresh() // a state that cannot be read ends the node
	tasks.Go(func() { d.followGeoIP(ctx) })
	tasks.Go(func() { d.pulses.run(ctx, d.worthAsking, d.config.Cluster.Pulse) })
	for nap.For(ctx, refreshInterval) {
		_ = d.Refresh()
	}
}

// Refresh makes a new Zone. It reads the state only if that has changed.
func (d *Directory) Refresh() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if applied, _ := d.config.Cluster.State.Applied(); applied != d.applied {
		var (
			agreed  Zone
			members []raftfsm.Node
		)
		if err := d.config.Cluster.State.Read(func(v raftfsm.View) { agreed, members = newZone(v.Policy().DNS), v.Nodes() }); err != nil {
			return err
		}
		agreed.servers = serversAmong(members)
		d.applied, d.agreed, d.members = applied, agreed, servingAmong(members)
	}
	zone := d.agreed
	for _, m := range d.members {
		zone.Nodes = append(zone.Nodes, d.describe(m))
	}
	d.zone.Store(&zone)
	return nil
}

func (d *Directory) describe(m raftfsm.Node) Node {
	peer := d.config.Cluster.Peer(m.ID)
	n := Node{Name: m.Name, Region: m.Region, Fallback: m.Fallback(), Addresses: m.PublicIPs, Health: Fit, Withdrawn: m.Drained || peer.Stopping}
	switch {
	case peer.Status.Gone() || d.pulses.silent(m.ID):
		n.Health = Dead
	case peer.Status == gossip.Suspect:
		n.Health = Unheard
	case !peer.Serving:
		n.Health = Unready
	case peer.Overloaded:
		n.Health = Overloaded
	}
	return n
}

// servingAmong leaves out witnesses. Where no node has a public address, as on a laptop, --http stands in.
func servingAmong(members []raftfsm.Node) []raftfsm.Node {
	members = slices.DeleteFunc(members, func(m raftfsm.Node) bool { return m.Witness })
	if !slices.ContainsFunc(members, func(m raftfsm.Node) bool { return len(m.PublicIPs) > 0 }) {
		for i, m := range members {
			members[i].PublicIPs = hostOf(m.HTTP)
		}
	}
	return members
}

func serversAmong(members []raftfsm.Node) (servers []netip.Addr) {
	for _, m := range members {
		switch {
		case m.DNS == "":
		case len(m.PublicIPs) > 0:
			servers = append(servers, m.PublicIPs...)
		default:
			servers = append(servers, hostOf(m.DNS)...)
		}
	}
	slices.SortFunc(servers, netip.Addr.Compare)
	return slices.Compact(servers)
}

// hostOf returns the address of a listener, if it has just one.
func hostOf(listener string) []netip.Addr {
	if a, err := netip.ParseAddrPort(listener); err == nil && !a.Addr().IsUnspecified() {
		return []netip.Addr{a.Addr().Unmap()}
	}
	return nil
}

// worthAsking lists the other nodes that an answer might name.
func (d *Directory) worthAsking() (ids []string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, m := range d.members {
		if d.agreed.Policy != nil && len(m.PublicIPs) > 0 && m.ID != d.config.Cluster.Self() && !d.config.Cluster.Peer(m.ID).Status.Gone() {
			ids = append(ids, m.ID)
		}
	}
	return ids
}

// self returns this node, if it is a member that serves traffic.
func (d *Directory) self() (Node, bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, m := range d.members {
		if m.ID == d.config.Cluster.Self() {
			return d.describe(m), true
		}
	}
	return Node{}, false
}

// RegionOf returns the region that is nearest to a client, or "".
func (d *Directory) RegionOf(client netip.Addr) string {
	return d.Zone().regionOf(client, d.atlas.countryOf)
}

// ClientOf returns a Client that is held to the nodes which serve a tenant.
func (d *Directory) ClientOf(name string) (c Client, exists bool, err error) {
	if valid := tenant.CheckName(name) == nil; !valid {
		return c, false, nil
	}
	err = d.config.Cluster.State.Read(func(v raftfsm.View) {
		c.Placement, exists = v.RegionsOf(name)
		pooled := v.InPool(name)
		c.PoolLacks, c.PoolPlacement = !pooled.Exists(), pooled.Regions
	})
	if err == nil && !exists && !d.config.CaughtUp() {
		err = errBehind
	}
	return c, exists, err
}
