// Package guard decides where an origin may be. No origin may be at a port that controls the cluster,
// and the origins of a revision that has a Fence must be inside it.
//
// It judges addresses and opens no socket, so whoever dials must dial the very address that was judged.
// Everything here is safe for concurrent use. A pattern that cannot be read allows nothing.
package guard

import (
	"net/netip"
	"slices"
)

var (
	// globalIPv6 is all that has been given out for the Internet.
	globalIPv6 = netip.MustParsePrefix("2000::/3")
	nat64      = netip.MustParsePrefix("64:ff9b::/96")
	sixToFour  = netip.MustParsePrefix("2002::/16")

	notPublic = []netip.Prefix{
		netip.MustParsePrefix("0.0.0.0/8"),        // this host
		netip.MustParsePrefix("10.0.0.0/8"),       // private
		netip.MustParsePrefix("100.64.0.0/10"),    // carrier-grade NAT
		netip.MustParsePrefix("127.0.0.0/8"),      // loopback
		netip.MustParsePrefix("168.63.129.16/32"), // Azure's host agent
		netip.MustParsePrefix("169.254.0.0/16"),   // link-local, and clouds' metadata
		netip.MustParsePrefix("172.16.0.0/12"),    // private
		netip.MustParsePrefix("192.0.0.0/24"),     // protocol assignments
		netip.MustParsePrefix("192.0.2.0/24"),     // documentation
		netip.MustParsePrefix("192.88.99.0/24"),   // 6to4 relays
		netip.MustParsePrefix("192.168.0.0/16"),   // private
		netip.MustParsePrefix("198.18.0.0/15"),    // benchmarking
		netip.MustParsePrefix("198.51.100.0/24"),  // documentation
		netip.MustParsePrefix("203.0.113.0/24"),   // documentation
		netip.MustParsePrefix("224.0.0.0/3"),      // multicast, reserved and broadcast
		netip.MustParsePrefix("2001::/23"),        // protocol assignments, Teredo among them
		netip.MustParsePrefix("2001:db8::/32"),    // documentation
		netip.MustParsePrefix("3fff::/20"),        // documentation
	}
)

// IsPublic reports whether an address is one of the Internet's.
func IsPublic(address netip.Addr) bool {
	address = innermost(address)
	return (address.Is4() || globalIPv6.Contains(address)) &&
		!slices.ContainsFunc(notPublic, func(p netip.Prefix) bool { return p.Contains(address) })
}

// plain is an address without a zone, and as IPv4 if it is only spelt as IPv6.
func plain(address netip.Addr) netip.Addr { return address.Unmap().WithZone("") }

// innermost is the IPv4 address to which a gateway would carry a connection, or else the plain address.
func innermost(address netip.Addr) netip.Addr {
	address = plain(address)
	switch b := address.As16(); {
	case nat64.Contains(address):
		return netip.AddrFrom4([4]byte(b[12:]))
	case sixToFour.Contains(address):
		return netip.AddrFrom4([4]byte(b[2:6]))
	}
	return address
}
