package pipeline

import "fmt"

// Goal is the loss that a cluster is meant to survive. Its posture is judged by it, and nothing else heeds it.
type Goal string

// The goals.
const (
	SurviveNode   Goal = "node"
	SurviveZone   Goal = "zone"
	SurviveRegion Goal = "region"
)

// Check says why g is no goal, if it is not.
func (g Goal) Check() error {
	if g != SurviveNode && g != SurviveZone && g != SurviveRegion {
		return fmt.Errorf("must be node, zone or region, not %.40q", string(g))
	}
	return nil
}

func (g *Goal) check(complain func(field, message string)) {
	if g == nil {
		return
	}
	if err := g.Check(); err != nil {
		complain("goal", err.Error())
	}
}
