package node

import (
	"context"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"time"

	"lintel/node/cluster"
	"lintel/node/nap"
	"lintel/proxy/guard"
	"lintel/raftfsm"
)

// reserveInterval is how soon the workers know a new member's ports.
const reserveInterval = 250 * time.Millisecond

// reserver tells the workers the addresses at which no origin may be.
type reserver struct {
	*node
	cluster *cluster.Cluster
	own     []netip.AddrPort
	told    []raftfsm.Node // the members as of the last update that worked
	failing bool
}

// reserve has told them once when it returns.
func (n *node) reserve(c *cluster.Cluster) *reserver {
	r := &reserver{node: n, cluster: c}
	for _, address := range []string{n.admin.Addr().String(), n.Cluster} {
		r.own = append(r.own, listenerAt(address))
	}
	r.update()
	return r
}

func (r *reserver) run(ctx context.Context) {
	for nap.For(ctx, reserveInterval) {
		r.update()
	}
}

func (r *reserver) update() {
	var members []raftfsm.Node
	err := r.cluster.State.Read(func(v raftfsm.View) { members = v.Nodes() })
	same := func(a, b raftfsm.Node) bool { return a.Cluster == b.Cluster && a.Admin == b.Admin }
	if err == nil && (r.told == nil || !slices.EqualFunc(members, r.told, same)) {
		all := slices.Clone(r.own)
		for _, m := range members {
			all = append(all, controlAddresses(m, guard.IsLocal)...)
		}
		if err = r.dir.KeepReserved(guard.FormatReserved(all)); err == nil {
			r.told = members
		}
	}
	if err != nil && !r.failing && !r.dir.Gone() {
		r.config.Log.Warn("cannot tell the workers which ports are the members' own", "error", err)
	}
	r.failing = err != nil
}

// controlAddresses returns where this machine would reach a member's cluster port and admin API.
func controlAddresses(m raftfsm.Node, isLocal func(netip.Addr) bool) []netip.AddrPort {
	port, admin := listenerAt(m.Cluster), listenerAt(m.Admin)
	here, all := isLocal(port.Addr()), []netip.AddrPort{port}
	if here && !port.Addr().IsLoopback() { // it may listen on more than it advertises
		all = append(all, netip.AddrPortFrom(netip.IPv6Unspecified(), port.Port()))
	}
	switch {
	case here || !admin.Addr().IsUnspecified() && !admin.Addr().IsLoopback():
		all = append(all, admin)
	case admin.Addr().IsUnspecified():
		all = append(all, netip.AddrPortFrom(port.Addr(), admin.Port()))
	}
	return all
}

// listenerAt reads host:port. A name, or no host, is taken for every address of its machine.
func listenerAt(text string) netip.AddrPort {
	host, service, _ := net.SplitHostPort(text)
	port, _ := strconv.ParseUint(service, 10, 16) // it was checked at its node's start
	address, err := netip.ParseAddr(host)
	if err != nil {
		address = netip.IPv6Unspecified()
	}
	return netip.AddrPortFrom(address.Unmap(), uint16(port))
}
