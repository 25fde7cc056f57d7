package telemetry

import (
	"sync/atomic"
	"time"
)

// ActionResult is how a call of an edge action ended.
type ActionResult uint8

// The results.
const (
	ActionOK ActionResult = iota
	ActionThrew
	ActionInvalid // what it returned
	ActionTimedOut
	ActionOutOfMemory
	ActionLost
	ActionUnavailable
	ActionBusy
	ActionBreakerOpen
	ActionOverloaded
	// ActionResults is how many there are.
	ActionResults
)

// String is the result's word in the log and the metrics.
func (r ActionResult) String() string {
	return [ActionResults]string{"ok", "exception", "invalid", "timeout", "memory", "lost", "unavailable", "busy", "breaker_open", "overloaded"}[r]
}

// ActionCounts sums up the calls of edge actions.
type ActionCounts struct {
	Calls        [ActionResults]uint64
	CPU          time.Duration
	DroppedLines uint64
}

func (c *ActionCounts) add(other *ActionCounts) {
	for i, n := range other.Calls {
		c.Calls[i] += n
	}
	c.CPU += other.CPU
	c.DroppedLines += other.DroppedLines
}

type actionCounters struct {
	calls        [ActionResults]atomic.Uint64
	cpu          atomic.Int64
	droppedLines atomic.Uint64
}

func (c *actionCounters) drain() (drained ActionCounts) {
	for i := range c.calls {
		drained.Calls[i] = c.calls[i].Swap(0)
	}
	drained.CPU, drained.DroppedLines = time.Duration(c.cpu.Swap(0)), c.droppedLines.Swap(0)
	return drained
}

// CountAction counts a call, and the lines of its log that were dropped. A nil Recorder does nothing.
func (r *Recorder) CountAction(result ActionResult, cpu time.Duration, droppedLines int) {
	if r != nil {
		c := &r.counters.actions
		c.calls[result].Add(1)
		c.cpu.Add(int64(cpu))
		c.droppedLines.Add(uint64(droppedLines))
	}
}

// keepExcused remembers why a request went on without something. It shares the ring of the origins' 5xx
// replies, so that a tenant's script cannot push out the proxy's own failures.
func (fs *failures) keepExcused(e *ending, worker int) {
	failed, f := describeFailure(e, worker), e.o.Excused
	failed.Kind, failed.Blame, failed.Detail, failed.Cause = f.Kind, f.Blame, f.Detail, clip(f.Cause.Error())
	fs[0].add(failed)
}
