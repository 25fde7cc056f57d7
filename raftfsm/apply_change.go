package raftfsm

import (
	"fmt"
	"maps"
	"slices"

	"lintel/pipeline"
)

// change starts a rollout of the proposals that differ from what is wanted.
func (a *applier) change(c Change) Result {
	if _, repeated := a.Rollout(c.Rollout); repeated {
		return Result{Changed: true, Rollout: c.Rollout}
	}
	if c.Staged > 0 {
		return a.commitImport(c)
	}
	return a.changeAtOnce(c)
}

func (a *applier) changeAtOnce(c Change) Result {
	s := a.Sift(c)
	if s.Refused || len(s.Accepted) == 0 {
		return s.Result
	}
	if slices.ContainsFunc(s.Accepted, func(p Proposal) bool { return a.Lacks(p.Content) }) {
		return fileDropped()
	}
	rollout := a.newRollout(c)
	rollout.Entangled = s.entangled
	rollout.Expect(len(s.Accepted))
	a.enlist(&rollout, s)
	a.launch(rollout, c, a.describe(s))
	s.Changed, s.Rollout = true, c.Rollout
	return s.Result
}

func (a *applier) newRollout(c Change) pipeline.Rollout {
	c.Author = a.author
	return pipeline.NewRollout(c.Rollout, c.Intent, a.index, a.now)
}

// enlist gives each accepted proposal its revision, and its place in the rollout.
func (a *applier) enlist(rollout *pipeline.Rollout, s Sifting) {
	for _, p := range s.Accepted {
		before := a.Tenant(p.Tenant)
		if before.Pending != 0 {
			a.supersede(before, rollout.ID)
		}
		after := before
		after.Latest++
		after.Pending, after.Rollout = after.Latest, rollout.ID
		a.addRevision(after, p)
		a.move(before, after)
		if rollout.Undoes {
			a.disownUndone(after)
			a.noteUndone(after)
		}
		membersOf(rollout.ID).put(a.txn, []byte(p.Tenant), number(after.Pending))
		rollout.Name(p.Tenant)
		a.notePlacement(rollout, before, p.Regions)
		rollout.Data = rollout.Data || a.replacesData(p)
	}
	a.claim(s.claims)
	for _, need := range s.needs {
		// A way back waits for nothing, and a rollout not for itself.
		if !rollout.Undoes && a.Tenant(need.Name).Rollout != rollout.ID {
			rollout.Needs = withNeed(rollout.Needs, need)
		}
	}
}

func (a *applier) launch(rollout pipeline.Rollout, c Change, message string) {
	begun.put(a.txn, number(rollout.Begun), []byte(rollout.ID))
	running.put(a.txn, number(rollout.Begun), []byte(rollout.ID))
	a.save(rollout, rollout)
	if c.Note != "" {
		message += "; " + c.Note
	}
	if c.ExpectErrors {
		message += "; errors are expected"
	}
	a.tellOf(rollout, "started", message)
}

func (a *applier) describe(s Sifting) string {
	if len(s.Accepted) > 1 && !slices.ContainsFunc(s.Accepted, func(p Proposal) bool { return !p.Deleted || !pipeline.IsBlock(p.Tenant) }) {
		return fmt.Sprintf("%d blocks are deleted", len(s.Accepted))
	}
	if len(s.Accepted) > 1 {
		return describeMany(len(s.Accepted), s.Deletions)
	}
	only := s.Accepted[0]
	message := fmt.Sprintf("%s: revision %d", only.Tenant, a.Tenant(only.Tenant).Pending)
	if only.Deleted {
		message += ", which deletes it"
	}
	return message
}

func describeMany(tenants, deletions int) string {
	return fmt.Sprintf("%d tenants, of which %d are deleted", tenants, deletions)
}

// claim gives hosts to tenants, at once or when their owners let go.
// bbolt splits pages only at commit, so unsorted keys would cost quadratic time.
func (a *applier) claim(owners map[string]string) {
	for _, host := range slices.Sorted(maps.Keys(owners)) {
		bucket := hosts
		if a.HostOwner(host) != "" {
			bucket = heirs
		}
		bucket.put(a.txn, []byte(host), []byte(owners[host]))
	}
}

func (a *applier) supersede(tenant Tenant, by string) {
	a.mark(tenant.Name, tenant.Pending, Superseded)
	rollout, _ := a.Rollout(tenant.Rollout)
	before := rollout
	if rollout.Supersede(tenant.Name, by, a.now); rollout.State == pipeline.Superseded {
		a.tellOf(rollout, string(rollout.State), rollout.Reason)
	}
	a.save(before, rollout)
}
