package dns

import (
	"net/netip"
	"slices"
	"time"

	"lintel/pipeline"
)

// defaultNameserver is the label under the zone that stands for its servers, if the policy names none.
const defaultNameserver = "ns."

// Zone is all that answers are made of, at one moment. It never changes.
type Zone struct {
	// Policy is nil if the cluster has no name. Nodes is then all that is set.
	Policy *pipeline.DNSPolicy
	Nodes  []Node

	apex        string // with its final dot, as are the next
	nameservers []string
	servers     []netip.Addr // of the nodes that answer DNS
	networks    map[netip.Prefix]string
	lengths     []int // of the networks, the longest first
	countries   map[[2]byte]string
}

func newZone(policy *pipeline.DNSPolicy) Zone {
	if policy == nil {
		return Zone{}
	}
	z := Zone{Policy: policy, apex: policy.Name + ".", networks: map[netip.Prefix]string{}, countries: map[[2]byte]string{}}
	for _, name := range policy.Nameservers {
		z.nameservers = append(z.nameservers, name+".")
	}
	if z.nameservers == nil {
		z.nameservers = []string{defaultNameserver + z.apex}
	}
	for region, networks := range policy.Networks {
		for _, network := range networks {
			z.networks[network] = region
			z.lengths = append(z.lengths, network.Bits())
		}
	}
	slices.SortFunc(z.lengths, func(a, b int) int { return b - a })
	z.lengths = slices.Compact(z.lengths)
	for region, codes := range policy.Countries {
		for _, code := range codes {
			z.countries[[2]byte([]byte(code))] = region
		}
	}
	return z
}

// Choose needs a Policy.
func (z *Zone) Choose(c Client) Choice { return choose(z.Nodes, z.Policy.LastResort, c) }

func (z *Zone) ttl() uint32 { return uint32(time.Duration(z.Policy.TTL) / time.Second) }

// locates reports whether answers depend on who asks.
func (z *Zone) locates() bool { return len(z.networks)+len(z.countries) > 0 }

// regionOf goes by the narrowest network that has the client, and failing that by its country.
func (z *Zone) regionOf(client netip.Addr, countryOf func(netip.Addr) [2]byte) string {
	for _, length := range z.lengths {
		network, _ := client.Prefix(length) // too long a one is of the other family, and matches nothing
		if region, ok := z.networks[network]; ok {
			return region
		}
	}
	if len(z.countries) == 0 {
		return ""
	}
	return z.countries[countryOf(client)]
}
