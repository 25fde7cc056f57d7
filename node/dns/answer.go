package dns

import (
	"math/rand/v2"
	"net/netip"
	"slices"
	"strings"

	wire "github.com/miekg/dns"
)

// nameserverTTL is for the records that lead to the servers, which health does not change.
const nameserverTTL = 300

// answer is dispatch for an ordinary question.
func (s *Server) answer(reply *wire.Msg, client netip.Addr) (tailored bool) {
	zone, q := s.source.Zone(), reply.Question[0]
	name := strings.ToLower(q.Name)
	if zone.Policy == nil || !wire.IsSubDomain(zone.apex, name) {
		reply.Rcode = wire.RcodeRefused
		return false
	}
	reply.Authoritative = true
	switch {
	case name == zone.apex && q.Qtype == wire.TypeSOA:
		reply.Answer = []wire.RR{zone.soa(q.Name)}
	case name == zone.apex && q.Qtype == wire.TypeNS:
		zone.listNameservers(reply)
	case name == zone.apex:
		reply.Answer = s.steer(zone, q, client, Client{})
		tailored = zone.locates()
	case slices.Contains(zone.nameservers, name):
		reply.Answer = ofAskedFamily(q.Qtype, func(ipv6 bool) []wire.RR { return zone.serverRecords(q.Name, ipv6) })
	default:
		switch held, exists, err := s.source.ClientOf(strings.TrimSuffix(name, "."+zone.apex)); {
		case err != nil:
			reply.Authoritative, reply.Rcode = false, wire.RcodeServerFailure
			return false
		case exists:
			reply.Answer = s.steer(zone, q, client, held)
			tailored = zone.locates()
		case !slices.ContainsFunc(zone.nameservers, func(server string) bool { return wire.IsSubDomain(name, server) }):
			reply.Rcode = wire.RcodeNameError
		}
	}
	if len(reply.Answer) == 0 {
		reply.Ns = []wire.RR{zone.soa(zone.apex)}
		return false
	}
	return tailored
}

func (s *Server) steer(zone *Zone, q wire.Question, from netip.Addr, c Client) []wire.RR {
	c.Region = s.source.RegionOf(from)
	return ofAskedFamily(q.Qtype, func(ipv6 bool) []wire.RR {
		c.IPv6 = ipv6
		choice := zone.Choose(c)
		if choice.Tier != Tiers {
			s.counts.tiers[choice.Tier].Add(1)
		}
		return addressRecords(q.Name, zone.ttl(), choice.Addresses)
	})
}

// ofAskedFamily answers ANY with one family, as RFC 8482 allows, and other types with nothing.
func ofAskedFamily(qtype uint16, records func(ipv6 bool) []wire.RR) (answer []wire.RR) {
	if qtype == wire.TypeA || qtype == wire.TypeANY {
		answer = records(false)
	}
	if qtype == wire.TypeAAAA || qtype == wire.TypeANY && answer == nil {
		answer = records(true)
	}
	return answer
}

func header(name string, kind uint16, ttl uint32) wire.RR_Header {
	return wire.RR_Header{Name: name, Rrtype: kind, Class: wire.ClassINET, Ttl: ttl}
}

// addressRecords shuffles addresses.
func addressRecords(name string, ttl uint32, addresses []netip.Addr) (records []wire.RR) {
	for _, a := range draw(addresses, rand.IntN) {
		if a.Is4() {
			records = append(records, &wire.A{Hdr: header(name, wire.TypeA, ttl), A: a.AsSlice()})
		} else {
			records = append(records, &wire.AAAA{Hdr: header(name, wire.TypeAAAA, ttl), AAAA: a.AsSlice()})
		}
	}
	return records
}

func (z *Zone) serverRecords(name string, ipv6 bool) []wire.RR {
	return addressRecords(name, nameserverTTL, Client{IPv6: ipv6}.appendOwnFamily(nil, z.servers))
}

// listNameservers adds the addresses of one server under the zone. Any others have the same.
func (z *Zone) listNameservers(reply *wire.Msg) {
	for _, server := range z.nameservers {
		reply.Answer = append(reply.Answer, &wire.NS{Hdr: header(reply.Question[0].Name, wire.TypeNS, nameserverTTL), Ns: server})
	}
	if i := slices.IndexFunc(z.nameservers, func(server string) bool { return strings.HasSuffix(server, "."+z.apex) }); i >= 0 {
		reply.Extra = slices.Concat(z.serverRecords(z.nameservers[i], false), z.serverRecords(z.nameservers[i], true), reply.Extra)
	}
}

// soa has the policy's TTL for absences too. Its other numbers are for secondaries, of which there are none.
func (z *Zone) soa(name string) wire.RR {
	return &wire.SOA{
		Hdr: header(name, wire.TypeSOA, z.ttl()), Ns: z.nameservers[0], Mbox: "hostmaster." + z.apex,
		Serial: 1, Refresh: 7200, Retry: 1800, Expire: 1209600, Minttl: z.ttl(),
	}
}
