package raftfsm

import (
	"cmp"
	"fmt"
	"math"
	"slices"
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
		a.startSweep(&rollout, sweep{Chore: advancing})
	case d.Action == pipeline.Abandon:
		a.abandon(&rollout, d.Reason)
	case d.Action == pipeline.Finish:
		a.finish(&rollout, d)
	}
	if onRecord {
		a.keepReading(d, before, rollout)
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
	a.startSweep(rollout, sweep{Chore: completing, Passed: d.Stage})
}

// abandon sends back every member that is on its way, or in its soak.
func (a *applier) abandon(rollout *pipeline.Rollout, reason string) {
	if im, admitting := imports.get(a.txn, []byte(rollout.ID)); admitting {
		rollout.Live, rollout.Failed, rollout.Reason = rollout.Live-im.Changes, rollout.Failed+im.Changes, reason
		a.dropStaged(rollout.ID)
	}
	a.startSweep(rollout, sweep{Chore: reverting, Reason: reason})
}

func (a *applier) sendBack(rollout *pipeline.Rollout, members []member, reason string) {
	failures := make([]pipeline.Failure, len(members))
	for i, m := range members {
		failures[i] = pipeline.Failure{Tenant: m.tenant, Revision: m.revision, Reason: reason}
		// A revision that was replaced in its soak serves nothing, but must not be gone back to.
		if !a.IsLive(m.tenant, m.revision) && a.Revision(m.tenant, m.revision).State == Complete {
			a.mark(m.tenant, m.revision, RolledBack)
			rollout.Fail(failures[i], a.index)
		}
	}
	// Hosts that were passed on must all be given up before any is taken back.
	if rollout.Entangled && rollout.Soaking {
		for _, m := range members {
			if tenant := a.Tenant(m.tenant); tenant.Complete == m.revision && tenant.Pending == 0 {
				a.release(m.tenant, a.live(tenant), live{})
			}
		}
	}
	a.revertAll(rollout, failures)
}

func (a *applier) revertAll(rollout *pipeline.Rollout, failures []pipeline.Failure) {
	var first string
	for _, f := range failures {
		if !a.IsLive(f.Tenant, f.Revision) {
			continue
		}
		rollout.Fail(f, a.index)
		membersOf(rollout.ID).remove(a.txn, []byte(f.Tenant))
		back := a.revert(a.Tenant(f.Tenant), f.Revision)
		if first = cmp.Or(first, f.Tenant); rollout.Failed <= maxListed || first == f.Tenant {
			a.tell(Event{Type: "failed", Rollout: rollout.ID, Tenants: []string{f.Tenant},
				Message: fmt.Sprintf("%s: revision %d goes back to %d: %s", f.Tenant, f.Revision, back, f.Reason)})
		}
	}
	if first != "" && rollout.Entangled && !rollout.State.Ended() {
		a.abandon(rollout, fmt.Sprintf("it passes hosts to or from %q, which failed", first))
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
	if after.Complete != 0 {
		a.disown(after, after.Complete)
	}
	a.noteFailure(after.Name, failed)
	return after.Complete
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
		if shared, used := a.wouldRemoveUsed(rollout); used {
			return refusal(InUse, fmt.Sprintf("an abort would remove %s, which is now used by %s: change or delete them first", shared, a.describeUsers(shared)))
		}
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
		if !rollout.Soaking || rollout.Sweeping {
			continue
		}
		before := rollout
		a.startSweep(&rollout, sweep{Chore: approving})
		a.save(before, rollout)
		// Renewals would crowd out the checkpoints that there is a reason to go back to.
		if rollout.Good > 0 && !rollout.OnlyBlocks() && (rollout.Size > 1 || !slices.ContainsFunc(rollout.Tenants, isIssued)) {
			gained = append(gained, id)
		}
	}
	if len(gained) > 0 {
		a.addCheckpoint(gained)
	}
}
