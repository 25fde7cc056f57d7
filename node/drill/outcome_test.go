package drill

import (
	"errors"
	"strings"
	"testing"
	"time"

	"lintel/node/fleet"
)

// playedRun has a fault at its fifth second, and a good visit to each tenant before and after it.
func playedRun() *Run {
	start := time.Now().Add(-10 * time.Second)
	r := &Run{narrate: func(Moment) {}, outcome: Outcome{Started: start}, Victim: NewTenant("shop", nil), Bystanders: []*Tenant{NewTenant("blog", nil)}}
	node := &fleet.Node{Name: "n1"}
	for _, at := range []time.Time{start.Add(time.Second), start.Add(8 * time.Second)} {
		for _, t := range r.Everyone() {
			r.traffic.visits = append(r.traffic.visits, Visit{Tenant: t, Node: node, Began: at, Ended: at})
		}
	}
	r.MarkAt(Recovered, start.Add(7*time.Second), "well")
	r.MarkAt(Broke, start.Add(5*time.Second), "broken")
	r.CheckFault("It broke", true, "so it did")
	return r
}

func TestADrillPassesOnlyOnEvidence(t *testing.T) {
	for name, c := range map[string]struct {
		alter  func(*Run)
		err    error
		passes bool
	}{
		"all was shown":            {alter: func(*Run) {}, passes: true},
		"the script gave up":       {alter: func(*Run) {}, err: errors.New("no")},
		"a check failed":           {alter: func(r *Run) { r.CheckWithin("It ends", 2*time.Second, time.Second) }},
		"nothing was broken":       {alter: func(r *Run) { r.outcome.Timeline = nil }},
		"the fault was not shown":  {alter: func(r *Run) { r.struck = false }},
		"there was no traffic":     {alter: func(r *Run) { r.traffic.visits = nil }},
		"one was never served":     {alter: func(r *Run) { r.traffic.visits[1].Failed = true }},
		"one was not visited late": {alter: func(r *Run) { r.traffic.visits = r.traffic.visits[:3] }},
		"no visits are unharmed":   {alter: func(r *Run) { r.CheckUnharmed("None fails", nil) }},
	} {
		r := playedRun()
		c.alter(r)
		if outcome := r.conclude(c.err); outcome.Passed != c.passes {
			t.Errorf("%s: passed is %v, with %+v", name, outcome.Passed, outcome.Checks)
		}
	}
}

func TestFiguresComeFromMarksAndVisits(t *testing.T) {
	r := playedRun()
	r.traffic.visits[2].Failed = true
	o := r.conclude(nil)
	if o.TimeToDetect != nil || o.TimeToRecover.String() != "2 s" || o.Timeline[0].Kind != Broke {
		t.Errorf("the times are %v and %v, of %v", o.TimeToDetect, o.TimeToRecover, o.Timeline)
	}
	if got := o.Harm() + o.Tenants[1].Where(); got != "victim 1 of 2, others 0 of 2 (1 on n1)" {
		t.Error(got)
	}
	if got, want := o.Traffic[32], (Pulse{At: Span(8 * time.Second), Requests: 2, Victim: 1}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestTheReportKeepsTextAsText(t *testing.T) {
	const markup = `</title></svg><script>alert(1)</script>`
	r := playedRun()
	r.traffic.visits[2].Failed = true
	r.Say(markup)
	r.Check(markup, false, markup)
	r.Figure(markup, markup)
	var page strings.Builder
	if err := newReport([]Outcome{r.conclude(nil), {Error: markup}}).WriteHTML(&page); err != nil {
		t.Fatal(err)
	}
	for part, want := range map[string]int{"<script": 0, "ZgotmplZ": 0, "NaN": 0, "<svg": 1, `<rect class="failed"`: 1, "&lt;script&gt;": 7} {
		if got := strings.Count(page.String(), part); got != want {
			t.Errorf("the page has %q %d times, want %d", part, got, want)
		}
	}
}
