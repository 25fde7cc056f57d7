package drill

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"
)

// pulseStep is the time over which one Pulse counts.
const pulseStep = 250 * time.Millisecond

// Outcome is all that a rehearsal showed.
type Outcome struct {
	Drill
	Passed bool `json:"passed"`
	// Error says why it did not reach its end.
	Error   string    `json:"error,omitempty"`
	Started time.Time `json:"started"`
	Took    Span      `json:"took_ms"`
	// These count from the moment that it broke. They are absent if there was no such thing.
	TimeToDetect  *Span `json:"time_to_detect_ms,omitempty"`
	TimeToRecover *Span `json:"time_to_recover_ms,omitempty"`

	Tenants  []Tally  `json:"tenants,omitempty"`
	Figures  []Figure `json:"figures,omitempty"`
	Checks   []Check  `json:"checks,omitempty"`
	Timeline []Moment `json:"timeline,omitempty"`
	Traffic  []Pulse  `json:"traffic,omitempty"`
	// Logs is the directory in which the nodes' logs were kept, after a failure.
	Logs string `json:"logs,omitempty"`
}

// Span is a length of time that prints for people, and is milliseconds in JSON.
type Span time.Duration

func (s Span) String() string {
	d := time.Duration(s).Round(time.Millisecond)
	if d < time.Second {
		return fmt.Sprint(d.Milliseconds(), " ms")
	}
	return strconv.FormatFloat(float64(d.Round(10*time.Millisecond).Milliseconds())/1000, 'f', -1, 64) + " s"
}

// MarshalJSON gives whole milliseconds.
func (s Span) MarshalJSON() ([]byte, error) {
	return strconv.AppendInt(nil, time.Duration(s).Milliseconds(), 10), nil
}

// Kind says what a Moment is.
type Kind string

// A moment is narration, or one of the marks between which time is measured.
const (
	Said      Kind = "said"
	Broke     Kind = "broke"
	Detected  Kind = "detected"
	Recovered Kind = "recovered"
)

// Moment is a line of the timeline.
type Moment struct {
	At   Span   `json:"at_ms"`
	Kind Kind   `json:"kind"`
	Text string `json:"text"`
}

// Check is a claim, and what was measured to judge it.
type Check struct {
	Claim    string `json:"claim"`
	Passed   bool   `json:"passed"`
	Measured string `json:"measured"`
}

// Figure is a measurement of one drill's own.
type Figure struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// Tally counts one tenant's requests.
type Tally struct {
	Name     string `json:"name"`
	Victim   bool   `json:"victim"`
	Requests int    `json:"requests"`
	Failed   int    `json:"failed"`
	// FailedByNode leaves out the nodes on which none did.
	FailedByNode map[string]int `json:"failed_by_node,omitempty"`
}

// Pulse counts the requests that began in one quarter of a second.
type Pulse struct {
	At       Span `json:"at_ms"`
	Requests int  `json:"requests"`
	// These count the failures among them.
	Victim int `json:"victim_failed"`
	Others int `json:"others_failed"`
}

func (o *Outcome) offset(t time.Time) Span { return Span(t.Sub(o.Started)) }

// first returns when the first mark of a kind was made.
func (o *Outcome) first(kind Kind) (Span, bool) {
	if i := slices.IndexFunc(o.Timeline, func(m Moment) bool { return m.Kind == kind }); i >= 0 {
		return o.Timeline[i].At, true
	}
	return 0, false
}

func (o *Outcome) timeTo(kind Kind) *Span {
	from, broke := o.first(Broke)
	if to, found := o.first(kind); broke && found {
		return new(to - from)
	}
	return nil
}

// conclude turns what the script has left, and its error, into figures and a verdict.
func (r *Run) conclude(err error) Outcome {
	o, visits := &r.outcome, r.Visits()
	slices.SortStableFunc(o.Timeline, func(a, b Moment) int { return cmp.Compare(a.At, b.At) })
	if err != nil {
		o.Error = err.Error()
	} else {
		r.checkItHappened(visits)
	}
	o.Took, o.TimeToDetect, o.TimeToRecover = o.offset(time.Now()), o.timeTo(Detected), o.timeTo(Recovered)
	o.count(visits, r.Victim)
	o.Passed = err == nil && !slices.ContainsFunc(o.Checks, func(c Check) bool { return !c.Passed })
	return *o
}

// checkItHappened keeps a drill from passing because nothing was broken, or nobody was looking.
func (r *Run) checkItHappened(visits Visits) {
	at, broke := r.outcome.first(Broke)
	if !broke || !r.struck {
		r.Check("The fault happened", false, "the drill showed no sign of it")
		return
	}
	moment := r.outcome.Started.Add(time.Duration(at))
	before, after := visits.Before(moment), visits.Since(moment)
	missed := slices.ContainsFunc(r.Everyone(), func(t *Tenant) bool {
		earlier := before.Of(t)
		return len(earlier) == len(earlier.Failed()) || len(after.Of(t)) == 0
	})
	r.Check("Every tenant was served before the fault, and visited after it", r.Victim != nil && !missed,
		"%d requests before, and %d after", len(before), len(after))
}

func (o *Outcome) count(visits Visits, victim *Tenant) {
	if len(visits) == 0 {
		return
	}
	o.Traffic = make([]Pulse, o.Took/Span(pulseStep)+1)
	for i := range o.Traffic {
		o.Traffic[i].At = Span(i) * Span(pulseStep)
	}
	tallies := map[string]*Tally{}
	for _, v := range visits {
		tally, pulse := tallies[v.Tenant.Name], &o.Traffic[o.offset(v.Began)/Span(pulseStep)]
		if tally == nil {
			tally = &Tally{Name: v.Tenant.Name, Victim: v.Tenant == victim, FailedByNode: map[string]int{}}
			tallies[tally.Name] = tally
		}
		tally.Requests++
		pulse.Requests++
		if !v.Failed {
			continue
		}
		tally.Failed++
		tally.FailedByNode[v.Node.Name]++
		if tally.Victim {
			pulse.Victim++
		} else {
			pulse.Others++
		}
	}
	for _, name := range slices.Sorted(maps.Keys(tallies)) {
		o.Tenants = append(o.Tenants, *tallies[name])
	}
}
