package raftfsm

import (
	"cmp"
	"fmt"
	"math"
	"strings"

	"lintel/pipeline"
	"lintel/pipeline/ring"
)

// decide carries out the leader's decision, unless events have overtaken it.
func (a *applier) decide(d pipeline.Decision) {
	rollout, onRecord := a.Rollout(d.Rollout)
	before := rollout
	switch {
	case d.Action == pipeline.Revert: // even of a revision whose rollout is forgotten
		a.revertAll(&rollout, d.Failures)
	case !onRecord || !rollout.Awaits(d):
	case d.Action == pipeline.Advance:
		a.pass(&rollout, d)
		rollout.Advance(d.Stage, a.index)
		for _, tenant := range a.liveMembers(rollout.ID) {
			a.touch(tenant)
		}
	case d.Action == pipeline.Abandon:
		a.abandon(&rollout, d.Reason)
	case d.Action == pipeline.Finish:
		a.finish(&rollout, d)
	}
	if onRecord {
		a.save(before, rollout)
	}
}

func (a *applier) pass(rollout *pipeline.Rollout, d pipeline.Decision) {
	rollout.Warn(d.Warnings)
	message := fmt.Sprintf("%v (%s): %s", rollout.Reached, strings.Join(d.Stage.Nodes, ", "), d.Stage.Note)
	if rollout.Reached == ring.None {
		message = "pre-canary: the canary's tasters took it"
	}
	a.tellOf(*rollout, "passed", strings.Join(append([]string{message}, d.Warnings...), "; warning: "))
}

func (a *applier) finish(rollout *pipeline.Rollout, d pipeline.Decision) {
	if rollout.Live > 0 {
		a.pass(rollout, d)
	}
	rollout.Finish(d.Stage, a.now)
	for _, before := range a.liveMembers(rollout.ID) {
		after := before
		after.Complete, after.Pending = before.Pending, 0
		a.mark(after.Name, after.Complete, Complete)
		a.move(before, after)
	}
	a.tellOf(*rollout, string(rollout.State), cmp.Or(rollout.Reason, "every living node serves it"))
}

// abandon sends back every member that is on its way, or in its soak.
func (a *applier) abandon(rollout *pipeline.Rollout, reason string) {
	var failures []pipeline.Failure
	prefix := under(rollout.ID)
	for key, revision := range members.scan(a.txn, prefix, prefix) {
		failures = append(failures, pipeline.Failure{Tenant: string(key[len(prefix):]), Revision: readNumber(revision), Reason: reason})
	}
	// A revision that was replaced in its soak serves nothing, but must not be gone back to.
	for _, f := range failures {
		if !a.IsLive(f.Tenant, f.Revision) && a.Revision(f.Tenant, f.Revision).State == Complete {
			a.mark(f.Tenant, f.Revision, RolledBack)
			rollout.Fail(f, a.index)
		}
	}
	// Hosts that were passed on must all be given up before any is taken back.
	if rollout.Entangled && rollout.Soaking {
		for _, f := range failures {
			if tenant := a.Tenant(f.Tenant); tenant.Complete == f.Revision && tenant.Pending == 0 {
				a.release(tenant, Tenant{Name: f.Tenant})
			}
		}
	}
	a.revertAll(rollout, failures)
}

func (a *applier) revertAll(rollout *pipeline.Rollout, failures []pipeline.Failure) {
	var reverted []string
	for _, f := range failures {
		if !a.IsLive(f.Tenant, f.Revision) {
			continue
		}
		rollout.Fail(f, a.index)
		members.remove(a.txn, memberKey(rollout.ID, f.Tenant))
		back := a.revert(a.Tenant(f.Tenant), f.Revision)
		if reverted = append(reverted, f.Tenant); len(reverted) <= maxListed {
			a.tell(Event{Type: "failed", Rollout: rollout.ID, Tenants: []string{f.Tenant},
				Message: fmt.Sprintf("%s: revision %d goes back to %d: %s", f.Tenant, f.Revision, back, f.Reason)})
		}
	}
	if len(reverted) > 0 && rollout.Entangled && !rollout.State.Ended() {
		a.abandon(rollout, fmt.Sprintf("it passes hosts to or from %q, which failed", reverted[0]))
	}
}

// revert takes a revision out of service, and returns the one that is then complete.
func (a *applier) revert(before Tenant, failed uint64) uint64 {
	a.mark(before.Name, failed, RolledBack)
	after := before
	if failed == before.Pending {
		after.Pending = 0
	} else {
		back := a.Before(before.Name, failed)
		after.Complete, after.Good = back.Number, a.lastGood(before.Name, math.MaxUint64).Number
		for _, host := range back.Hosts {
			hosts.put(a.txn, []byte(host), []byte(before.Name))
		}
	}
	a.move(before, after)
	return after.Complete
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

// steer is an operator's word on a rollout.
func (a *applier) steer(s Steering) Result {
	rollout, ok := a.Rollout(s.Rollout)
	before := rollout
	switch open := !rollout.State.Ended(); {
	case !ok:
		return refusal(NotFound, fmt.Sprintf("there is no rollout %q on record", s.Rollout))
	case s.Verb == Abort && rollout.State == pipeline.RolledBack && rollout.Live == 0:
	case s.Verb == Abort && (open || rollout.Soaking):
		a.tellOf(rollout, "aborted", "its tenants go back")
		a.abandon(&rollout, "aborted by "+a.author)
	case !open:
		return refusal(RolloutEnded, fmt.Sprintf("rollout %s has ended: it is %s", rollout.ID, rollout.State))
	case s.Verb == Pause && rollout.State == pipeline.Running:
		rollout.State = pipeline.Paused
		a.tellOf(rollout, "paused", fmt.Sprint("it stays in ", rollout.Reached))
	case s.Verb == Resume && rollout.State == pipeline.Paused:
		rollout.State = pipeline.Running
		a.tellOf(rollout, "resumed", fmt.Sprint("it goes on from ", rollout.Reached))
	}
	a.save(before, rollout)
	return Result{Rollout: rollout.ID}
}

// endSoaks makes last known good each member that is still complete.
func (a *applier) endSoaks(ids []string) {
	var gained []string
	for _, id := range ids {
		rollout, _ := a.Rollout(id)
		if !rollout.Soaking {
			continue
		}
		before, prefix := rollout, under(id)
		for key, revision := range members.scan(a.txn, prefix, prefix) {
			if tenant := a.Tenant(string(key[len(prefix):])); tenant.Complete == readNumber(revision) {
				tenant.Good = tenant.Complete
				rollout.Good++
				a.mark(tenant.Name, tenant.Good, Good)
				a.touch(tenant)
			}
		}
		rollout.Soaking = false
		a.save(before, rollout)
		if rollout.Good > 0 {
			gained = append(gained, id)
			a.tellOf(rollout, "good", fmt.Sprintf("its soak is over: %d of %d tenants are last known good", rollout.Good, rollout.Size))
		}
	}
	if len(gained) > 0 {
		a.addCheckpoint(gained)
	}
}
