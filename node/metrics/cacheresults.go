package metrics

import "lintel/proxy/telemetry"

func (p page) cacheResults(c *telemetry.Counts) {
	count := p.counter("response_cache_requests_total", "Requests that came to the response cache.", "result")
	for result := telemetry.CacheHit; result < telemetry.CacheResults; result++ {
		count(float64(c.Cached[result]), result.String())
	}
}
