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
	accepted, claims, result := a.sift(c.Proposals)
	switch {
	case result.Rejected > 0 && !c.Partial:
		result.Refused = true
	case len(accepted) == 0:
	case a.Policy().Frozen:
		return refusal(Frozen, `changes are frozen: PATCH /v1/policy with {"frozen": false} allows them again`)
	default:
		a.begin(c.Rollout, accepted, claims)
		result.Changed, result.Rollout = true, c.Rollout
	}
	return result
}

// sift returns the proposals that would change something, and the hosts that
// they claim. The result holds the rest: rejections, and a rollout to join.
func (a *applier) sift(proposals []Proposal) (accepted []Proposal, claims map[string]string, result Result) {
	claims = map[string]string{}
	for _, p := range proposals {
		tenant := a.Tenant(p.Tenant)
		wanted := a.Revision(p.Tenant, tenant.Wanted())
		if code, message := a.objection(p, tenant, wanted, claims); code != "" {
			result.reject(Rejection{Code: code, Message: message, Line: p.Line})
			continue
		}
		if p.Digest == wanted.Digest {
			if tenant.Pending != 0 || result.Rollout == "" {
				result.Rollout = wanted.Rollout
			}
			if tenant.Pending != 0 && len(result.Joined) < maxListed && !slices.Contains(result.Joined, wanted.Rollout) {
				result.Joined = append(result.Joined, wanted.Rollout)
			}
			continue
		}
		for _, host := range p.Hosts {
			claims[host] = p.Tenant
		}
		accepted = append(accepted, p)
	}
	return accepted, claims, result
}

func (a *applier) objection(p Proposal, tenant Tenant, wanted Revision, claims map[string]string) (Code, string) {
	switch {
	case p.If.holds(wanted):
	case wanted.Exists():
		return PreconditionFailed, fmt.Sprintf("the tenant %q is at revision %d", p.Tenant, wanted.Number)
	default:
		return PreconditionFailed, fmt.Sprintf("there is no tenant %q", p.Tenant)
	}
	if p.If.Base != 0 && p.If.Base != wanted.Number {
		return StaleBase, fmt.Sprintf("the tenant %q changed while its masked secrets were being filled in: send it again", p.Tenant)
	}
	if p.Deleted && !wanted.Exists() && tenant.Pending == 0 {
		return NotFound, fmt.Sprintf("there is no tenant %q", p.Tenant)
	}
	for _, host := range p.Hosts {
		for _, owner := range []string{a.HostOwner(host), claims[host]} {
			if owner != "" && owner != p.Tenant {
				return HostTaken, fmt.Sprintf("the host %s belongs to the tenant %q", host, owner)
			}
		}
	}
	return "", ""
}

func (a *applier) begin(id string, proposals []Proposal, claims map[string]string) {
	rollout := pipeline.NewRollout(id, a.index, a.now)
	for _, p := range proposals {
		before := a.Tenant(p.Tenant)
		if before.Pending != 0 {
			a.supersede(before, id)
		}
		after := before
		after.Latest++
		after.Pending, after.Rollout = after.Latest, id
		a.addRevision(after, p)
		a.move(before, after)
		members.put(a.txn, memberKey(id, p.Tenant), number(after.Pending))
		rollout.Add(p.Tenant)
	}
	// bbolt splits pages only at commit, so unsorted keys would cost quadratic time.
	for _, host := range slices.Sorted(maps.Keys(claims)) {
		hosts.put(a.txn, []byte(host), []byte(claims[host]))
	}
	begun.put(a.txn, number(rollout.Begun), []byte(id))
	running.put(a.txn, number(rollout.Begun), []byte(id))
	a.save(rollout)
}

func (a *applier) supersede(tenant Tenant, by string) {
	rollout, _ := a.Rollout(tenant.Rollout)
	rollout.Supersede(tenant.Name, by, a.now)
	a.save(rollout)
}
