package dns

import (
	"encoding/binary"
	"net/netip"

	wire "github.com/miekg/dns"
)

const (
	headerSize = 12
	// maxDatagram passes every path without being fragmented.
	maxDatagram = 1232
)

// manner is how a reply is to travel.
type manner int

const (
	overUDP manner = iota
	overTCP
	// curtly is over UDP, with nothing but the advice to use TCP.
	curtly
)

// isQuery is false for what gets no reply at all. To answer a reply could start two servers answering each other.
func isQuery(packet []byte) bool { return len(packet) >= headerSize && packet[2]&0x80 == 0 }

// reply answers a packet that isQuery.
func (s *Server) reply(packet []byte, from netip.Addr, how manner) []byte {
	var query wire.Msg
	sound := query.Unpack(packet) == nil && isWellFormed(&query, packet)
	reply := new(wire.Msg).SetReply(&query)
	size := wire.MinMsgSize
	if !sound {
		reply.Question, reply.Rcode = nil, wire.RcodeFormatError
	} else if asked := query.IsEdns0(); asked == nil {
		s.dispatch(reply, from, how)
	} else {
		size = min(int(asked.UDPSize()), maxDatagram)
		s.dispatchExtended(reply, asked, from, how)
	}
	if how == overTCP {
		size = wire.MaxMsgSize
	}
	reply.Truncate(size)
	reply.Compress = true
	packed, err := reply.Pack()
	if err != nil {
		reply = &wire.Msg{MsgHdr: wire.MsgHdr{Id: query.Id, Response: true, Rcode: wire.RcodeServerFailure}}
		packed, _ = reply.Pack() // a header alone cannot fail
	}
	if how != curtly {
		s.counts.noteReply(reply.Rcode)
	}
	return packed
}

// isWellFormed checks what Unpack forgives: a question that is cut short, and counts that are wrong.
func isWellFormed(query *wire.Msg, packet []byte) bool {
	for i, found := range []int{len(query.Question), len(query.Answer), len(query.Ns), len(query.Extra)} {
		if int(binary.BigEndian.Uint16(packet[4+2*i:])) != found {
			return false
		}
	}
	options := 0
	for _, record := range query.Extra {
		if header := record.Header(); header.Rrtype == wire.TypeOPT {
			if options++; options > 1 || header.Name != "." {
				return false
			}
		}
	}
	return len(query.Question) == 1 && query.Question[0].Qclass != 0
}

// dispatchExtended is dispatch with EDNS, where a resolver may say for whom it asks.
func (s *Server) dispatchExtended(reply *wire.Msg, asked *wire.OPT, from netip.Addr, how manner) {
	options := reply.SetEdns0(maxDatagram, asked.Do()).IsEdns0()
	if asked.Version() != 0 {
		reply.Rcode = wire.RcodeBadVers
		return
	}
	for _, option := range asked.Option {
		subnet, ok := option.(*wire.EDNS0_SUBNET)
		if !ok {
			continue
		}
		if client, ok := netip.AddrFromSlice(subnet.Address); ok && subnet.SourceNetmask > 0 {
			from = client.Unmap()
		}
		subnet.SourceScope = 0
		if s.dispatch(reply, from, how) {
			subnet.SourceScope = subnet.SourceNetmask
		}
		options.Option = append(options.Option, subnet)
		return
	}
	s.dispatch(reply, from, how)
}

// dispatch fills in a reply that has its question, and reports whether another client might get another.
func (s *Server) dispatch(reply *wire.Msg, client netip.Addr, how manner) (tailored bool) {
	switch q := reply.Question[0]; {
	case how == curtly:
		reply.Truncated = true
	case reply.Opcode != wire.OpcodeQuery:
		reply.Rcode = wire.RcodeNotImplemented
	case q.Qclass != wire.ClassINET, q.Qtype == wire.TypeAXFR, q.Qtype == wire.TypeIXFR:
		reply.Rcode = wire.RcodeRefused
	default:
		return s.answer(reply, client)
	}
	return false
}
