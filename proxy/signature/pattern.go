// Package signature finds what the requests that crash a tenant's workers have in common, and refuses
// others like them for a time.
//
// A History decides, without I/O or a clock, and is not safe for concurrent use. A Table is a mapped
// file by which the master, its one writer, tells the workers. Both are bounded; when either is full
// or missing, requests are served.
package signature

import (
	"net/netip"

	"lintel/proxy/witness"
)

// siteBits is how much of an IPv6 address tells one client from another. The rest is the client's to choose.
const siteBits = 64

// Pattern is a kind of request. A zero field matches anything.
type Pattern struct {
	Client       netip.Prefix
	Method, Path string
}

// shape says which fields a pattern has.
type shape struct{ client, method, path bool }

// shapes go from the narrowest to the widest.
func shapes() [4]shape {
	return [...]shape{{true, true, true}, {client: true}, {method: true, path: true}, {path: true}}
}

func (s shape) of(r witness.Request) (p Pattern) {
	if s.client {
		p.Client = clientOf(r.Client)
	}
	if s.method {
		p.Method = r.Method
	}
	if s.path {
		p.Path = r.Path
	}
	return p
}

func clientOf(address netip.Addr) netip.Prefix {
	address = netip.AddrFrom16(address.As16()).Unmap() // as a witness has it
	return netip.PrefixFrom(address, min(address.BitLen(), siteBits)).Masked()
}

// covers reports whether every request that matches other matches p.
func (p Pattern) covers(other Pattern) bool {
	return (!p.Client.IsValid() || p.Client == other.Client) &&
		(p.Method == "" || p.Method == other.Method) && (p.Path == "" || p.Path == other.Path)
}

func (p Pattern) matches(r witness.Request) bool { return p.covers(shapes()[0].of(r)) }
