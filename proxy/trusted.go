package proxy

import (
	"bytes"
	"net/netip"
	"slices"

	"lintel/proxy/exchange"
)

// The fields in which a proxy says whom it speaks for.
const (
	forwardedFor   = "X-Forwarded-For"
	forwardedHost  = "X-Forwarded-Host"
	forwardedProto = "X-Forwarded-Proto"
)

func (s *Server) trusts(address netip.Addr) bool {
	return slices.ContainsFunc(s.config.TrustedProxies, func(network netip.Prefix) bool { return network.Contains(address) })
}

// believe takes a trusted proxy's word for who the client is, and whether it came over TLS.
func (s *Server) believe(p *passage) {
	if scheme, ok := p.Request.Header.Get(forwardedProto); ok {
		first, _ := exchange.CutItem(scheme)
		p.TLS = exchange.EqualFold(first, "https")
	}
	// Each proxy appends the one before it, so all left of the last untrusted address is the client's invention.
	for _, field := range slices.Backward(p.Request.Header) {
		if !exchange.EqualFold(field.Name, forwardedFor) {
			continue
		}
		for list := field.Value; len(list) > 0; {
			comma := bytes.LastIndexByte(list, ',')
			address, ok := parseForwarded(exchange.TrimSpace(list[comma+1:]))
			if !ok {
				return
			}
			if p.Peer, list = address, list[:max(comma, 0)]; !s.trusts(address) {
				return
			}
		}
	}
}

// parseForwarded allows the port that some load balancers add.
func parseForwarded(item []byte) (netip.Addr, bool) {
	address, err := netip.ParseAddr(string(item))
	if err != nil {
		withPort, err := netip.ParseAddrPort(string(item))
		if err != nil {
			return address, false
		}
		address = withPort.Addr()
	}
	return address.Unmap().WithZone(""), true
}
