package pipeline

import (
	"slices"
	"time"
)

// maxVouched is the most of a canary's bake that one report can vouch for. After
// a longer gap it may be stale, or the node may not have been serving.
const maxVouched = 250 * time.Millisecond

// canaryBake times the canary's bake, node by node. The zero value has not begun.
type canaryBake map[string]*stint

// stint is one canary's part in it.
type stint struct {
	held  time.Duration
	heard time.Time
	last  Report
}

// note counts the time that the canaries' new reports vouch for, if they were serving the change.
func (b canaryBake) note(canaries []Node, serving bool) {
	for _, n := range canaries {
		s := b[n.ID]
		if s == nil || !n.Heard.After(s.heard) {
			continue
		}
		switch {
		case restarted(s.last, n.Report): // what it saw went with it, and may be why it fell
			s.held = 0
		case serving:
			s.held += min(n.Heard.Sub(s.heard), maxVouched)
		}
		s.heard, s.last = n.Heard, n.Report
	}
}

// over reports whether every canary has held the change for long enough. A newcomer starts now.
func (b canaryBake) over(canaries []Node, bake time.Duration, now time.Time) bool {
	for _, n := range canaries {
		if b[n.ID] == nil {
			b[n.ID] = &stint{heard: now, last: n.Report}
		}
	}
	return !slices.ContainsFunc(canaries, func(n Node) bool { return b[n.ID].held < bake })
}

// restarted reports whether a node's counters have fallen further than they do when two reports cross.
func restarted(before, after Report) bool {
	return 2*after.Batches < before.Batches || 2*after.Bystanders.Requests < before.Bystanders.Requests || after.Handled == 0
}
