package pipeline

import (
	"fmt"
	"maps"
	"net/netip"
	"regexp"
	"slices"
	"time"
)

const (
	defaultTTL = Duration(10 * time.Second)
	minTTL     = Duration(time.Second)
	maxTTL     = Duration(time.Hour)
	// maxDNSName leaves room for a tenant's label before it.
	maxDNSName     = 253 - 64
	maxNameservers = 8
	maxLastResort  = 16
)

// DNSPolicy says what the nodes that answer DNS answer for. Names are in lower case, with no final dot.
type DNSPolicy struct {
	// Name is the cluster's.
	Name string `json:"name"`
	// TTL is that of the answers.
	TTL Duration `json:"ttl"`
	// Nameservers are the names that NS records give.
	Nameservers []string `json:"nameservers,omitempty"`
	// Networks and Countries say, by region, which clients are nearest to it.
	Networks  map[string][]netip.Prefix `json:"networks,omitempty"`
	Countries map[string][]string       `json:"countries,omitempty"`
	// LastResort is where visitors are sent when no node can serve.
	LastResort []netip.Addr `json:"last_resort,omitempty"`
}

// DNSPatch replaces the fields that it sets. An empty list or map is set; a nil one is not.
type DNSPatch struct {
	Remove      bool                      `json:"remove,omitempty"`
	Name        *string                   `json:"name,omitempty"`
	TTL         *Duration                 `json:"ttl,omitempty"`
	Nameservers []string                  `json:"nameservers,omitzero"`
	Networks    map[string][]netip.Prefix `json:"networks,omitzero"`
	Countries   map[string][]string       `json:"countries,omitzero"`
	LastResort  []netip.Addr              `json:"last_resort,omitzero"`
}

func (d *DNSPolicy) String() string {
	if d == nil {
		return "none"
	}
	return fmt.Sprintf("{name %s, ttl %v, nameservers %v, networks for %v, countries for %v, last_resort %v}",
		d.Name, d.TTL, d.Nameservers, slices.Sorted(maps.Keys(d.Networks)), slices.Sorted(maps.Keys(d.Countries)), d.LastResort)
}

// with returns the policy after a patch. Without a name there is none.
func (d *DNSPolicy) with(patch *DNSPatch) *DNSPolicy {
	if patch == nil {
		return d
	}
	next := DNSPolicy{TTL: defaultTTL}
	if d != nil {
		next = *d
	}
	if patch.Name != nil {
		next.Name = *patch.Name
	}
	set(&next.TTL, patch.TTL)
	if patch.Nameservers != nil {
		next.Nameservers = patch.Nameservers
	}
	if patch.Networks != nil {
		next.Networks = patch.Networks
	}
	if patch.Countries != nil {
		next.Countries = patch.Countries
	}
	if patch.LastResort != nil {
		next.LastResort = patch.LastResort
	}
	if patch.Remove || next.Name == "" {
		return nil
	}
	return &next
}

func (p *DNSPatch) check(complain func(field, message string)) {
	if p == nil {
		return
	}
	host := regexp.MustCompile(`^([a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?\.)*[a-z]([a-z0-9-]{0,61}[a-z0-9])?$`)
	checkHost := func(field, name string) {
		if len(name) > maxDNSName || !host.MatchString(name) {
			complain(field, fmt.Sprintf("%.80q is not a host name such as edge.example.com: use up to %d letters, digits, hyphens and dots", name, maxDNSName))
		}
	}
	if p.Name != nil {
		checkHost("dns.name", *p.Name)
	}
	if p.TTL != nil && (*p.TTL < minTTL || *p.TTL > maxTTL || *p.TTL%minTTL != 0) {
		complain("dns.ttl", fmt.Sprintf("must be whole seconds between %v and %v, not %v", minTTL, maxTTL, *p.TTL))
	}
	for _, name := range p.Nameservers {
		checkHost("dns.nameservers", name)
	}
	if len(p.Nameservers) > maxNameservers {
		complain("dns.nameservers", fmt.Sprintf("may have %d names, not %d", maxNameservers, len(p.Nameservers)))
	}
	checkRegions("dns.networks", p.Networks, complain)
	checkRegions("dns.countries", p.Countries, complain)
	country := regexp.MustCompile(`^[A-Z]{2}$`)
	for _, code := range slices.Sorted(slices.Values(slices.Concat(slices.Collect(maps.Values(p.Countries))...))) {
		if !country.MatchString(code) {
			complain("dns.countries", fmt.Sprintf("%.40q is not a country's two letters, such as DE", code))
		}
	}
	if len(p.LastResort) > maxLastResort {
		complain("dns.last_resort", fmt.Sprintf("may have %d addresses, not %d", maxLastResort, len(p.LastResort)))
	}
	for _, address := range p.LastResort {
		if err := CheckPublicIP(address); err != nil {
			complain("dns.last_resort", err.Error())
		}
	}
}

// checkRegions holds each network or country to one region.
func checkRegions[T comparable](field string, regions map[string][]T, complain func(field, message string)) {
	word := regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,62}$`)
	owners := map[T]string{}
	for _, region := range slices.Sorted(maps.Keys(regions)) {
		if !word.MatchString(region) {
			complain(field, fmt.Sprintf("%.80q is not a region, as a node's --region names it", region))
		}
		for _, item := range regions[region] {
			if owner, taken := owners[item]; taken && owner != region {
				complain(field, fmt.Sprintf("%v is under both %s and %s", item, owner, region))
			}
			owners[item] = region
		}
	}
}

// CheckPublicIP says why visitors cannot be sent to an address, if they cannot.
func CheckPublicIP(a netip.Addr) error {
	if a.Zone() != "" || !a.IsGlobalUnicast() && !a.IsLoopback() {
		return fmt.Errorf("%v is not an address that a visitor could connect to", a)
	}
	return nil
}
