package share

import "time"

// Level is how hard pressed a worker is.
type Level uint32

const (
	// Calm means that work runs as soon as it is ready.
	Calm Level = iota
	// Strained means that work waits for a core, or a tenant for its turn. Light tenants are served well.
	Strained
	// Overloaded means that all work waits long for a core.
	Overloaded
)

func (l Level) String() string {
	return [...]string{"calm", "strained", "overloaded"}[min(l, Overloaded)]
}

const (
	// tolerableDelay is how long ready work may wait before the allowance falls.
	tolerableDelay = time.Millisecond
	overloadDelay  = 25 * time.Millisecond
	// The allowance falls by a fifth at a late probe, and rises by a hundredth at any other. So it rests
	// where one probe in 23 is late.
	fall, rise = 5, 100
	// smoothing is the number of probes that the means are taken over, roughly.
	smoothing = 8
	// longestCounted keeps one stall, such as a stopped process, from passing for overload.
	longestCounted = 4 * overloadDelay
)

// reading is what one probe found.
type reading struct {
	delay   time.Duration // that ready work waited
	rate    time.Duration // the time charged to all tenants, per second
	company bool          // more than one tenant is active on the node
	queued  bool          // some tenant waits for its turn
}

// governor turns readings into an allowance and a Level.
type governor struct {
	assured, ample time.Duration
	delay, rate    time.Duration // means
	allowance      time.Duration // 0 for any
}

func (g *governor) note(r reading) Level {
	g.delay += (min(r.delay, longestCounted) - g.delay) / smoothing
	g.rate += (r.rate - g.rate) / smoothing
	switch {
	case !r.company:
		g.allowance = 0
	case r.delay > tolerableDelay:
		from := max(g.rate, r.rate)
		if g.allowance > 0 {
			from = min(from, g.allowance)
		}
		g.allowance = max(from-from/fall, g.assured)
	case g.allowance > g.ample:
		g.allowance = 0
	default:
		g.allowance += g.allowance / rise
	}
	switch {
	case g.delay > overloadDelay:
		return Overloaded
	case g.delay > tolerableDelay || r.queued:
		return Strained
	}
	return Calm
}
