// Package traffic keeps the last minutes of some tenants' requests on one node, from the tallies that
// workers hand in anyway, and adds up what the nodes have kept.
//
// A History is safe for concurrent use. Its memory is fixed, however many tenants there are: it keeps
// those that have been asked about, and the busiest of the rest. It ends with the process.
package traffic

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"

	"lintel/cache/tenant"
	"lintel/proxy"
)

const (
	// Step is the time that one count covers.
	Step = 2 * time.Second
	// Steps is how many are kept.
	Steps = 300
	// maxKept bounds the tenants, at 15 KB each.
	maxKept = 256
	// A tenant's rate follows its requests over about smoothing steps.
	smoothing = 15
)

// StepOf numbers the step that t falls in, alike on every node.
func StepOf(t time.Time) int64 { return t.UnixMilli() / Step.Milliseconds() }

// StartOf is when a step begins.
func StartOf(step int64) time.Time { return time.UnixMilli(step * Step.Milliseconds()).UTC() }

// History is what one node has kept.
type History struct {
	mu       sync.Mutex
	kept     map[string]*record
	observed time.Time // the last tallies reach up to here
	step     int64     // of observed
	// whole is the step since which no tally has been dropped.
	whole int64
	// weakest lists those that a newcomer may replace, the first last. It is nil until it is needed in a step.
	weakest []*record
}

type record struct {
	name   string
	counts [Steps]Counts // by step, in a ring
	since  int64         // the first step that it has all of
	rate   float64       // requests a step
	asked  int64         // the step in which it was last asked about
}

// NewHistory returns one that begins at now.
func NewHistory(now time.Time) *History {
	return &History{kept: map[string]*record{}, observed: now, step: StepOf(now), whole: StepOf(now) + 1}
}

// Record adds the tallies since the last call. If a step has begun meanwhile they are divided by time, or
// steady traffic would look ragged.
func (h *History) Record(tallies []proxy.Tally, now time.Time) {
	h.mu.Lock()
	defer h.mu.Unlock()
	earlier := 0.0
	if step := StepOf(now); step != h.step {
		if step > h.step {
			earlier = min(StartOf(step).Sub(h.observed).Seconds()/now.Sub(h.observed).Seconds(), 1)
		}
		h.turnTo(step)
	}
	h.observed = now
	for _, tally := range tallies {
		r := h.kept[tally.Tenant]
		if r == nil && !tenant.IsShared(tally.Tenant) {
			r = h.admit(tally.Tenant, float64(tally.Requests))
		}
		if r != nil {
			r.add(tally, h.step, earlier)
		}
	}
}

func (r *record) add(tally proxy.Tally, step int64, earlier float64) {
	before, current := &r.counts[(step-1)%Steps], &r.counts[step%Steps]
	divide := func(n uint64, before, current *uint32) (part uint64) {
		part = uint64(float64(n) * earlier)
		*before, *current = *before+uint32(part), *current+uint32(n-part)
		return part
	}
	divide(tally.Requests, &before.Requests, &current.Requests)
	divide(tally.Errors, &before.Errors, &current.Errors)
	var waits, earlierWaits uint64
	for i, n := range tally.Waits {
		waits, earlierWaits = waits+n, earlierWaits+divide(n, &before.Waits[i], &current.Waits[i])
	}
	waited := tally.Waited / time.Duration(max(waits, 1)) * time.Duration(earlierWaits) // both steps keep the tally's mean
	before.Waited, current.Waited = before.Waited+waited, current.Waited+tally.Waited-waited
	r.rate += float64(tally.Requests) / smoothing
}

// turnTo empties the steps that come round again. A clock that was set back empties them all.
func (h *History) turnTo(step int64) {
	if step < h.step {
		clear(h.kept)
		h.whole = step + 1
	}
	for _, r := range h.kept {
		for s := max(h.step+1, step-Steps+1); s <= step; s++ {
			r.counts[s%Steps] = Counts{}
			r.rate -= r.rate / smoothing
		}
	}
	h.step, h.weakest = step, nil
}

// admit makes room by dropping a tenant that nobody has asked about of late, if the newcomer had more
// requests in one tally than that has in a step. So equals do not keep replacing each other.
func (h *History) admit(name string, requests float64) *record {
	rate := requests * Step.Seconds() // a tally covers a second at most
	if len(h.kept) < maxKept {
		h.kept[name] = &record{name: name, since: h.whole, rate: rate}
		return h.kept[name]
	}
	if h.weakest == nil {
		h.weakest = slices.SortedFunc(maps.Values(h.kept), func(a, b *record) int { return h.compareClaims(b, a) })
	}
	h.whole = h.step + 1
	last := len(h.weakest) - 1
	if last < 0 || h.isWatched(h.weakest[last]) || h.weakest[last].rate >= requests {
		return nil
	}
	r := h.weakest[last]
	h.weakest = h.weakest[:last]
	return h.replace(r, name, rate)
}

func (h *History) replace(r *record, name string, rate float64) *record {
	delete(h.kept, r.name)
	h.whole = h.step + 1
	*r = record{name: name, since: h.whole, rate: rate}
	h.kept[name] = r
	return r
}

func (h *History) isWatched(r *record) bool { return r.asked > h.step-Steps }

// compareClaims puts first the one that is sooner dropped.
func (h *History) compareClaims(a, b *record) int {
	if h.isWatched(a) || h.isWatched(b) {
		return cmp.Compare(a.asked, b.asked)
	}
	return cmp.Compare(a.rate, b.rate)
}

// Of returns what has been kept of a tenant, and keeps it from now on.
func (h *History) Of(name string) Series {
	h.mu.Lock()
	defer h.mu.Unlock()
	r := h.kept[name]
	if r == nil && len(h.kept) < maxKept {
		r = h.admit(name, 0)
	} else if r == nil {
		r = h.replace(slices.MinFunc(slices.Collect(maps.Values(h.kept)), h.compareClaims), name, 0)
	}
	r.asked, h.weakest = h.step, nil

	series := Series{From: max(r.since, h.step-Steps+1), Until: h.step, Counts: map[int64]Counts{}}
	for step := series.From; step < series.Until; step++ {
		if counts := r.counts[step%Steps]; counts != (Counts{}) {
			series.Counts[step] = counts
		}
	}
	return series
}
