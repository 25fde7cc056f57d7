package guard

import (
	"errors"
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"
	"sync"
)

// ErrReserved refuses an address at which a node is controlled.
var ErrReserved = errors.New("the origin's address is the admin API or the cluster port of a node")

// Reserved is the addresses of the members' admin APIs and cluster ports, as the node keeps them in a
// file, one to a line. An unspecified address stands for all of this machine's. A nil Reserved has none.
type Reserved struct {
	path string

	mu        sync.Mutex
	read      os.FileInfo
	addresses []netip.AddrPort
}

// NewReserved follows the file at path, which must be replaced whole. While it cannot be read, what it last said holds.
func NewReserved(path string) *Reserved {
	if path == "" {
		return nil
	}
	return &Reserved{path: path}
}

// FormatReserved returns the content of such a file.
func FormatReserved(addresses []netip.AddrPort) (text []byte) {
	for _, address := range slices.Compact(slices.SortedFunc(slices.Values(addresses), netip.AddrPort.Compare)) {
		text = append(address.AppendTo(text), '\n')
	}
	return text
}

// Has reports whether a connection to an address could arrive at a reserved one.
func (r *Reserved) Has(to netip.AddrPort) bool {
	return r != nil && slices.ContainsFunc(r.current(), func(at netip.AddrPort) bool {
		return at.Port() == to.Port() && leadsTo(innermost(to.Addr()), innermost(at.Addr()), IsLocal)
	})
}

func leadsTo(dialled, listening netip.Addr, isLocal func(netip.Addr) bool) bool {
	return dialled == listening || listening.IsUnspecified() && isLocal(dialled) || dialled.IsUnspecified() && isLocal(listening)
}

func (r *Reserved) current() []netip.AddrPort {
	info, err := os.Stat(r.path)
	r.mu.Lock()
	defer r.mu.Unlock()
	if err != nil || r.read != nil && os.SameFile(info, r.read) && info.ModTime().Equal(r.read.ModTime()) && info.Size() == r.read.Size() {
		return r.addresses
	}
	text, err := os.ReadFile(r.path)
	if err != nil {
		return r.addresses
	}
	r.read, r.addresses = info, nil
	for line := range strings.FieldsSeq(string(text)) {
		if address, err := netip.ParseAddrPort(line); err == nil {
			r.addresses = append(r.addresses, address)
		}
	}
	return r.addresses
}

// IsLocal reports whether an address is this machine's. In doubt, it is.
func IsLocal(address netip.Addr) bool {
	if address = plain(address); address.IsLoopback() || address.IsUnspecified() {
		return true
	}
	own, err := net.InterfaceAddrs()
	return err != nil || slices.ContainsFunc(own, func(a net.Addr) bool {
		network, ok := a.(*net.IPNet)
		return ok && network.IP.Equal(address.AsSlice())
	})
}
