package pipeline

import "time"

// Cluster is everything that the Engine decides from, at one moment.
type Cluster struct {
	Now      time.Time
	Policy   Policy
	Nodes    []Node
	Rollouts []Rollout // those that are running
	// IsLive reports whether a tenant is still a live member of a rollout.
	IsLive func(rollout, tenant string) bool
}

// Engine steers running rollouts. The zero value is ready; it is not safe for
// concurrent use.
type Engine struct {
	watches map[string]*watch
}

// Step takes the cluster as it now is, and returns what should be recorded. It
// repeats a decision until the cluster shows it, so one may safely be lost.
func (e *Engine) Step(c Cluster) []Decision {
	findings := gather(c.Nodes)
	watches := make(map[string]*watch, len(c.Rollouts))
	var decisions []Decision
	for _, r := range c.Rollouts {
		w := e.watches[r.ID]
		if w == nil {
			w = &watch{}
		}
		watches[r.ID] = w
		if d, ok := w.step(c, r, findings[r.ID]); ok {
			d.Rollout, d.Step = r.ID, r.Step
			decisions = append(decisions, d)
		}
	}
	e.watches = watches
	return decisions
}
