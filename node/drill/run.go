package drill

import (
	"fmt"
	"sync"
	"time"

	"lintel/node/client"
	"lintel/node/fleet"
)

// Run is what a drill's script works with. Its methods are safe for concurrent use.
type Run struct {
	Fleet *fleet.Fleet
	// API is what Run's own calls go to: the first node's, until the script chooses another.
	API *client.Client
	// Victim is the tenant for the script to break, and Bystanders are those that should not notice.
	// The first three of those are always the drill's own, which a script may change as it likes.
	Victim     *Tenant
	Bystanders []*Tenant

	narrate func(Moment)
	traffic traffic

	mu      sync.Mutex
	origins []*Origin
	outcome Outcome
	struck  bool
}

// Say adds a sentence to the narration.
func (r *Run) Say(format string, args ...any) { r.MarkAt(Said, time.Now(), format, args...) }

// Broke marks the moment at which the harm begins, and returns it. The first of each mark counts for the figures.
func (r *Run) Broke(format string, args ...any) time.Time {
	return r.MarkAt(Broke, time.Now(), format, args...)
}

// Detected marks the moment at which Lintel showed that it had noticed, and returns it.
func (r *Run) Detected(format string, args ...any) time.Time {
	return r.MarkAt(Detected, time.Now(), format, args...)
}

// Recovered marks the moment from which all was well again, and returns it.
func (r *Run) Recovered(format string, args ...any) time.Time {
	return r.MarkAt(Recovered, time.Now(), format, args...)
}

// MarkAt is any of those, for a moment that was learned of afterwards.
func (r *Run) MarkAt(kind Kind, at time.Time, format string, args ...any) time.Time {
	r.mu.Lock()
	defer r.mu.Unlock()
	moment := Moment{At: r.outcome.offset(at), Kind: kind, Text: fmt.Sprintf(format, args...)}
	r.outcome.Timeline = append(r.outcome.Timeline, moment)
	r.narrate(moment)
	return at
}

// Figure reports a measurement on which no check depends.
func (r *Run) Figure(name, format string, args ...any) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.outcome.Figures = append(r.outcome.Figures, Figure{Name: name, Value: fmt.Sprintf(format, args...)})
}

// Check records whether a claim held, and what was measured. One that did not fails the drill, which goes on.
func (r *Run) Check(claim string, ok bool, measured string, args ...any) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.outcome.Checks = append(r.outcome.Checks, Check{Claim: claim, Passed: ok, Measured: fmt.Sprintf(measured, args...)})
}

// CheckFault is the Check that the fault really happened. A drill that makes none fails.
func (r *Run) CheckFault(claim string, ok bool, measured string, args ...any) {
	r.Check(claim, ok, measured, args...)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.struck = true
}

// CheckWithin is the Check that something took no longer than a limit, which it adds to the claim.
func (r *Run) CheckWithin(claim string, took, limit time.Duration) {
	r.Check(fmt.Sprintf("%s within %v", claim, Span(limit)), took <= limit, "%v", Span(took))
}

// CheckUnharmed is the Check that there were visits, and that none failed.
func (r *Run) CheckUnharmed(claim string, visits Visits) {
	r.Check(claim, len(visits) > 0 && len(visits.Failed()) == 0, "%v", visits)
}
