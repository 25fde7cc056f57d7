package metrics

import "lintel/node/dns"

// dns gives nothing for a node without --dns.
func (p page) dns(c *dns.Counts) {
	if c == nil {
		return
	}
	replies := p.counter("dns_replies_total", "Replies to DNS queries, but for those over a source's rate.", "rcode")
	for rcode, count := range c.Replies {
		replies(float64(count), rcode)
	}
	answers := p.counter("dns_answers_total", "Answers that sent a visitor somewhere.", "tier")
	for tier := range dns.Tiers {
		answers(float64(c.Tiers[tier]), tier.String())
	}
	limited := p.counter("dns_limited_total", "Queries that were over their source's rate.", "action")
	limited(float64(c.Truncated), "truncated")
	limited(float64(c.Dropped), "dropped")
	p.counter("dns_malformed_total", "Packets that were no query, and got no reply.")(float64(c.Malformed))
}
