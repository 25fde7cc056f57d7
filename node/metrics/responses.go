package metrics

import "lintel/proxy/httpcache/shelf"

func (p page) responses(u shelf.Usage) {
	bytes := p.gauge("response_cache_bytes", "What the response cache counts against its bounds.", "tier")
	records := p.gauge("response_cache_records", "Records in the response cache. An object has one for each part.", "tier")
	evictions := p.counter("response_cache_evictions_total", "Records that were removed to make room.", "tier")
	for name, tier := range map[string]shelf.Tier{"disk": u.Disk, "memory": u.Memory} {
		bytes(float64(tier.Bytes), name)
		records(float64(tier.Records), name)
		evictions(float64(tier.Evictions), name)
	}
	p.counter("response_cache_refusals_total", "Records that were not written to disk, for want of room or by a failure.")(float64(u.Refusals))
}
