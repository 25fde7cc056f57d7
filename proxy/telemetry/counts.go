package telemetry

import (
	"errors"
	"sync/atomic"
	"time"

	"lintel/proxy/breaker"
	"lintel/proxy/exchange"
	"lintel/proxy/share"
)

// What requests are counted by. The lists are fixed, so nothing that a client sends adds to them.
var (
	// Protocols begins with that of a request too malformed to have one.
	Protocols = [...]string{"unknown", "HTTP/1.0", "HTTP/1.1", "HTTP/2"}
	// Classes begins with that of a request which got no reply.
	Classes = [...]string{"none", "1xx", "2xx", "3xx", "4xx", "5xx"}
	// Blames begins with that of a request which did not fail.
	Blames = [...]exchange.Blame{"none", exchange.BlameClient, exchange.BlameOrigin, exchange.BlameProxy}
	// DurationBounds are the upper ends of the histogram's buckets.
	DurationBounds = [...]time.Duration{
		500 * time.Microsecond, time.Millisecond, 2500 * time.Microsecond, 5 * time.Millisecond,
		10 * time.Millisecond, 25 * time.Millisecond, 50 * time.Millisecond, 100 * time.Millisecond,
		250 * time.Millisecond, 500 * time.Millisecond, time.Second, 2500 * time.Millisecond,
		5 * time.Second, 10 * time.Second, 30 * time.Second, time.Minute,
	}
)

// Counts sums up requests.
type Counts struct {
	Requests [len(Protocols)][len(Classes)][len(Blames)]uint64
	// Durations has each request in one bucket. The last is for those beyond every bound.
	Durations    [len(DurationBounds) + 1]uint64
	Seconds      float64 // of all the requests together
	SentBytes    uint64  // of replies' bodies
	DroppedLines uint64  // of the access log
	// Shed is the requests, and Closed the connections, that gave way to others.
	Shed, Closed [len(share.Causes)]uint64

	Limited   [Limits]uint64           // requests that were refused
	Uncounted uint64                   // times that a limit had no room to count
	Opened    [breaker.Features]uint64 // breakers

	Cached [CacheResults]uint64 // requests that came to the response cache

	Actions ActionCounts
	WAF     WAFCounts
}

// Add adds other to c.
func (c *Counts) Add(other *Counts) {
	for protocol := range Protocols {
		for class := range Classes {
			for blame := range Blames {
				c.Requests[protocol][class][blame] += other.Requests[protocol][class][blame]
			}
		}
	}
	for i, n := range other.Durations {
		c.Durations[i] += n
	}
	for cause := range share.Causes {
		c.Shed[cause] += other.Shed[cause]
		c.Closed[cause] += other.Closed[cause]
	}
	c.Seconds += other.Seconds
	c.SentBytes += other.SentBytes
	c.DroppedLines += other.DroppedLines
	for i, n := range other.Limited {
		c.Limited[i] += n
	}
	c.Uncounted += other.Uncounted
	c.WAF.add(&other.WAF)
	c.Actions.add(&other.Actions)
	for i, n := range other.Cached {
		c.Cached[i] += n
	}
	for i, n := range other.Opened {
		c.Opened[i] += n
	}
}

// counters is Counts as requests add to it.
type counters struct {
	requests     [len(Protocols)][len(Classes)][len(Blames)]atomic.Uint64
	durations    [len(DurationBounds) + 1]atomic.Uint64
	microseconds atomic.Uint64
	sentBytes    atomic.Uint64
	droppedLines atomic.Uint64
	shed, closed [len(share.Causes)]atomic.Uint64
	limited      [Limits]atomic.Uint64
	uncounted    atomic.Uint64
	cached       [CacheResults]atomic.Uint64
	opened       [breaker.Features]atomic.Uint64
	actions      actionCounters
	waf          wafCounters
}

func (c *counters) count(e *ending) {
	class := min(e.status/100, len(Classes)-1)
	c.requests[protocolIndex(e.x.Request.Version)][class][blameIndex(e.blame)].Add(1)
	bucket := 0
	for bucket < len(DurationBounds) && e.took > DurationBounds[bucket] {
		bucket++
	}
	c.durations[bucket].Add(1)
	c.microseconds.Add(uint64(e.took.Microseconds()))
	c.sentBytes.Add(uint64(e.x.Sent))
	if e.o.Cache != Uncached {
		c.cached[e.o.Cache].Add(1)
	}
	if f := e.x.Failure; f != nil {
		if cause, ok := errors.AsType[share.Cause](f.Cause); ok {
			c.shed[cause].Add(1)
		}
	}
}

// CountClosed notes a connection that was closed to make room. A nil Recorder does nothing.
func (r *Recorder) CountClosed(cause share.Cause) {
	if r != nil {
		r.counters.closed[cause].Add(1)
	}
}

func protocolIndex(version string) int {
	switch version {
	case "1.0":
		return 1
	case "1.1":
		return 2
	case "2", "2.0":
		return 3
	}
	return 0
}

func blameIndex(blame exchange.Blame) int {
	switch blame {
	case exchange.BlameClient:
		return 1
	case exchange.BlameOrigin:
		return 2
	case exchange.BlameProxy:
		return 3
	}
	return 0
}

// DrainCounts returns the counts since the last call. Whoever adds them up has totals that outlive the worker.
func (r *Recorder) DrainCounts() (drained Counts) {
	c := &r.counters
	for protocol := range Protocols {
		for class := range Classes {
			for blame := range Blames {
				drained.Requests[protocol][class][blame] = c.requests[protocol][class][blame].Swap(0)
			}
		}
	}
	for i := range c.durations {
		drained.Durations[i] = c.durations[i].Swap(0)
	}
	for cause := range share.Causes {
		drained.Shed[cause], drained.Closed[cause] = c.shed[cause].Swap(0), c.closed[cause].Swap(0)
	}
	drained.Seconds = float64(c.microseconds.Swap(0)) / 1e6
	drained.SentBytes, drained.DroppedLines = c.sentBytes.Swap(0), c.droppedLines.Swap(0)
	for i := range c.limited {
		drained.Limited[i] = c.limited[i].Swap(0)
	}
	for i := range c.cached {
		drained.Cached[i] = c.cached[i].Swap(0)
	}
	drained.Uncounted = c.uncounted.Swap(0)
	drained.WAF = c.waf.drain()
	drained.Actions = c.actions.drain()
	for i := range c.opened {
		drained.Opened[i] = c.opened[i].Swap(0)
	}
	return drained
}
