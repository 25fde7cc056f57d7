package metrics

import "lintel/proxy/block"

func (p page) blocks(c block.Counts) {
	p.gauge("blocks", "Blocks that are in force on this node.")(float64(c.InForce))
	acts := p.counter("blocked_total", "New connections closed, requests refused, and open connections or requests cut, for a block.", "action")
	acts(float64(c.Acts[block.Closed]), "closed")
	acts(float64(c.Acts[block.Refused]), "refused")
	acts(float64(c.Acts[block.Cut]), "cut")
}
