package sim

import (
	"container/heap"
	"fmt"
	"math/rand/v2"
	"time"

	"lintel/pipeline"
)

// engine is pipeline.Engine, or a test's corruption of it.
type engine interface {
	Step(pipeline.Cluster) pipeline.Orders
}

func realEngine() engine { return &pipeline.Engine{} }

// world is one cluster, from its start to the end of a story.
type world struct {
	dice
	now       time.Duration
	agenda    agenda
	scheduled uint64

	log
	nodes     []*node
	leader    *leader // nil during an election
	newEngine func() engine
	weather   weather

	// story, if it is set, is told all that happens.
	story  func(line string)
	broken error
}

// weather is the chance of each mishap, for each message.
type weather struct {
	lostReport, lateReport, repeatedReport float64
	lostDecision, lateDecision             float64
	lateDivision, lateLog                  float64
}

func newWorld(seed uint64, nodes int, policy pipeline.Policy, newEngine func() engine) *world {
	w := &world{dice: dice{rand.New(rand.NewPCG(seed, 0))}, newEngine: newEngine}
	w.policy = policy
	for i := range nodes {
		w.nodes = append(w.nodes, &node{world: w, number: i, name: fmt.Sprintf("n%03d", i), zone: fmt.Sprint(w.IntN(3))})
	}
	w.assignRings()
	w.elect()
	return w
}

func (w *world) clock() time.Time { return time.Unix(1e9, 0).Add(w.now) }

func (w *world) after(wait time.Duration, do func()) {
	w.scheduled++
	heap.Push(&w.agenda, event{w.now + wait, w.scheduled, do})
}

// runUntil reports whether done came true within the limit.
func (w *world) runUntil(limit time.Duration, done func() bool) bool {
	end := w.now + limit
	for w.broken == nil && !done() {
		if len(w.agenda) == 0 || w.agenda[0].at > end {
			w.now = end
			return false
		}
		next := heap.Pop(&w.agenda).(event)
		w.now = next.at
		next.do()
	}
	return w.broken == nil
}

func (w *world) run(span time.Duration) { w.runUntil(span, func() bool { return false }) }

func (w *world) tell(format string, args ...any) {
	if w.story != nil {
		w.story(fmt.Sprintf("%8.3fs  ", w.now.Seconds()) + fmt.Sprintf(format, args...))
	}
}

func (w *world) fail(promise error, format string, args ...any) {
	if w.broken == nil {
		w.broken = fmt.Errorf("at %v, %w: %s", w.now, promise, fmt.Sprintf(format, args...))
	}
}

// transit is how long a message takes, given its chance of being late.
func (w *world) transit(late float64) time.Duration {
	if w.chance(late) {
		return w.between(100*time.Millisecond, 2*time.Second)
	}
	return w.between(time.Millisecond, 10*time.Millisecond)
}

type event struct {
	at    time.Duration
	order uint64
	do    func()
}

// agenda is a heap of what is to happen, the soonest first.
type agenda []event

func (a agenda) Len() int      { return len(a) }
func (a agenda) Swap(i, j int) { a[i], a[j] = a[j], a[i] }
func (a *agenda) Push(e any)   { *a = append(*a, e.(event)) }

func (a agenda) Less(i, j int) bool {
	return a[i].at < a[j].at || a[i].at == a[j].at && a[i].order < a[j].order
}

func (a *agenda) Pop() any {
	last := (*a)[len(*a)-1]
	*a = (*a)[:len(*a)-1]
	return last
}
