package sim

import (
	"time"

	"lintel/pipeline"
)

// warmUp is the traffic that a tenant has had before a trial's change.
const warmUp = 30 * time.Second

// newTrial makes a cluster with the default policy, a sound network and one tenant.
func newTrial(seed uint64, rate float64) (*world, *tenant) {
	w := newWorld(seed, 1+2*int(seed%3), pipeline.DefaultPolicy(), realEngine)
	return w, w.addTenant(load{rate: rate})
}

// noise is how an origin fails by itself.
type noise int

const (
	steady        noise = iota // a fifth of all requests
	bursty                     // as many, in bursts that reach every node
	burstyOnANode              // the same bursts, on the canary alone
)

// tryHarmless returns why a harmless change went back, if it did before its soak
// was over. The rate is that of the whole cluster.
func tryHarmless(seed uint64, rate float64, kind noise) (failure string) {
	w, t := newTrial(seed, rate)
	t.rate /= float64(len(w.nodes))
	span := 2 * time.Duration(w.policy.Soak)
	length, failing := pick(w.dice, 200*time.Millisecond, time.Second, 5*time.Second), pick(w.dice, 0.5, 1)
	switch kind {
	case steady:
		t.background = 0.2
	case bursty:
		w.addBursts(t, span, length, failing, everyNode)
	case burstyOnANode:
		w.addBursts(t, span, length, failing, w.canary().number)
	}
	w.run(warmUp)
	r := w.change(w.begin(), t, defect{})
	if !w.runUntil(span, func() bool { return len(w.running)+len(w.soaking) == 0 }) {
		return errEndless.Error()
	}
	return r.failure
}

// tryFifty reports whether a change that fails half its requests is stopped at
// the canary, which gets fifty of them over a span, and no more.
func tryFifty(seed uint64, rate float64, span time.Duration) (caught bool) {
	w, t := newTrial(seed, rate)
	w.run(warmUp)
	t.rationed = true
	r := w.change(w.begin(), t, defect{flaw: failsHalf, withinBake: true})
	w.runUntil(time.Minute, func() bool { return w.canary().holdings[0].serving == r })
	t.ration, t.rate = 50, 50/span.Seconds()
	return w.runUntil(time.Minute, func() bool { return !r.live() })
}

// tryBad returns how long it was from a change's first bad answer until no node
// served it. The rate is that of each node.
func tryBad(seed uint64, rate float64, f flaw, inSoak bool) (took time.Duration, undone bool) {
	w, t := newTrial(seed, rate)
	w.run(warmUp)
	d := defect{flaw: f, onset: w.between(0, 5*time.Second), withinBake: true}
	if inSoak {
		d = defect{flaw: f, onset: w.between(30*time.Second, time.Minute)}
	}
	r := w.change(w.begin(), t, d)
	undone = w.runUntil(3*time.Minute, func() bool { return !r.live() && w.straggler() == nil })
	return w.now - r.shown, undone
}

func (w *world) canary() *node {
	for i := 0; ; i++ {
		if w.nodes[i].ring == canary {
			return w.nodes[i]
		}
	}
}
