package metrics

import (
	"lintel/proxy/breaker"
	"lintel/proxy/telemetry"
)

func (p page) limits(c *telemetry.Counts) {
	limited := p.counter("limited_requests_total", "Requests that a tenant's limits refused.", "limit")
	for l := range telemetry.Limits {
		limited(float64(c.Limited[l]), l.String())
	}
	p.counter("limits_uncounted_total", "Times that there was no room to count a request against a limit.")(float64(c.Uncounted))
	opened := p.counter("breakers_opened_total", "Times that a tenant's breaker opened in a worker.", "feature")
	for f := range breaker.Features {
		opened(float64(c.Opened[f]), f.String())
	}
}
