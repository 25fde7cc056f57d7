// Package handoff passes a client's socket from the ingress to a worker, over
// a unix stream socket that the worker listens on and the ingress dials.
//
// Exactly one worker ever reads a connection:
//
//   - The ingress sends an offer (the descriptor, and the bytes that it has
//     read from it) and keeps its own copy of the descriptor.
//   - The worker answers offers in order. It claims each in memory that the two
//     share, and says "taken", before it reads. The ingress then closes its copy.
//   - The ingress offers a connection again only when the worker cannot have
//     it: the worker said "declined", for want of descriptors; or its end of
//     the session closed with no answer; or it was silent for so long that the
//     ingress claimed the offer back first.
//   - When the ingress's end closes first, nobody will offer those connections
//     again, so the worker serves them all.
//
// All copies of a socket share its O_NONBLOCK flag. Sockets are offered
// non-blocking and nothing here clears the flag, even for a moment.
//
// Receive and the methods of Sender are safe for concurrent use. A message
// that cannot be understood ends its session, under the rules above.
package handoff

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"

	"lintel/proxy/share"
)

// MaxPreread is the most bytes that can travel with a socket.
const MaxPreread = 64 << 10

// version is the first byte of every message.
const version = 2

// kind is the second. Offers go to the worker, and the rest come from it.
type kind byte

const (
	offerPlain kind = iota + 1
	offerTLS
	taken
	declined
	loadReport // also the greeting, without which nothing is offered
	offerTurn  // the first message to a worker: a header alone, with the descriptor of a turn
)

// header is a whole answer, or the start of an offer, which goes on with a peer
// and the preread bytes. The descriptor travels with an offer's first byte.
type header struct {
	kind kind
	// count is the number of preread bytes in an offer, and in an
	// answer the number of connections that the worker has open.
	count int
	// The rest of an answer's Load.
	pressure share.Level
	causes   Causes
}

const (
	headerSize = 1 + 1 + 4 + 1 + 8
	// A peer is a byte that is 1 unless there is none, an address in the form of IPv6, and a port.
	peerSize = 1 + 16 + 2
)

var errProtocol = errors.New("handoff: protocol error")

func (h header) append(dst []byte) []byte {
	dst = binary.BigEndian.AppendUint32(append(dst, version, byte(h.kind)), uint32(h.count))
	return binary.BigEndian.AppendUint64(append(dst, byte(h.pressure)), uint64(h.causes))
}

func parseHeader(b []byte) (header, error) {
	if b[0] != version {
		return header{}, fmt.Errorf("%w: the peer speaks version %d, and this build version %d", errProtocol, b[0], version)
	}
	return header{
		kind: kind(b[1]), count: int(binary.BigEndian.Uint32(b[2:])),
		pressure: share.Level(b[6]), causes: Causes(binary.BigEndian.Uint64(b[7:])),
	}, nil
}

func appendPeer(dst []byte, peer netip.AddrPort) []byte {
	if !peer.IsValid() {
		return append(dst, make([]byte, peerSize)...)
	}
	address := peer.Addr().As16()
	return binary.BigEndian.AppendUint16(append(append(dst, 1), address[:]...), peer.Port())
}

func parsePeer(b []byte) netip.AddrPort {
	if b[0] == 0 {
		return netip.AddrPort{}
	}
	return netip.AddrPortFrom(netip.AddrFrom16([16]byte(b[1:])).Unmap(), binary.BigEndian.Uint16(b[peerSize-2:]))
}
