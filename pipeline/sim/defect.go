package sim

import (
	"slices"
	"time"
)

// flaw is a way for a change to be bad.
type flaw string

const (
	harmless    flaw = ""
	refused     flaw = "is refused by the taster"
	unreachable flaw = "names an origin that is not there"
	killsWorker flaw = "has its workers killed"
	killsNode   flaw = "takes its node down"
	failsAll    flaw = "fails every request"
	failsHalf   flaw = "fails half its requests"
	losesRoutes flaw = "answers 404"
	crawls      flaw = "is slow"
	harmsOthers flaw = "breaks other tenants"
)

// defect is a flaw that shows once a node has served the revision for onset.
type defect struct {
	flaw  flaw
	onset time.Duration
	// withinBake says that the canary has time and traffic enough to see it.
	withinBake bool
}

// showing returns the flaw that the held revision shows at a time.
func (h *holding) showing(at time.Duration) flaw {
	if at < h.since+h.serving.onset {
		return harmless
	}
	return h.serving.flaw
}

// suffer plays out the flaws that need no traffic.
func (n *node) suffer() {
	for i := range n.holdings {
		h := &n.holdings[i]
		r, e := h.watched, &h.evidence
		if r != nil && r.flaw == refused && (r == h.serving || n.handledAs == canary) {
			e.Refusal = "the taster died"
		}
		if r == nil || r != h.serving {
			continue
		}
		e.Unsure = r.flaw == unreachable && h.showing(n.now) == harmless
		switch h.showing(n.now) {
		case unreachable:
			e.Unreachable, e.WasReachable = "no origin can be reached", true
		case killsWorker:
			e.Deaths, e.Death, h.since = e.Deaths+1, "worker 0 (killed)", n.now
		case killsNode:
			if slices.Contains(n.crashedBy, r) {
				e.Refusal = "the shield has vetoed it"
				continue
			}
			n.crashedBy = append(n.crashedBy, r)
			n.crash(n.between(time.Second, 15*time.Second))
			return
		}
	}
}
