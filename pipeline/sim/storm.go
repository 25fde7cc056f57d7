package sim

import (
	"errors"
	"slices"
	"time"

	"lintel/pipeline"
)

const (
	stormLength = 25 * time.Second
	// recovery is how long after a storm every rollout and soak must be over.
	// Nodes may stay away for maxAbsence of it.
	recovery   = 2 * time.Minute
	maxAbsence = 40 * time.Second
	stormBake  = 3 * time.Second
)

var (
	errEndless   = errors.New("a rollout did not end")
	errDiverged  = errors.New("the nodes did not converge")
	errSurvivor  = errors.New("a bad change is still served")
	errInnocence = errors.New("a harmless change failed in a calm cluster")
)

// newStorm makes a cluster for storm, of a size that depends on the seed if nodes is zero.
func newStorm(seed uint64, nodes int, newEngine func() engine) *world {
	if nodes == 0 {
		sizes := []int{1, 2, 3, 3, 4, 5, 7, 12, 30, 50}
		nodes = sizes[seed%uint64(len(sizes))]
	}
	return newWorld(seed, nodes, pipeline.Policy{
		CanaryBake: pipeline.Duration(stormBake), WaveBake: pipeline.Duration(time.Second), Soak: pipeline.Duration(15 * time.Second),
	}, newEngine)
}

// storm has changes and faults come together, then lets the faults stop, and
// returns the first promise that was broken.
func (w *world) storm() error {
	for range 1 + w.IntN(5) {
		t := w.addTenant(load{rate: pick(w.dice, 50., 200, 1000)})
		if w.chance(0.4) {
			w.addBursts(t, stormLength, pick(w.dice, 200*time.Millisecond, 2*time.Second), pick(w.dice, 0.5, 1), pick(w.dice, everyNode, w.victim().number))
		}
	}
	// Each storm has its own mix, since all faults at once would hide one another.
	odds := func() float64 { return pick(w.dice, 0, 0, 0.02, 0.3) }
	w.weather = weather{odds(), odds(), odds(), odds(), odds(), odds(), odds()}
	w.run(2 * time.Second)
	w.repeat(pick(w.dice, 1, 3, 8), w.changeSome)
	w.repeat(pick(w.dice, 0, 0, 1), w.flood)
	w.repeat(pick(w.dice, 0, 2, 8), func() { w.victim().crash(w.absence()) })
	w.repeat(pick(w.dice, 0, 1, 3), w.split)
	w.repeat(pick(w.dice, 0, 1, 6), w.depose)
	w.run(stormLength)

	w.tell("the faults stop")
	w.weather = weather{}
	w.settle()
	// The cluster must be fit for the next change.
	last := w.change(w.begin(), w.tenants[0], defect{})
	if w.settle(); last.failure != "" {
		w.fail(errInnocence, "%s", last.failure)
	}
	return w.broken
}

func (w *world) repeat(times int, do func()) {
	for range times {
		w.after(w.between(0, stormLength-2*time.Second), do)
	}
}

func (w *world) absence() time.Duration {
	return w.between(300*time.Millisecond, pick(w.dice, 2*time.Second, 10*time.Second, maxAbsence))
}

// victim favours the canaries, where faults matter most.
func (w *world) victim() *node {
	from := w.nodes
	if w.chance(0.5) {
		from = slices.DeleteFunc(slices.Clone(from), func(n *node) bool { return n.ring != canary })
	}
	return pick(w.dice, from...)
}

// split cuts off one node, or its whole zone.
func (w *world) split() {
	first, span, whole := w.victim(), w.absence(), w.chance(0.3)
	for _, n := range w.nodes {
		if n == first || whole && n.zone == first.zone {
			n.partition(span)
		}
	}
}

func (w *world) depose() {
	if w.leader != nil {
		w.tell("the leader is lost")
		w.leader = nil
		w.after(w.between(0, 2*time.Second), w.elect)
	}
}

func (w *world) flood() {
	for range 30 {
		w.after(w.between(0, 2*time.Second), w.changeSome)
	}
}

func (w *world) changeSome() {
	r := w.begin()
	for _, i := range w.Perm(len(w.tenants))[:1+w.IntN(len(w.tenants))] {
		w.change(r, w.tenants[i], w.someDefect(w.tenants[i]))
	}
}

func (w *world) someDefect(t *tenant) defect {
	if w.chance(0.6) {
		return defect{}
	}
	flaws := []flaw{refused, unreachable, killsWorker, killsNode}
	// While the origin fails the old revision too, bad answers prove nothing.
	if len(t.bursts) == 0 {
		flaws = append(flaws, failsAll, failsHalf, losesRoutes, crawls)
	}
	return defect{pick(w.dice, flaws...), w.between(0, stormBake/2), true}
}

// settle waits for every rollout to end, and for every node to be back and serve what the log says.
func (w *world) settle() {
	if !w.runUntil(recovery, func() bool { return len(w.running)+len(w.soaking) == 0 }) && w.broken == nil {
		r := slices.Concat(w.running, w.soaking)[0]
		w.fail(errEndless, "%s is %s in %v", r.ID, r.State, r.Reached)
	}
	for waited := time.Duration(0); w.broken == nil && w.straggler() != nil; waited += time.Second {
		if waited > recovery {
			w.fail(errDiverged, "%s is behind", w.straggler().name)
		}
		w.run(time.Second)
	}
	for _, t := range w.tenants {
		if t.pending != nil || t.complete.flaw != harmless {
			w.fail(errSurvivor, "%s revision %d", t.name, t.latest)
		}
	}
}

func (w *world) straggler() *node {
	for _, n := range w.nodes {
		if !n.reachable() || n.presumedDead || !slices.EqualFunc(n.holdings, w.tenants, func(h holding, t *tenant) bool { return h.serving == t.complete }) {
			return n
		}
	}
	return nil
}
