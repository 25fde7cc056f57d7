package telemetry

import (
	"slices"
	"strconv"
	"sync/atomic"
)

const (
	// MaxMatches bounds the matches that are kept of one request.
	MaxMatches = 32
	// maxMatchText bounds each text of a match in the access log, and maxScreeningSize all that they add to a line.
	maxMatchText     = 128
	maxScreeningSize = (MaxMatches + 1) * 4 * maxMatchText
)

// Ruling is what the WAF decided of a request or, in detection mode, would have.
type Ruling string

// The rulings.
const (
	Passed      Ruling = "passed"
	Allowed     Ruling = "allowed"
	Blocked     Ruling = "blocked"
	Redirected  Ruling = "redirected"
	RateLimited Ruling = "rate_limited"
	Uninspected Ruling = "uninspected" // some part of the WAF could not run
)

// Rulings lists them all, and WAFModes what else requests that came to a WAF are counted by.
var (
	Rulings  = [...]Ruling{Passed, Allowed, Blocked, Redirected, RateLimited, Uninspected}
	WAFModes = [...]string{"prevention", "detection"}
)

// Screening is what the WAF found in a request. It has none of the request's values.
type Screening struct {
	// Mode is prevention or detection.
	Mode   string `json:"mode"`
	Ruling Ruling `json:"result"`
	// Rule is the custom rule that decided, or "managed".
	Rule string `json:"rule,omitempty"`
	// Score is the sum of the managed rules' anomaly scores.
	Score   int     `json:"score,omitempty"`
	Matches []Match `json:"matches,omitempty"`
	// Omitted counts the matches that there was no room for.
	Omitted int `json:"omitted,omitempty"`
}

// Match is a custom rule, by its name, or a managed one, by its id.
type Match struct {
	// Rule is that name or id.
	Rule string `json:"rule"`
	// Message is a managed rule's.
	Message string `json:"message,omitempty"`
	// Where is the part of the request that matched.
	Where string `json:"where,omitempty"`
}

// Add notes a match.
func (s *Screening) Add(m Match) {
	if len(s.Matches) < MaxMatches {
		s.Matches = append(s.Matches, Match{m.Rule, m.Message, clip(m.Where)})
	} else {
		s.Omitted++
	}
}

func appendScreening(b []byte, s *Screening) []byte {
	optional := func(key, value string) {
		if value != "" {
			b = append(appendEscaped(append(append(b, key...), '"'), value, maxMatchText), '"')
		}
	}
	optional(`,"waf":{"mode":`, s.Mode)
	optional(`,"result":`, string(s.Ruling))
	optional(`,"rule":`, s.Rule)
	if s.Score > 0 {
		b = strconv.AppendInt(append(b, `,"score":`...), int64(s.Score), 10)
	}
	if s.Omitted > 0 {
		b = strconv.AppendInt(append(b, `,"omitted":`...), int64(s.Omitted), 10)
	}
	b = append(b, `,"matches":[`...)
	for i, m := range s.Matches {
		if i > 0 {
			b = append(b, ',')
		}
		b = appendText(append(b, `{"rule":`...), m.Rule)
		optional(`,"message":`, m.Message)
		optional(`,"where":`, m.Where)
		b = append(b, '}')
	}
	return append(b, "]}"...)
}

// WAFCounts sums up the requests that came to a WAF.
type WAFCounts struct {
	Requests            [len(WAFModes)][len(Rulings)]uint64
	Matches, Unreported uint64
}

func (c *WAFCounts) add(other *WAFCounts) {
	for mode := range WAFModes {
		for ruling := range Rulings {
			c.Requests[mode][ruling] += other.Requests[mode][ruling]
		}
	}
	c.Matches += other.Matches
	c.Unreported += other.Unreported
}

type wafCounters struct {
	requests            [len(WAFModes)][len(Rulings)]atomic.Uint64
	matches, unreported atomic.Uint64
}

func (c *wafCounters) drain() (drained WAFCounts) {
	for mode := range WAFModes {
		for ruling := range Rulings {
			drained.Requests[mode][ruling] = c.requests[mode][ruling].Swap(0)
		}
	}
	drained.Matches, drained.Unreported = c.matches.Swap(0), c.unreported.Swap(0)
	return drained
}

// CountScreened counts a request that came to a WAF, and whether its line in the node's log was dropped. A nil Recorder does nothing.
func (r *Recorder) CountScreened(s *Screening, unreported bool) {
	if r == nil {
		return
	}
	c := &r.counters.waf
	c.requests[slices.Index(WAFModes[:], s.Mode)][slices.Index(Rulings[:], s.Ruling)].Add(1)
	c.matches.Add(uint64(len(s.Matches) + s.Omitted))
	if unreported {
		c.unreported.Add(1)
	}
}

func (r *Recorder) keepScreened(e *ending) {
	kept := describeFailure(e, r.worker)
	if e.blame == "" {
		kept.Kind, kept.Blame, kept.Detail = "none", Blames[0], "it did not fail, but the WAF took note of it"
	}
	r.screened.add(kept)
}
