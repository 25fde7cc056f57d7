package node

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
)

// advertised returns where other nodes are to reach one that listens at cluster.
func advertised(advertise, cluster string, seeds []string) (netip.AddrPort, error) {
	resolved, err := net.ResolveTCPAddr("tcp", cmp.Or(advertise, cluster))
	if err != nil {
		return netip.AddrPort{}, fmt.Errorf("--advertise: %w", err)
	}
	address, port := resolved.AddrPort().Addr().Unmap(), resolved.AddrPort().Port()
	if address.IsValid() && !address.IsUnspecified() {
		return netip.AddrPortFrom(address, port), nil
	}
	if advertise != "" {
		return netip.AddrPort{}, fmt.Errorf("--advertise %s: give an address at which other nodes can reach this one", advertise)
	}
	address, found := sourceTowards(seeds)
	if !found {
		if address, err = soleAddress(interfaceAddresses()); err != nil {
			return netip.AddrPort{}, fmt.Errorf("--cluster %s listens everywhere, and %w: say where other nodes reach it with --advertise HOST:%d", cluster, err, port)
		}
	}
	return netip.AddrPortFrom(address, port), nil
}

// sourceTowards asks the routing table. Connecting a UDP socket sends nothing.
func sourceTowards(seeds []string) (netip.Addr, bool) {
	for _, seed := range seeds {
		conn, err := net.Dial("udp", seed)
		if err != nil {
			continue
		}
		source := conn.LocalAddr().(*net.UDPAddr).AddrPort().Addr().Unmap()
		conn.Close()
		if source.IsGlobalUnicast() {
			return source, true
		}
	}
	return netip.Addr{}, false
}

func interfaceAddresses() (addresses []netip.Addr) {
	found, _ := net.InterfaceAddrs() // with none, the operator is asked
	for _, address := range found {
		if prefix, err := netip.ParsePrefix(address.String()); err == nil {
			addresses = append(addresses, prefix.Addr())
		}
	}
	return addresses
}

// soleAddress prefers IPv4. It does not guess among several: a wrong one might work only in part.
func soleAddress(addresses []netip.Addr) (netip.Addr, error) {
	var v4, v6 []netip.Addr
	for _, address := range addresses {
		switch {
		case !address.IsGlobalUnicast():
		case address.Is4():
			v4 = append(v4, address)
		default:
			v6 = append(v6, address)
		}
	}
	usable := v4
	if len(usable) == 0 {
		usable = v6
	}
	switch len(usable) {
	case 0:
		return netip.Addr{}, errors.New("this machine has no address beyond its own links")
	case 1:
		return usable[0], nil
	}
	return netip.Addr{}, fmt.Errorf("this machine has several addresses, %v", usable)
}
