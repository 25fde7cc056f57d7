package raftfsm

import (
	"testing"

	"lintel/pipeline"
	"lintel/pipeline/ring"
)

func TestOnlyADecisionThatStandsLeavesAReadingAndItGoesWithItsRollout(t *testing.T) {
	f := newFixture(t)
	id := f.change(proposal("shop", "shop.test")).Rollout
	f.decide(id, pipeline.Advance)
	step := f.rollout(id).Step
	asked := func(action pipeline.Action, step uint64, nodes int) int {
		d := pipeline.Decision{Rollout: id, Step: step, Action: action, Reading: &pipeline.Reading{Ring: ring.Canary, Asked: nodes}}
		if action == pipeline.Revert {
			d.Failures = []pipeline.Failure{{Tenant: "shop", Revision: 1}}
		}
		f.do(Command{Decisions: []pipeline.Decision{d}})
		return see(f, func(v View) int { reading, _ := v.Reading(id, ring.Canary); return reading.Asked })
	}
	expect(t, "after a stale decision", asked(pipeline.Advance, step-1, 1), 0)
	expect(t, "after the ring has passed", asked(pipeline.Advance, step, 2), 2)
	expect(t, "after a revert that was decided before that", asked(pipeline.Revert, step, 3), 2)

	f.decide(id, pipeline.Finish)
	for i := range keptRollouts + 1 { // each supersedes the one before
		f.change(proposal("blog", [...]string{"a.test", "b.test"}[i%2]))
	}
	expect(t, "readings once it is forgotten", see(f, func(v View) int { return blobs(readings).count(v.txn) }), 0)
}
