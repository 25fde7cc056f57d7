package origin

import (
	"net/netip"

	"lintel/proxy/guard"
)

// permitted returns those of the host's addresses that may be dialled, or why none may.
func (h *host) permitted(addresses []netip.Addr) (kept []netip.Addr, refusal error) {
	for _, address := range addresses {
		switch to := netip.AddrPortFrom(address, h.port); {
		case !h.fence.Allows(h.name, to): // first, so that a fenced tenant cannot map the cluster
			refusal = guard.ErrFenced
		case h.pool.config.Reserved.Has(to):
			refusal = guard.ErrReserved
		default:
			kept = append(kept, address)
		}
	}
	if kept == nil {
		return nil, refusal
	}
	return kept, nil
}
