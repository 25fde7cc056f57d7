package pipeline

import (
	"slices"
	"strings"
	"time"

	"lintel/pipeline/ring"
)

const (
	// patience is how long a rollout waits for living nodes that get no further.
	patience = 30 * time.Second
	// revertPatience is the same for a failed rollout, whose nodes are going
	// back. Those that are later still do, when they can.
	revertPatience = 5 * time.Second
	// maxDoubt is how long a finished bake waits for a node's verdict on a process. A tenant
	// that keeps hanging its workers must not hold up the others' changes.
	maxDoubt = 3 * time.Second
	// fatalCanaryLosses is how many canaries in a row may die with a change.
	fatalCanaryLosses = 2
)

// watch is what the leader remembers of one rollout.
type watch struct {
	judge   judge
	reached ring.Ring
	began   time.Time // when it was first seen to have reached that
	// behindSince is when the rollout began to wait for a node, if it is waiting.
	behindSince time.Time
	batches     uint64 // of the nodes waited for, at that time
	canaries    canaryBake
	waveStart   time.Time // zero until the wave's nodes all serve the change
	doubtSince  time.Time // when the bake was over but for a node's doubt
	asked       []string  // the canaries that have been told to serve it
	lost        []string  // those that died with it
}

// step is the life of a rollout in one ring: fail what the gates condemn, wait
// for the nodes, bake, and go on.
func (w *watch) step(c Cluster, r Rollout, ruling ruling) (Decision, bool) {
	late := lateNodes(c, r)

	if r.Sweeping {
		w.behindSince = time.Time{}
		return Decision{Action: Revert, Failures: ruling.failures}, len(ruling.failures) > 0
	}
	if r.Live == 0 {
		return Decision{Action: Finish}, len(late) == 0 || w.stalled(late, c.Now) > revertPatience
	}
	if len(ruling.failures) > 0 {
		w.behindSince = time.Time{}
		return Decision{Action: Revert, Failures: ruling.failures}, true
	}
	ahead, lost := outruns(c, r)
	if lost != "" {
		return Decision{Action: Abandon, Reason: "it uses a change to " + lost + ", which went back"}, true
	}
	stage := nodesIn(c.Nodes, max(r.Reached, ring.Canary))
	if w.noteLosses(c.Nodes, r); len(w.lost) >= fatalCanaryLosses {
		return Decision{Action: Abandon, Reason: "one canary after another died with it: " + strings.Join(w.lost, ", ")}, true
	}
	if ruling.died {
		w.restartBake()
	}
	w.canaries.note(stage, len(late) == 0 && !ruling.withheld)
	// A wave may be all dead, but no change goes on without a living canary.
	if len(late) > 0 || (r.Reached <= ring.Canary && len(stage) == 0) {
		return Decision{Action: Abandon, Reason: describeDelay(late)}, w.stalled(late, c.Now) > patience
	}
	w.behindSince = time.Time{}
	if !w.baked(c, r, stage) || ahead || nextIsUnready(c, r) || ruling.unsure || r.State == Paused || (c.Policy.Paced(r).Frozen && !r.Undoes) || w.inDoubt(c, r) {
		return Decision{}, false
	}
	passed := Decision{Action: Advance, Stage: Stage{Nodes: names(stage), Note: ruling.note()}, Warnings: ruling.warnings}
	if !slices.ContainsFunc(c.Nodes, func(n Node) bool { return n.Ring > r.Reached }) {
		if reason := strands(c, r); reason != "" {
			return Decision{Action: Abandon, Reason: reason}, true
		}
		passed.Action = Finish
	}
	return passed, true
}

// outruns reports whether the rollout would pass one of its needs by going on, and names any that has gone back.
func outruns(c Cluster, r Rollout) (ahead bool, lost string) {
	for _, need := range r.Needs {
		reached, ok := c.Progress(need)
		if !ok {
			return false, need.Name
		}
		ahead = ahead || reached <= r.Reached
	}
	return ahead, ""
}

// follow starts afresh when the rollout has moved to another ring.
func (w *watch) follow(r Rollout, found findings, now time.Time) {
	if w.reached == r.Reached {
		return
	}
	// An Engine that takes over in mid-rollout keeps all the evidence that there is.
	if w.reached >= ring.Canary {
		w.judge.newRing(found, now)
	}
	w.reached, w.began, w.behindSince = r.Reached, now, time.Time{}
	w.restartBake()
}

func (w *watch) restartBake() {
	w.canaries, w.waveStart, w.doubtSince = canaryBake{}, time.Time{}, time.Time{}
}

// inDoubt covers the end of a bake: a hang or a spin takes a second or two to prove.
func (w *watch) inDoubt(c Cluster, r Rollout) bool {
	if !slices.ContainsFunc(c.Nodes, func(n Node) bool { return n.Report.Doubtful && !n.Dead && n.Ring >= ring.Canary && n.Ring <= r.Reached }) {
		return false
	}
	if w.doubtSince.IsZero() {
		w.doubtSince = c.Now
	}
	return c.Now.Sub(w.doubtSince) < maxDoubt
}

// stalled returns for how long the late nodes have got no further.
func (w *watch) stalled(late []Node, now time.Time) time.Duration {
	var batches uint64
	for _, n := range late {
		batches += n.Report.Batches
	}
	if w.behindSince.IsZero() || batches != w.batches {
		w.behindSince, w.batches = now, batches
	}
	return now.Sub(w.behindSince)
}

// noteLosses counts the canaries that died with the change. Their stand-ins bake anew.
func (w *watch) noteLosses(nodes []Node, r Rollout) {
	if r.Reached != ring.Canary {
		return
	}
	var gone []string
	for _, n := range nodes {
		if n.Dead && slices.Contains(w.asked, n.Name) {
			gone = append(gone, n.Name)
		}
	}
	if len(gone) > 0 {
		w.lost = append(w.lost, strings.Join(gone, " and "))
		w.restartBake()
	}
	w.asked = names(nodesIn(nodes, ring.Canary))
}

// baked reports whether the stage's nodes have held the change for a whole
// bake and have said so since. Silence is not a pass.
func (w *watch) baked(c Cluster, r Rollout, stage []Node) bool {
	bake := bakeOf(c, r)
	if r.Reached == ring.Canary {
		return w.canaries.over(stage, bake, c.Now)
	}
	if w.waveStart.IsZero() {
		w.waveStart = c.Now
	}
	end := w.waveStart.Add(bake)
	return bake == 0 || !slices.ContainsFunc(stage, func(n Node) bool { return n.Heard.Before(end) })
}
