package telemetry

import "lintel/proxy/breaker"

// Limit is one of the limits that a tenant can set.
type Limit uint8

// The limits.
const (
	TenantRate Limit = iota
	TenantConnections
	TenantInFlight
	ClientRate
	ClientConnections
	ClientInFlight
	// Limits is how many there are.
	Limits
)

// String is the limit's field in the document.
func (l Limit) String() string {
	return [Limits]string{
		"requests_per_second", "connections", "requests_in_flight",
		"per_client.requests_per_second", "per_client.connections", "per_client.requests_in_flight",
	}[l]
}

// PerClient reports whether each client has the limit to itself.
func (l Limit) PerClient() bool { return l >= ClientRate }

// CountLimited counts a request that a limit has refused. Like the next two, it does nothing on a nil Recorder.
func (r *Recorder) CountLimited(l Limit) {
	if r != nil {
		r.counters.limited[l].Add(1)
	}
}

// CountUncounted counts a time when there was no room to count a request against a limit.
func (r *Recorder) CountUncounted() {
	if r != nil {
		r.counters.uncounted.Add(1)
	}
}

// CountOpened counts a breaker that has opened.
func (r *Recorder) CountOpened(f breaker.Feature) {
	if r != nil {
		r.counters.opened[f].Add(1)
	}
}
