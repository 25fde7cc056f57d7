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
		c.Proposals = a.takeStaged(c.Rollout)
		if len(c.Proposals) != c.Staged {
			return refusal(ImportExpired, "the import took too long, and its first lines were dropped: send it again")
		}
	}
	s := a.Sift(c)
	if !s.Refused && len(s.Accepted) > 0 {
		a.begin(c, s)
		s.Changed, s.Rollout = true, c.Rollout
	}
	return s.Result
}

func (a *applier) begin(c Change, s Sifting) {
	c.Author = a.author
	rollout := pipeline.NewRollout(c.Rollout, c.Intent, a.index, a.now)
	rollout.Entangled = s.entangled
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
		members.put(a.txn, memberKey(rollout.ID, p.Tenant), number(after.Pending))
		rollout.Add(p.Tenant)
	}
	a.claim(s.claims)
	begun.put(a.txn, number(rollout.Begun), []byte(rollout.ID))
	running.put(a.txn, number(rollout.Begun), []byte(rollout.ID))
	a.save(rollout, rollout)
	a.tellOf(rollout, "started", a.describe(c, s))
}

func (a *applier) describe(c Change, s Sifting) string {
	first := s.Accepted[0]
	message := fmt.Sprintf("%s: revision %d", first.Tenant, a.Tenant(first.Tenant).Pending)
	switch {
	case len(s.Accepted) > 1:
		message = fmt.Sprintf("%d tenants, of which %d are deleted", len(s.Accepted), s.Deletions)
	case first.Deleted:
		message += ", which deletes it"
	}
	if c.Note != "" {
		message += "; " + c.Note
	}
	if c.ExpectErrors {
		message += "; errors are expected"
	}
	return message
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
