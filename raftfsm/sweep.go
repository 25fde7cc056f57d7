package raftfsm

import (
	"cmp"
	"fmt"
	"math"

	"lintel/pipeline"
)

// sweepSize is how many of a rollout's members one log entry sees to. A rollout of a million
// thus needs no more memory than one of a thousand, and a rollback gets in between its entries.
const sweepSize = 1000

// chore is what a sweep does to each member.
type chore string

const (
	admitting  chore = "admit"    // a staged line becomes a member
	advancing  chore = "advance"  // it is offered to the next ring
	completing chore = "complete" // it has passed every ring
	approving  chore = "approve"  // it has soaked
	reverting  chore = "revert"
)

// sweep is a step on its way through a rollout's members, in the order of their names.
type sweep struct {
	Chore chore  `json:"chore"`
	After string `json:"after,omitempty"`
	// Passed is the last ring, for completing. Reason is for reverting.
	Passed pipeline.Stage `json:"passed,omitzero"`
	Reason string         `json:"reason,omitempty"`
}

// member is a tenant's revision in a rollout.
type member struct {
	tenant   string
	revision uint64
}

// Sweeping returns the rollouts that wait for a Sweep command.
func (v View) Sweeping() (ids []string) {
	for id := range blobs(sweeps).scan(v.txn, nil, nil) {
		ids = append(ids, string(id))
	}
	return ids
}

// Admitting reports whether some of a committed import's lines are yet to become revisions.
func (v View) Admitting(rollout string) bool {
	s, _ := sweeps.get(v.txn, []byte(rollout))
	return s.Chore == admitting
}

// approving holds back other soaks' ends, whose checkpoints would take in half a rollout.
func (v View) approving() bool {
	for _, s := range sweeps.scan(v.txn, nil, nil) {
		if s.Chore == approving {
			return true
		}
	}
	return false
}

// startSweep takes the place of any that is under way. It is done at once if the rollout is
// small, or entangled: hosts must pass between members in one step.
func (a *applier) startSweep(rollout *pipeline.Rollout, s sweep) {
	if rollout.Entangled || rollout.Size <= a.part {
		a.sweep(rollout, s, math.MaxInt)
		return
	}
	rollout.Sweeping = true
	sweeps.put(a.txn, []byte(rollout.ID), s)
}

// sweepOn carries out a Sweep command.
func (a *applier) sweepOn(id string) {
	s, underWay := sweeps.get(a.txn, []byte(id))
	if !underWay {
		return
	}
	rollout, _ := a.Rollout(id)
	before := rollout
	a.sweep(&rollout, s, a.part)
	a.save(before, rollout)
	if s.Chore == approving && !rollout.Sweeping && rollout.Good > 0 {
		a.addCheckpoint([]string{id})
	}
}

func (a *applier) sweep(rollout *pipeline.Rollout, s sweep, limit int) {
	var done bool
	if s.Chore == admitting {
		done = a.admit(rollout, limit)
	} else {
		members := a.members(rollout.ID, s.After, limit)
		if done = len(members) < limit; !done {
			s.After = members[limit-1].tenant
		}
		if s.Chore == advancing && a.hasShared(rollout.ID) {
			for _, m := range members {
				a.offerUses(rollout.ID, m)
			}
		}
		a.seeTo(rollout, s, members)
	}
	if !done {
		sweeps.put(a.txn, []byte(rollout.ID), s)
		return
	}
	sweeps.remove(a.txn, []byte(rollout.ID))
	rollout.Sweeping = false
	a.conclude(rollout, s)
}

func (v View) members(rollout, after string, limit int) (members []member) {
	for tenant, revision := range membersOf(rollout).scan(v.txn, nil, under(after)) {
		if members = append(members, member{string(tenant), readNumber(revision)}); len(members) == limit {
			break
		}
	}
	return members
}

func (v View) hasShared(rollout string) bool {
	for _, folder := range [][]byte{[]byte(Profiles + "/"), []byte(certificates + "/"), []byte(datasets + "/")} {
		for range membersOf(rollout).scan(v.txn, folder, folder) {
			return true
		}
	}
	return false
}

// offerUses sees that a ring is offered a restore's shared things no later than a member that needs them.
func (a *applier) offerUses(rollout string, m member) {
	for _, name := range a.allUsed(a.Revision(m.tenant, m.revision).Uses) {
		if used := a.Tenant(name); used.Pending != 0 && used.Rollout == rollout && used.Touched.Index != a.index {
			a.touch(used)
		}
	}
}

func (a *applier) seeTo(rollout *pipeline.Rollout, s sweep, members []member) {
	if s.Chore == reverting {
		a.sendBack(rollout, members, s.Reason)
		return
	}
	if s.Chore == approving {
		a.noteApproval()
	}
	for _, m := range members {
		switch tenant := a.Tenant(m.tenant); {
		case s.Chore == advancing && tenant.Pending == m.revision:
			a.touch(tenant)
		case s.Chore == completing && tenant.Pending == m.revision:
			after := tenant
			after.Complete, after.Pending = m.revision, 0
			a.mark(m.tenant, m.revision, Complete)
			a.move(tenant, after)
			if rollout.Undoes { // again, since the later rings have been storing meanwhile
				a.disownUndone(after)
				a.reconsiderInPool(m.tenant)
			}
		case s.Chore == approving && tenant.Complete == m.revision:
			tenant.Good = m.revision
			rollout.Good++
			a.mark(m.tenant, m.revision, Good)
			a.touch(tenant)
			a.awaitLag(m.tenant)
		}
	}
}

// conclude is what follows a sweep's last member.
func (a *applier) conclude(rollout *pipeline.Rollout, s sweep) {
	switch s.Chore {
	case admitting, advancing:
		rollout.Step = a.index
	case completing:
		rollout.Finish(s.Passed, a.now)
		a.tellOf(*rollout, string(rollout.State), cmp.Or(rollout.Reason, "every living node serves it"))
	case approving:
		if rollout.Soaking = false; rollout.Good > 0 {
			a.tellOf(*rollout, "good", fmt.Sprintf("its soak is over: %d of %d tenants are last known good", rollout.Good, rollout.Size))
		}
	case reverting:
	}
}
