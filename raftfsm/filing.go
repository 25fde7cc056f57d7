package raftfsm

import "lintel/pipeline"

// keptRollouts is how many rollouts stay on record after their end and soak.
const keptRollouts = 1000

// save stores a rollout, and moves it on from running to soaking to closed.
func (a *applier) save(before, r pipeline.Rollout) {
	r.Soaking = r.Soaking && r.Live > 0
	r.Sweeping = r.Sweeping && (r.Soaking || !r.State.Ended())
	rollouts.put(a.txn, []byte(r.ID), r)
	if before.State == pipeline.Complete && r.State == pipeline.RolledBack {
		a.tellOf(r, string(r.State), r.Reason)
	}
	switch {
	case !r.State.Ended(), before.State.Ended() && before.Soaking == r.Soaking:
	case r.Soaking:
		running.remove(a.txn, number(r.Begun))
		soaking.put(a.txn, soakKey(r), []byte(r.ID))
	default:
		running.remove(a.txn, number(r.Begun))
		soaking.remove(a.txn, soakKey(r))
		a.close(r.ID)
	}
}

func soakKey(r pipeline.Rollout) []byte {
	if r.OnlyBlocks() { // they have no soak, so theirs is long over
		return append(number(0), r.ID...)
	}
	return append(number(uint64(r.Ended.UnixNano())), r.ID...)
}

func (a *applier) close(id string) {
	membersOf(id).drop(a.txn)
	sweeps.remove(a.txn, []byte(id))
	sequence := a.next(closedKey)
	closed.put(a.txn, number(sequence), []byte(id))
	if sequence <= keptRollouts {
		return
	}
	oldest := number(sequence - keptRollouts)
	forgotten, _ := a.Rollout(string(closed.get(a.txn, oldest)))
	closed.remove(a.txn, oldest)
	begun.remove(a.txn, number(forgotten.Begun))
	rollouts.remove(a.txn, []byte(forgotten.ID))
	a.dropReadings(forgotten)
}
