package raftfsm

import "lintel/pipeline"

// keptRollouts is how many rollouts stay on record after their end and soak.
const keptRollouts = 1000

// decide carries out the leader's decision, unless events have overtaken it.
func (a *applier) decide(d pipeline.Decision) {
	rollout, ok := a.Rollout(d.Rollout)
	if !ok || !rollout.Awaits(d) {
		return
	}
	switch d.Action {
	case pipeline.Advance:
		rollout.Advance(d.Stage, a.index)
		for _, tenant := range a.liveMembers(rollout.ID) {
			a.touch(tenant)
		}
	case pipeline.Revert:
		for _, failure := range d.Failures {
			if a.IsLive(rollout.ID, failure.Tenant) {
				a.revert(&rollout, a.Tenant(failure.Tenant), failure.Reason)
			}
		}
	case pipeline.Abandon:
		for _, tenant := range a.liveMembers(rollout.ID) {
			a.revert(&rollout, tenant, d.Reason)
		}
	case pipeline.Finish:
		rollout.Finish(d.Stage, a.now)
		for _, before := range a.liveMembers(rollout.ID) {
			after := before
			after.Complete, after.Pending = before.Pending, 0
			a.move(before, after)
		}
	}
	a.save(rollout)
}

func (a *applier) revert(rollout *pipeline.Rollout, before Tenant, reason string) {
	rollout.Fail(pipeline.Failure{Tenant: before.Name, Reason: reason}, a.index)
	members.remove(a.txn, memberKey(rollout.ID, before.Name))
	after := before
	after.Pending = 0
	a.move(before, after)
}

func (a *applier) liveMembers(id string) []Tenant {
	var live []Tenant
	prefix := under(id)
	for key := range members.scan(a.txn, prefix, prefix) {
		if tenant := a.Tenant(string(key[len(prefix):])); tenant.Pending != 0 && tenant.Rollout == id {
			live = append(live, tenant)
		}
	}
	return live
}

// endSoak makes last known good each member that has stayed complete throughout.
func (a *applier) endSoak(id string) {
	rollout, _ := a.Rollout(id)
	if !rollout.Soaking {
		return
	}
	prefix := under(id)
	for key, revision := range members.scan(a.txn, prefix, prefix) {
		if tenant := a.Tenant(string(key[len(prefix):])); tenant.Complete == readNumber(revision) {
			tenant.Good = tenant.Complete
			rollout.Good++
			tenants.put(a.txn, []byte(tenant.Name), tenant)
		}
	}
	soaking.remove(a.txn, soakKey(rollout))
	rollout.Soaking = false
	a.save(rollout)
}

func soakKey(r pipeline.Rollout) []byte {
	return append(number(uint64(r.Ended.UnixNano())), r.ID...)
}

// save stores a rollout, and files it under running, soaking or closed.
func (a *applier) save(r pipeline.Rollout) {
	rollouts.put(a.txn, []byte(r.ID), r)
	if r.State == pipeline.Running {
		return
	}
	running.remove(a.txn, number(r.Begun))
	if r.Soaking {
		soaking.put(a.txn, soakKey(r), []byte(r.ID))
		return
	}
	members.removeAll(a.txn, under(r.ID))
	sequence := a.counter(closedKey) + 1
	a.setCounter(closedKey, sequence)
	closed.put(a.txn, number(sequence), []byte(r.ID))
	if sequence > keptRollouts {
		a.forget(number(sequence - keptRollouts))
	}
}

func (a *applier) forget(sequence []byte) {
	rollout, _ := a.Rollout(string(closed.get(a.txn, sequence)))
	closed.remove(a.txn, sequence)
	begun.remove(a.txn, number(rollout.Begun))
	rollouts.remove(a.txn, []byte(rollout.ID))
}
