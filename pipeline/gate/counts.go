package gate

import "cmp"

// WaitBuckets is how many classes a wait for a reply falls in: up to 25 ms, up
// to 50, 100, 200, 400 and 800, and longer.
const WaitBuckets = 7

// Counts is the traffic that one revision served.
type Counts struct {
	Requests uint64 `json:"requests"`
	// Errors are 5xx and broken replies. Misses are 4xx.
	Errors uint64              `json:"errors,omitempty"`
	Misses uint64              `json:"misses,omitempty"`
	Waits  [WaitBuckets]uint64 `json:"waits,omitzero"`
}

// Plus returns the sum.
func (c Counts) Plus(more Counts) Counts {
	c.Requests, c.Errors, c.Misses = c.Requests+more.Requests, c.Errors+more.Errors, c.Misses+more.Misses
	for i := range c.Waits {
		c.Waits[i] += more.Waits[i]
	}
	return c
}

// Since returns what was added after start. A node that restarts counts from
// zero again, so the result is clamped.
func (c Counts) Since(start Counts) Counts {
	c.Requests -= min(c.Requests, start.Requests)
	c.Errors = min(c.Errors-min(c.Errors, start.Errors), c.Requests)
	c.Misses = min(c.Misses-min(c.Misses, start.Misses), c.Requests-c.Errors)
	for i := range c.Waits {
		c.Waits[i] -= min(c.Waits[i], start.Waits[i])
	}
	return c
}

// Blemished reports whether any request failed, missed, or was slow enough to count against a revision.
func (c Counts) Blemished() bool {
	return c.Errors+c.Misses+slow(c, Counts{}).bad > 0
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

// Baseline is what the new revision is held against: the same seconds where
// they say enough, and the recent past too where they do not.
func (t Traffic) Baseline() Counts {
	if t.Old.Requests >= Enough {
		return t.Old
	}
	return t.Old.Plus(t.Earlier)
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

// Outruns reports whether the totals have fallen behind the window's start, as when a node restarts.
func (w Window) Outruns(totals Traffic) bool {
	return totals.New.Requests < w.start.New.Requests || totals.New.Errors < w.start.New.Errors || totals.Old.Errors < w.start.Old.Errors
}

// From returns the window that opens at these totals, and has no past.
func From(totals Traffic) Window { return Window{start: totals} }
