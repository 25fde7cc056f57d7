package pipeline

import (
	"cmp"
	"slices"
	"time"

	"lintel/pipeline/gate"
	"lintel/pipeline/ring"
)

// Check names one of the things that can stop a change.
type Check string

// The checks.
const (
	Loading      Check = "loading" // a node refuses the change, or does not confirm it
	Crashes      Check = "crashes" // of processes, or of whole canaries
	Origins      Check = "origins"
	Errors       Check = "errors"
	Collapse     Check = "collapse"
	Latency      Check = "latency"
	OtherTenants Check = "other_tenants"
)

// CheckOf names a gate that judges traffic.
func CheckOf(g gate.Gate) Check { return [...]Check{Errors, Collapse, Latency}[g] }

// Reading is what the checks have seen of a rollout, up to one ring. Nothing is decided by it.
type Reading struct {
	Ring  ring.Ring `json:"ring"`
	Began time.Time `json:"began,omitzero"`
	// BakeEnds is zero until the ring's nodes all serve the change.
	BakeEnds time.Time `json:"bake_ends,omitzero"`
	// Asked counts the living nodes up to the ring, and Lacking names those of them that do not serve it.
	Asked   int      `json:"asked,omitempty"`
	Lacking []string `json:"lacking,omitempty"`
	// Crashes counts kills, lost canaries and vetoed members.
	Crashes int `json:"crashes,omitempty"`
	// Unreachable counts the members whose origins take no connection.
	Unreachable int `json:"unreachable,omitempty"`
	// Scores go by gate. They are the members' sums or, if one has failed by its traffic, what it failed on.
	Scores [3]gate.Score `json:"scores,omitzero"`
	// Waived is set if no member's answers are compared with an old revision's.
	Waived bool    `json:"waived,omitempty"`
	Unsure []Check `json:"unsure,omitempty"`
	Failed []Check `json:"failed,omitempty"`
}

// Read returns the readings of the running rollouts, by id. It changes nothing, and costs about a Step.
func (e *Engine) Read(c Cluster) map[string]Reading {
	found, readings := gather(c), make(map[string]Reading, len(c.Rollouts))
	for _, r := range c.Rollouts {
		if w := e.watches[r.ID]; w != nil && w.reached == r.Reached && r.Live > 0 {
			readings[r.ID] = e.read(c, r, w, found[r.ID])
		}
	}
	return readings
}

// lastReading is what a decision leaves on record, if anything.
func (e *Engine) lastReading(c Cluster, r Rollout, w *watch, found findings, action Action) *Reading {
	passes := action == Advance || action == Finish
	if r.Live == 0 || passes && r.Reached == ring.None {
		return nil
	}
	reading := e.read(c, r, w, found)
	if passes {
		reading.BakeEnds, reading.Unsure = c.Now, nil
	}
	return &reading
}

func (e *Engine) read(c Cluster, r Rollout, w *watch, found findings) Reading {
	reading := Reading{Ring: max(r.Reached, ring.Canary), Began: w.began, Crashes: len(w.lost)}
	reading.addMembers(found, w.judge)
	reading.Waived = reading.Waived || r.ExpectErrors
	reading.addNodes(c, r)
	if len(reading.Lacking) == 0 {
		reading.BakeEnds = w.bakeEnds(c, r)
	}
	if e.harm.suspectsAnyOf(r.ID) {
		include(&reading.Unsure, OtherTenants)
	}
	if len(w.lost) >= fatalCanaryLosses {
		include(&reading.Failed, Crashes)
	}
	if !w.behindSince.IsZero() && c.Now.Sub(w.behindSince) > patience {
		include(&reading.Failed, Loading)
	}
	return reading
}

func (reading *Reading) addMembers(found findings, j judge) {
	reading.Waived = len(found) > 0
	for _, e := range found {
		reading.Waived = reading.Waived && !e.Comparable
	}
	var grounds *gate.Traffic
	for _, e := range found.inOrder() {
		if e.Comparable || reading.Waived {
			reading.addTraffic(e.Traffic)
		}
		if reading.Crashes += e.Deaths; e.Vetoed {
			reading.Crashes++
		}
		if e.Unreachable != "" {
			reading.Unreachable++
		}
		if e.Unsure { // a node does not say of which
			include(&reading.Unsure, Origins)
			include(&reading.Unsure, Crashes)
		}
		switch m := j.members[e.Tenant]; {
		case m == nil:
		case m.condemned != "":
			include(&reading.Failed, m.failed)
			grounds = cmp.Or(grounds, m.grounds)
		case m.suspicion != nil:
			include(&reading.Unsure, CheckOf(m.suspicion.gate))
		}
	}
	if grounds != nil {
		clear(reading.Scores[:])
		reading.addTraffic(*grounds)
	}
}

func (reading *Reading) addTraffic(t gate.Traffic) {
	for _, g := range gate.Gates() {
		reading.Scores[g] = reading.Scores[g].Plus(g.Score(t))
	}
}

func (reading *Reading) addNodes(c Cluster, r Rollout) {
	late, refused := names(lateNodes(c, r)), slices.Contains(reading.Failed, Loading)
	refuses := func(e Evidence) bool { return e.Rollout == r.ID && e.Refusal != "" && !e.Vetoed }
	for _, n := range c.Nodes {
		if n.Dead || n.Ring < ring.Canary || n.Ring > reading.Ring {
			continue
		}
		reading.Asked++
		if r.Reached == ring.None || slices.Contains(late, n.Name) || refused && slices.ContainsFunc(n.Report.Evidence, refuses) {
			reading.Lacking = append(reading.Lacking, n.Name)
		}
		if n.Report.Doubtful {
			include(&reading.Unsure, Crashes)
		}
	}
}

// bakeEnds is the soonest that the ring can pass, or zero if its bake has not begun.
func (w *watch) bakeEnds(c Cluster, r Rollout) (end time.Time) {
	bake := bakeOf(c, r)
	if r.Reached > ring.Canary && !w.waveStart.IsZero() {
		return w.waveStart.Add(bake)
	}
	for _, n := range nodesIn(c.Nodes, ring.Canary) {
		if s := w.canaries[n.ID]; s != nil {
			if own := s.heard.Add(bake - s.held); own.After(end) {
				end = own
			}
		}
	}
	return end
}

func include(checks *[]Check, check Check) {
	if !slices.Contains(*checks, check) {
		*checks = append(*checks, check)
	}
}
