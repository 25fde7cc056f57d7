// Package gate judges a new revision by its traffic. It compares the new with
// the old and never with a fixed threshold, so that an origin's outage is not
// blamed on a change, and a fix for a broken tenant can ship. It is pure.
package gate

import (
	"cmp"
	"fmt"
)

// A revision fails only when it crosses all three lines.
const (
	minErrors    = 3
	minRise      = 0.05  // in the share of requests that fail
	significance = 0.001 // of a one-sided Fisher test
)

// enough is how many requests it takes to say that a revision is well.
const enough = 20

// Counts is the traffic that one revision served.
type Counts struct {
	Requests uint64 `json:"requests"`
	Errors   uint64 `json:"errors"`
}

// Plus returns the sum.
func (c Counts) Plus(more Counts) Counts {
	return Counts{c.Requests + more.Requests, c.Errors + more.Errors}
}

// Since returns what was added after start. A node that restarts counts from
// zero again, so the result is clamped.
func (c Counts) Since(start Counts) Counts {
	requests := c.Requests - min(c.Requests, start.Requests)
	return Counts{requests, min(requests, c.Errors-min(c.Errors, start.Errors))}
}

func (c Counts) rate() float64 {
	return float64(c.Errors) / float64(max(c.Requests, 1))
}

func (c Counts) String() string {
	return fmt.Sprintf("%d of %d requests (%.0f%%)", c.Errors, c.Requests, 100*c.rate())
}

// Traffic is what one tenant's two revisions served.
type Traffic struct {
	New Counts `json:"new,omitzero"`
	// Old is the old revision over the same seconds as New.
	Old Counts `json:"old,omitzero"`
	// Earlier is the old revision before those seconds.
	Earlier Counts `json:"earlier,omitzero"`
}

// Plus returns the sum.
func (t Traffic) Plus(more Traffic) Traffic {
	return Traffic{t.New.Plus(more.New), t.Old.Plus(more.Old), t.Earlier.Plus(more.Earlier)}
}

// Window is a stretch of a tenant's traffic. The zero value covers all of it.
type Window struct {
	start Traffic
	past  Counts
}

// Of returns the part of the running totals that falls in the window.
func (w Window) Of(totals Traffic) Traffic {
	return Traffic{totals.New.Since(w.start.New), totals.Old.Since(w.start.Old), cmp.Or(w.past, totals.Earlier)}
}

// Next returns the window that opens now. Its past is this one's baseline and
// no more, so that a healthy morning does not hide a present outage.
func (w Window) Next(totals Traffic) Window {
	return Window{start: totals, past: w.Of(totals).Baseline()}
}

// Baseline is what the new revision is held against: the same seconds where
// they say enough, and the recent past too where they do not.
func (t Traffic) Baseline() Counts {
	if t.Old.Requests >= enough {
		return t.Old
	}
	return t.Old.Plus(t.Earlier)
}

// worse reports whether the new revision errs markedly more. However healthy
// its past, an old revision that errs as much right now acquits the new one.
func (t Traffic) worse() bool {
	return t.New.rate() >= max(t.Baseline().rate(), t.Old.rate())+minRise
}

// Verdict is a gate's answer.
type Verdict int

// The verdicts.
const (
	TooLittleTraffic Verdict = iota
	Pass
	Fail
)

// Judge compares the errors of the two revisions.
func Judge(t Traffic) Verdict {
	switch {
	case t.New.Errors >= minErrors && t.worse() && fisher(t.New, t.Baseline()) <= significance:
		return Fail
	case t.New.Requests < enough || t.worse():
		return TooLittleTraffic
	default:
		return Pass
	}
}

// Acquits reports whether the traffic that followed a Fail shows it to have
// been a passing burst, or the start of an outage that hit both revisions.
func Acquits(after Traffic) bool {
	return after.New.Requests >= enough/2 && !after.worse()
}
