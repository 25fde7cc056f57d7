package hostname

import "net/netip"

// OfAddress appends to dst the host that stands for an IP address.
func OfAddress(dst []byte, address netip.Addr) []byte {
	address = address.Unmap().WithZone("")
	if address.Is6() {
		return append(address.AppendTo(append(dst, '[')), ']')
	}
	return address.AppendTo(dst)
}
