package taster

import "slices"

// Priority says how urgent a call is.
type Priority int

// The priorities, from the lowest.
const (
	// Admission is for a document that has just been sent to the cluster.
	Admission Priority = iota
	// Rollout is for a revision that this node is to serve.
	Rollout
	// Rollback is for a revision that undoes or repairs something.
	Rollback
)

// share is how many samples a call puts into a batch at each turn.
func (p Priority) share() int {
	switch p {
	case Rollback:
		return 16
	case Rollout:
		return 4
	default:
		return 1
	}
}

// call is one use of Pool.Taste. The queue's lock guards it until done is closed.
type call struct {
	samples  []Sample
	priority Priority
	cost     int // what it counts for in the queue's limit on bytes

	waiting  []int // the samples that are to be tasted, as indexes
	suspects []int // those that have seen one taster die, and are to be tasted alone
	// dangerous is set once a taster has died on one of the samples. The call then shares no more
	// batches, so however many bad documents it has, they cost other calls one delay.
	dangerous bool
	lost      int // how many tasters in a row ended before they had taken its samples

	verdicts []Verdict
	owed     int // verdicts still to come
	err      error
	done     chan struct{}
}

func newCall(samples []Sample, priority Priority) *call {
	c := &call{
		samples:  samples,
		priority: priority,
		waiting:  make([]int, len(samples)),
		verdicts: make([]Verdict, len(samples)),
		owed:     len(samples),
		done:     make(chan struct{}),
		// A file takes long, so nothing may wait behind it, and a taster must be left for the rest.
		dangerous: slices.ContainsFunc(samples, Sample.HasFile),
	}
	var scale Scale
	for i, sample := range samples {
		c.waiting[i] = i
		c.cost += scale.Weigh(sample)
	}
	c.cost = min(c.cost, maxCallCost)
	return c
}

func (c *call) hasWork() bool {
	return len(c.waiting)+len(c.suspects) > 0
}

func (c *call) finished() bool {
	select {
	case <-c.done:
		return true
	default:
		return false
	}
}
