package raftfsm

import (
	"lintel/pipeline"
	"lintel/pipeline/ring"
)

// readings holds how the gates last stood: rollout/ring → the reading. They are kept apart from the
// rollout's record, which is read at every step of its way.
const readings table[pipeline.Reading] = "readings"

func readingKey(rollout string, r ring.Ring) []byte {
	return append(under(rollout), number(uint64(r))...)
}

// Reading returns how the gates stood when a ring passed or, if it did not, when they last sent members back from it.
func (v View) Reading(rollout string, r ring.Ring) (pipeline.Reading, bool) {
	return readings.get(v.txn, readingKey(rollout, r))
}

// keepReading takes that of a decision which has had its effect on a rollout that was running.
func (a *applier) keepReading(d pipeline.Decision, before, after pipeline.Rollout) {
	stands := before.Awaits(d)
	if d.Action == pipeline.Revert {
		stands = after.Failed > before.Failed && !before.State.Ended()
	}
	if stands && d.Reading != nil && int(d.Reading.Ring) > len(before.Passed) {
		readings.put(a.txn, readingKey(d.Rollout, d.Reading.Ring), *d.Reading)
	}
}

func (a *applier) dropReadings(r pipeline.Rollout) {
	for each := ring.Canary; each <= max(r.Reached, ring.Canary); each++ {
		readings.remove(a.txn, readingKey(r.ID, each))
	}
}
