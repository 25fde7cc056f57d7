package httpcache

import (
	"strconv"
	"time"

	"lintel/proxy/exchange"
	"lintel/proxy/telemetry"
)

// status is what Cache-Status will say (RFC 9211).
type status struct {
	result       telemetry.CacheResult
	forwarded    string // why; empty for a hit
	originStatus int    // if the client is not given the origin's answer
	stale        time.Duration
	stored       bool
}

// Result is how the request fared.
func (v *Visit) Result() telemetry.CacheResult { return v.status.result }

// AddStatus adds Cache-Status to x's reply, after any that the origin's caches gave. A visit that was
// never served stands for an answer of Lintel's own.
func (v *Visit) AddStatus(x *exchange.Exchange) {
	s, b := &v.status, append(x.Scratch(), "lintel"...)
	switch {
	case s.result == telemetry.Uncached:
		b = append(b, "; detail=own-answer"...)
	case s.forwarded == "":
		b = append(b, "; hit"...)
	default:
		b = append(append(b, "; fwd="...), s.forwarded...)
	}
	if s.originStatus != 0 {
		b = strconv.AppendInt(append(b, "; fwd-status="...), int64(s.originStatus), 10)
	}
	if s.stored && x.Failure == nil {
		b = append(b, "; stored"...)
	}
	if s.result == telemetry.CacheCollapsed {
		b = append(b, "; collapsed"...)
	}
	if s.result == telemetry.CacheStale {
		b = strconv.AppendInt(append(b, "; ttl=-"...), int64(s.stale/time.Second)+1, 10)
	}
	value := x.Keep(b)
	x.Response.Header.Add(x.Text("Cache-Status"), value)
}
