package metrics

import "lintel/node/liaison"

func (p page) quarantine(s *Snapshot) {
	cases := p.gauge("tenants_quarantined", "Tenants in this node's quarantine.", "state")
	for _, state := range []string{liaison.Suspected, liaison.Convicted, liaison.Confined} {
		cases(float64(s.Quarantine.Cases[state]), state)
	}
	p.counter("worker_crashes_total", "Workers that crashed, hung, spun or grew, in quarantine too.")(float64(s.Quarantine.Crashes))
	p.counter("convictions_total", "Tenants that this node has convicted.")(float64(s.Quarantine.Convictions))
	p.counter("paroles_total", "Convictions that ended without an operator.")(float64(s.Quarantine.Paroles))
	if s.MasterUp {
		p.gauge("crash_signatures", "Kinds of request that this node refuses.")(float64(s.Signatures))
	}
}
