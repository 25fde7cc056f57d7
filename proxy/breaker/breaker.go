// Package breaker stops a tenant's costly work for a while, once it keeps failing.
//
// A feature is optional or protective. Optional work is skipped while its breaker is open, or the
// worker is overloaded. Protective work is never skipped: while its breaker is open, whatever needs
// it is refused.
//
// The package is pure: it reads no clock, and does no I/O. A Board is safe for concurrent use, and bounded.
package breaker

import "time"

const (
	// A breaker opens at this many failures in a row, unless they are further apart than memory.
	threshold = 5
	memory    = time.Minute
	// It then lets one trial through after each pause, which doubles for as long as the trials fail.
	firstPause   = time.Second
	longestPause = 16 * time.Second
)

// Feature is a kind of costly work.
type Feature uint8

// The features.
const (
	Load           Feature = iota // compiling a revision
	Repeat                        // sending a request again that an origin left unanswered
	Compress                      // compressing a reply
	Action                        // a script whose on_error is continue
	RequiredAction                // one whose on_error is reject
	// Features is how many there are.
	Features
)

func (f Feature) String() string {
	return [Features]string{Load: "load", Repeat: "repeat", Compress: "compress", Action: "action", RequiredAction: "required_action"}[f]
}

// Optional reports whether a request can do without the feature. Any that is not named here is protective.
func (f Feature) Optional() bool { return f == Repeat || f == Compress || f == Action }

// Decision is what becomes of one piece of work.
type Decision uint8

// The decisions.
const (
	Run    Decision = iota
	Skip            // go on without it
	Refuse          // fail whatever needs it
)

// breaker is closed as its zero value.
type breaker struct {
	failures int
	failed   time.Time
	cause    error

	opened time.Time
	pause  time.Duration // 0 while it is closed
	trial  time.Time     // when the next is due
	trying bool
}

func (b *breaker) forgotten(now time.Time) bool { return now.Sub(b.failed) > memory }

func (b *breaker) open(now time.Time) bool { return b.pause > 0 && !b.forgotten(now) }

// admits sets the next trial at once, so one that never reports holds nothing up.
func (b *breaker) admits(now time.Time) bool {
	if !b.open(now) {
		return true
	}
	if now.Before(b.trial) {
		return false
	}
	b.trial, b.trying = now.Add(b.pause), true
	return true
}

// fail reports whether this failure opened the breaker.
func (b *breaker) fail(now time.Time, cause error) (opened bool) {
	if b.forgotten(now) {
		*b = breaker{}
	}
	b.failures, b.failed, b.cause = b.failures+1, now, cause
	switch {
	case b.pause == 0 && b.failures >= threshold:
		b.opened, b.pause, opened = now, firstPause, true
	case b.trying:
		b.pause, b.trying = min(2*b.pause, longestPause), false
	default:
		return false
	}
	b.trial = now.Add(b.pause)
	return opened
}
