package cli

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"lintel/pipeline"
)

const maxPublicIPs = 8

func parsePublicIPs(given []string) (addresses []netip.Addr, err error) {
	for _, text := range given {
		address, err := netip.ParseAddr(strings.TrimSuffix(strings.TrimPrefix(strings.TrimSpace(text), "["), "]"))
		if err != nil {
			return nil, fmt.Errorf("--public-ip %q: give an IP address with no port, such as 192.0.2.1 or 2001:db8::1", text)
		}
		address = address.Unmap()
		if err := pipeline.CheckPublicIP(address); err != nil {
			return nil, fmt.Errorf("--public-ip: %w", err)
		}
		if !slices.Contains(addresses, address) {
			addresses = append(addresses, address)
		}
	}
	if len(addresses) > maxPublicIPs {
		return nil, fmt.Errorf("--public-ip: a node may have %d, not %d", maxPublicIPs, len(addresses))
	}
	return addresses, nil
}
