package traffic

import (
	"fmt"
	"testing"
	"time"

	"lintel/proxy"
)

// node has a History, and the clock that it is fed by.
type node struct {
	*History
	now time.Time
}

func newNode() *node {
	now := time.Unix(1e9, 0)
	return &node{NewHistory(now), now}
}

// serve hands the same tallies in at every interval.
func (n *node) serve(span, interval time.Duration, tallies ...proxy.Tally) {
	for end := n.now.Add(span); n.now.Before(end); {
		n.now = n.now.Add(interval)
		n.Record(tallies, n.now)
	}
}

func (n *node) points(name string) []Point { return Sum([]Series{n.Of(name)}, n.now) }

func crowd(size int) (tallies []proxy.Tally) {
	for i := range size {
		tallies = append(tallies, proxy.Tally{Tenant: fmt.Sprint("small-", i), Requests: 1})
	}
	return tallies
}

func TestSteadyTrafficLooksSteadyAndOldStepsGo(t *testing.T) {
	n := newNode()
	n.serve(25*time.Minute, 1100*time.Millisecond, proxy.Tally{Tenant: "shop", Requests: 1100, Errors: 110})
	points := n.points("shop")
	if len(points) < Steps-2 || len(points) > Steps {
		t.Fatalf("got %d points", len(points))
	}
	for _, p := range points {
		if p.Requests < 1999 || p.Requests > 2001 || p.Errors < 199 || p.Errors > 201 || p.Partial {
			t.Fatalf("got %+v at 1,000 requests a second", p)
		}
	}
	n.serve(time.Hour, time.Hour)
	for _, p := range n.points("shop") {
		if p.Requests != 0 {
			t.Fatalf("an hour later: %+v", p)
		}
	}
}

func TestABusyTenantIsKeptInACrowdAndAQuietOneOnceAskedAbout(t *testing.T) {
	n, all := newNode(), crowd(10*maxKept)
	n.serve(10*time.Second, time.Second, all...)
	all = append(all, proxy.Tally{Tenant: "busy", Requests: 500}, proxy.Tally{Tenant: "quiet", Requests: 1})
	n.serve(time.Minute, time.Second, all...)
	if points := n.points("busy"); len(points) < 25 || points[0].Requests != 1000 {
		t.Errorf("the busy one has %+v", points)
	}
	if points := n.points("quiet"); len(points) != 0 {
		t.Errorf("what was not kept is shown: %+v", points)
	}
	for i := range all[:10*maxKept] {
		all[i].Requests = 50
	}
	n.serve(time.Minute, time.Second, all...)
	if points := n.points("quiet"); len(points) < 25 || points[0].Requests != 2 {
		t.Errorf("the quiet one has %+v", points)
	}
	for _, tally := range all {
		n.Of(tally.Tenant)
	}
	if len(n.kept) != maxKept {
		t.Errorf("%d are kept", len(n.kept))
	}
}

func TestSumMarksWhatANodeLacks(t *testing.T) {
	points := Sum([]Series{
		{From: 10, Until: 13, Counts: map[int64]Counts{10: {Requests: 1}, 11: {Requests: 90, Waits: [7]uint32{90}, Waited: 90 * time.Millisecond}}},
		{From: 11, Until: 13, Counts: map[int64]Counts{11: {Requests: 10, Errors: 3, Waits: [7]uint32{3: 9, 6: 1}, Waited: 2410 * time.Millisecond}}},
	}, StartOf(13).Add(lag))
	var got string
	for _, p := range points {
		got += fmt.Sprintln(StepOf(p.Start), p.Requests, p.Errors, p.MeanWait(), p.Wait(50), p.Wait(99), p.Partial)
	}
	if want := "10 1 0 0s 0s 0s true\n11 100 3 25ms 25ms 200ms false\n12 0 0 0s 0s 0s false\n"; got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}
