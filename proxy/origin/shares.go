package origin

import (
	"time"

	"lintel/proxy/exchange"
)

// Shares returns, in the order of Status, the part of the requests with this header that would try each
// origin first. It leaves out the trials of origins that are down, and changes nothing.
func (g *Group) Shares(header exchange.Header, now time.Time) []float64 {
	c := choice{group: g, out: g.disabled, pinned: g.affinity.pinned(header)}
	var enabled, fit set
	for i := range g.members {
		if !c.out.has(i) {
			if enabled.add(i); !g.members[i].state(now).Down {
				fit.add(i)
			}
		}
	}
	if fit == (set{}) {
		fit = enabled
	}
	shares := make([]float64, len(g.members))
	if c.pinned != nobody && fit.has(c.pinned) && !c.pinGivesWay(now) {
		shares[c.pinned] = 1
		return shares
	}
	fit = g.ofFirstRank(fit)
	slow, total := g.beyondBand(fit), 0.0
	for i := range g.members {
		if fit.has(i) && !slow.has(i) {
			shares[i] = float64(g.members[i].weight)
			total += shares[i]
		}
	}
	for i := range shares {
		shares[i] /= max(total, 1)
	}
	return shares
}
