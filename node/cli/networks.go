package cli

import (
	"fmt"
	"net/netip"
	"strings"
	"unicode"
)

// parseNetworks reads CIDRs and single addresses, as lists are typed and pasted:
// apart by commas, semicolons, spaces or lines.
func parseNetworks(lists []string) ([]netip.Prefix, error) {
	var networks []netip.Prefix
	apart := func(r rune) bool { return r == ',' || r == ';' || r == '\ufeff' || unicode.IsSpace(r) }
	for _, text := range strings.FieldsFunc(strings.Join(lists, ","), apart) {
		network, err := netip.ParsePrefix(text)
		if address, notSingle := netip.ParseAddr(text); notSingle == nil {
			network, err = address.Prefix(address.BitLen())
		}
		if err != nil {
			return nil, fmt.Errorf("%q is not an address or a network such as 10.0.0.0/8 or fd00::/8", text)
		}
		// Clients' addresses are compared unmapped.
		if network.Addr().Is4In6() && network.Bits() >= 96 {
			network = netip.PrefixFrom(network.Addr().Unmap(), network.Bits()-96)
		}
		networks = append(networks, network.Masked())
	}
	return networks, nil
}
