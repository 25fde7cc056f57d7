// Package gate judges a new revision by its traffic. It compares the new with
// the old and never with a fixed threshold, so that an origin's outage is not
// blamed on a change, and a fix for a broken tenant can ship. It is pure.
//
// Judging takes two steps. Other nodes and other seconds can only raise a
// suspicion: errors come in bursts, one node's network may be bad, and a client
// chooses where it sends what. To confirm it, the same nodes serve both
// revisions in turn, so that all of those fall on both alike.
package gate

import "fmt"

// Enough is how many requests it takes to say anything good of a revision.
const Enough = 20

// The chances, in one-sided Fisher tests, below which a difference counts.
const (
	toSuspect = 0.01
	// toConfirm holds while the old revision does nothing wrong. Errors on both
	// sides are where chance has room, and every report is another throw.
	toConfirm      = 0.0005
	toConfirmNoisy = 0.00002
	// toPresume takes the place of a confirmation that has no traffic to go by.
	toPresume = 0.001
)

// Without a comparison, it takes plainErrors, and plainShare of all requests, against
// an old revision that failed no more than spotless of its own.
const (
	plainErrors = 8
	plainShare  = 1.0 / 3
	spotless    = 0.02
)

// A comparison acquits after at least acquitAfter requests to each revision, and at most giveUpAfter.
const (
	acquitAfter = 30
	giveUpAfter = 2000
)

// Gate is one way in which a revision's answers can be worse.
type Gate int

// The gates.
const (
	Errors   Gate = iota // 5xx and broken replies
	Collapse             // any answer but a success: a route that is gone, a rule that blocks everyone
	Latency              // waits far longer than the old revision's usual
)

// Gates lists them all.
func Gates() []Gate { return []Gate{Errors, Collapse, Latency} }

// share is the bad ones among some requests.
type share struct{ bad, of uint64 }

func (s share) rate() float64 { return float64(s.bad) / float64(max(s.of, 1)) }

func (s share) String() string {
	return fmt.Sprintf("%d of %d requests (%.0f%%)", s.bad, s.of, 100*s.rate())
}

// limits returns how many bad requests it takes at least, and by how much their share must rise.
func (g Gate) limits() (least uint64, rise float64) {
	switch g {
	case Errors:
		return 3, 0.05
	case Collapse:
		return 10, 0.20
	default:
		return 5, 0.25
	}
}

func (g Gate) count(c, baseline Counts) share {
	switch g {
	case Errors:
		return share{c.Errors, c.Requests}
	case Collapse:
		return share{c.Errors + c.Misses, c.Requests}
	default:
		return slow(c, baseline)
	}
}

// slowFrom is the first bucket that is at least four times the baseline's 90th percentile, and over 100 ms.
func slowFrom(baseline Counts) int {
	var all, within uint64
	for _, n := range baseline.Waits {
		all += n
	}
	usual := 0
	for ; (within+baseline.Waits[usual])*10 < all*9; usual++ {
		within += baseline.Waits[usual]
	}
	return usual + 3
}

func slow(c, baseline Counts) (s share) {
	from := slowFrom(baseline)
	for i, n := range c.Waits {
		if s.of += n; i >= from {
			s.bad += n
		}
	}
	return s
}

// Bad counts the new revision's requests that the gate holds against it.
func (g Gate) Bad(t Traffic) uint64 { return g.count(t.New, t.Baseline()).bad }

// worse reports whether the new revision's share is up by a part of the gate's
// rise. However healthy its past, an old revision that is as bad now acquits it.
func (g Gate) worse(t Traffic, part float64) bool {
	_, rise := g.limits()
	baseline := t.Baseline()
	return g.count(t.New, baseline).rate() >= max(g.count(baseline, baseline).rate(), g.count(t.Old, baseline).rate())+part*rise
}

func (g Gate) fails(t Traffic, chance float64) bool {
	least, _ := g.limits()
	baseline := t.Baseline()
	return g.Bad(t) >= least && g.worse(t, 1) && fisher(g.count(t.New, baseline), g.count(baseline, baseline)) <= chance
}

// Suspects reports whether the two revisions should be served in turn. With no
// baseline to speak of, that is the only way to find out.
func (g Gate) Suspects(t Traffic) bool {
	if t.Baseline().Requests < Enough {
		return g.fails(t, 1)
	}
	return g.fails(t, toSuspect)
}

// Presumes reports whether errors have risen beyond chance, whatever the cause.
func (g Gate) Presumes(t Traffic) bool { return g == Errors && g.fails(t, toPresume) }

// Condemns reports whether the evidence is plain enough to stand when the traffic
// stops before a comparison is over. What little was paired must agree with it.
// Errors that were examined at an earlier stop do not count again: sparse traffic stops all the time.
func (g Gate) Condemns(t, paired Traffic, examined uint64) bool {
	failed, old := g.count(t.New, t.Old), t.Old.Plus(t.Earlier)
	return g.Presumes(t) && failed.bad >= examined+plainErrors && failed.rate() >= plainShare && g.count(old, old).rate() <= spotless &&
		paired.Old.Errors == 0 && (paired.New.Errors > 0 || paired.New.Requests < plainErrors)
}

// Verdict is the outcome of a comparison.
type Verdict int

// The verdicts.
const (
	TooLittleTraffic Verdict = iota
	Pass
	Fail
)

// Compare judges traffic that the same nodes gave to both revisions in turn. Each
// earlier acquittal makes it stricter, so that the chances of a mistake have a
// small sum however often a flaky origin brings a revision under suspicion.
func (g Gate) Compare(paired Traffic, acquittals int) Verdict {
	chance := toConfirm
	if g.count(paired.Old, paired.Old).bad > 0 {
		chance = toConfirmNoisy
	}
	chance /= float64((acquittals + 1) * (acquittals + 1))
	each := min(g.count(paired.New, paired.Old).of, g.count(paired.Old, paired.Old).of)
	switch {
	case g.fails(paired, chance):
		return Fail
	case each >= giveUpAfter, each >= acquitAfter && !g.worse(paired, 0.5):
		return Pass
	default:
		return TooLittleTraffic
	}
}

// Explain says, with the numbers, how the new revision is worse.
func (g Gate) Explain(t Traffic) string {
	baseline := t.Baseline()
	what := "failed"
	switch g {
	case Collapse:
		what = "had no successful answer for"
	case Latency:
		what = fmt.Sprintf("took over %d ms for", 25<<(slowFrom(baseline)-1))
	}
	return fmt.Sprintf("the new revision %s %v, against %v for the old one", what, g.count(t.New, baseline), g.count(baseline, baseline))
}
