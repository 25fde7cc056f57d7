package ingress

import (
	"net/netip"
	"slices"
	"syscall"

	"lintel/proxy/block"
)

// bar resets a new connection whose source is blocked for everyone. An answer would mean reading the request
// first, and so a place in the lobby. A trusted proxy's clients are left to the workers.
func (i *Ingress) bar(fd int, source syscall.Sockaddr) bool {
	table := i.config.Blocks.Current()
	if table == nil {
		return false
	}
	if address := addressOf(source); !table.Bars(address) || i.trusts(address) {
		return false
	}
	i.config.Blocks.Count(block.Closed)
	_ = syscall.SetsockoptLinger(fd, syscall.SOL_SOCKET, syscall.SO_LINGER, &syscall.Linger{Onoff: 1})
	_ = syscall.Close(fd)
	return true
}

func (i *Ingress) trusts(address netip.Addr) bool {
	return slices.ContainsFunc(i.config.TrustedProxies, func(p netip.Prefix) bool { return p.Contains(address) })
}
