package metrics

import "lintel/raftfsm"

func (p page) certificates(counts map[raftfsm.IssuanceState]int) {
	hosts := p.gauge("acme_hosts", "The cluster's hosts that have automatic certificates, by the state of their next one.", "state")
	for state, count := range counts {
		hosts(float64(count), string(state))
	}
}
