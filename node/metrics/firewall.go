package metrics

import "lintel/proxy/telemetry"

func (p page) firewall(c *telemetry.WAFCounts) {
	count := p.counter("waf_requests_total", "Requests that came to a WAF, by what it decided or would have.", "mode", "result")
	for i, mode := range telemetry.WAFModes {
		for j, ruling := range telemetry.Rulings {
			count(float64(c.Requests[i][j]), mode, string(ruling))
		}
	}
	p.counter("waf_matches_total", "Matches of custom and managed rules.")(float64(c.Matches))
	p.counter("waf_log_dropped_lines_total", "Requests with matches that were beyond the rate of the node's log.")(float64(c.Unreported))
}
