package traffic

import (
	"time"

	"lintel/pipeline/gate"
)

const (
	// lag is how long after its end every node has a step whole. They hear from their workers once a second.
	lag = 1500 * time.Millisecond
	// shortestWait is the bound of the first class of waits, and each of the others doubles it.
	shortestWait = 25 * time.Millisecond
)

// Counts is a tenant's requests in one step on one node.
type Counts struct {
	Requests, Errors uint32
	Waits            [gate.WaitBuckets]uint32
	Waited           time.Duration // the sum of Waits
}

// Series is the steps From one and before Until, which a node has whole. Counts leaves out those with no request.
type Series struct {
	From, Until int64
	Counts      map[int64]Counts
}

// Point is one step of the whole cluster.
type Point struct {
	Start time.Time
	gate.Counts
	waited time.Duration
	// Partial is set if one of the nodes does not have it.
	Partial bool
}

// Sum adds up the nodes' series, from the first step that any has to the last that all should.
func Sum(all []Series, now time.Time) (points []Point) {
	end := StepOf(now.Add(-lag))
	first := end
	for _, s := range all {
		first = min(first, s.From)
	}
	for step := max(first, end-Steps); step < end; step++ {
		p := Point{Start: StartOf(step)}
		for _, s := range all {
			counts := s.Counts[step]
			p.Requests, p.Errors = p.Requests+uint64(counts.Requests), p.Errors+uint64(counts.Errors)
			for i, n := range counts.Waits {
				p.Waits[i] += uint64(n)
			}
			p.waited += counts.Waited
			p.Partial = p.Partial || step < s.From || step >= s.Until
		}
		points = append(points, p)
	}
	return points
}

func (p Point) waits() (all uint64) {
	for _, n := range p.Waits {
		all += n
	}
	return all
}

// MeanWait is 0 if there were no waits.
func (p Point) MeanWait() time.Duration {
	return p.waited / time.Duration(max(p.waits(), 1))
}

// Wait returns the bound of the class that holds a percentile of the waits, or 0 if there were none.
// The last class has no bound, and is given the next in the sequence.
func (p Point) Wait(percentile uint64) time.Duration {
	all, within := p.waits(), uint64(0)
	for i, n := range p.Waits {
		if within += n; all > 0 && 100*within >= percentile*all {
			return shortestWait << i
		}
	}
	return 0
}
