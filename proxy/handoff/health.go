package handoff

import (
	"time"

	"lintel/proxy/share"
)

// slowFor is how long one late answer counts against a worker.
const slowFor = 250 * time.Millisecond

// Load is what a worker says of itself, with every answer and whenever it changes.
type Load struct {
	Connections int
	Pressure    share.Level
	// Causes are the tenants that the pressure is put down to.
	Causes Causes
}

// Health is a worker as its Sender sees it.
type Health struct {
	Load // with the offers in flight among its connections
	// Greeted is false until the worker has spoken, and once the session has ended.
	Greeted bool
	// Ready says that it can be sent another connection.
	Ready bool
	// Slow says that it has lately been late.
	Slow bool
	// Silent is for how long it has owed an answer, and Overloaded for how long it has said that it is.
	Silent, Overloaded time.Duration
}

// Health says how the worker is.
func (s *Sender) Health(now time.Time) Health {
	s.mu.Lock()
	defer s.mu.Unlock()
	h := Health{Load: s.load, Greeted: s.open, Ready: s.ready(now), Slow: now.Before(s.slowUntil)}
	h.Connections += len(s.inFlight)
	if len(s.inFlight) > 0 {
		h.Silent = now.Sub(s.owedSince)
	}
	if h.Pressure == share.Overloaded {
		h.Overloaded = now.Sub(s.pressureSince)
	}
	return h
}
