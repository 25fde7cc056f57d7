package raftfsm

import (
	"fmt"
	"slices"
)

// A change that deletes more than massDelete tenants, and more than a tenth of
// them all, must give their count.
const massDelete = 10

// Sifting is what a Change would come to.
type Sifting struct {
	// Accepted are the proposals that would change something.
	Accepted []Proposal
	// Result holds the rest: rejections, and rollouts to join.
	Result
	// Deletions counts the tenants that would go.
	Deletions int

	claims    map[string]string // the tenant that each host would go to, that is not its own yet
	entangled bool              // a host would pass from one member to another
}

// Sift checks a change against the state, and stores nothing. Staged proposals are not looked at.
func (v View) Sift(c Change) Sifting {
	s := sifter{View: v, Sifting: Sifting{claims: map[string]string{}}, wanted: map[string]string{}}
	// A partial change may lose the member that was to give a host up.
	if len(c.Proposals) > 1 && !c.Partial {
		s.proposed = make(map[string][]string, len(c.Proposals))
		for _, p := range c.Proposals {
			s.proposed[p.Tenant] = p.Hosts
		}
	}
	for _, p := range c.Proposals {
		s.consider(p)
	}
	switch {
	case s.Rejected > 0 && !c.Partial:
		s.Refused = true
	case len(s.Accepted) == 0:
	case v.Policy().Frozen && !c.Undoes:
		s.Result = refusal(Frozen, `changes are frozen, all but rollbacks: PATCH /v1/policy with {"frozen": false} allows them again`)
	case s.Deletions > massDelete && s.Deletions*10 > v.TenantCount() && c.Confirm != s.Deletions:
		s.Result = refusal(Unconfirmed, fmt.Sprintf("this would delete %d of the %d tenants: if that is meant, send it again with ?confirm=%[1]d", s.Deletions, v.TenantCount()))
	}
	return s.Sifting
}

type sifter struct {
	View
	Sifting
	proposed map[string][]string // each proposal's hosts, by tenant
	wanted   map[string]string   // the tenant that asks for each host
}

func (s *sifter) consider(p Proposal) {
	tenant := s.Tenant(p.Tenant)
	wanted := s.Revision(p.Tenant, tenant.Wanted())
	code, message := s.objection(p, tenant, wanted)
	switch {
	case code != "":
		s.reject(Rejection{Code: code, Message: message, Line: p.Line})
	case p.Digest == wanted.Digest:
		if tenant.Pending != 0 || s.Result.Rollout == "" {
			s.Result.Rollout = wanted.Rollout
		}
		if tenant.Pending != 0 && len(s.Joined) < maxListed && !slices.Contains(s.Joined, wanted.Rollout) {
			s.Joined = append(s.Joined, wanted.Rollout)
		}
	default:
		s.accept(p)
	}
}

func (s *sifter) accept(p Proposal) {
	for _, host := range p.Hosts {
		s.wanted[host] = p.Tenant
		if owner := s.HostOwner(host); owner != p.Tenant {
			s.claims[host], s.entangled = p.Tenant, s.entangled || owner != ""
		}
	}
	if p.Deleted {
		s.Deletions++
	}
	s.Accepted = append(s.Accepted, p)
}

func (s *sifter) objection(p Proposal, tenant Tenant, wanted Revision) (Code, string) {
	switch {
	case p.If.holds(wanted):
	case wanted.Exists():
		return PreconditionFailed, fmt.Sprintf("the tenant %q is at revision %d", p.Tenant, wanted.Number)
	default:
		return PreconditionFailed, fmt.Sprintf("there is no tenant %q", p.Tenant)
	}
	switch {
	case p.If.Base != 0 && p.If.Base != wanted.Number:
		return StaleBase, fmt.Sprintf("the tenant %q changed while its masked secrets were being filled in: send it again", p.Tenant)
	case p.Deleted && !wanted.Exists() && tenant.Pending == 0:
		return NotFound, fmt.Sprintf("there is no tenant %q", p.Tenant)
	case tenant.Pending != 0 && p.Digest != wanted.Digest:
		if rollout, _ := s.Rollout(tenant.Rollout); rollout.Entangled {
			return Entangled, fmt.Sprintf("rollout %s is passing hosts between %q and other tenants: wait for it, or abort it", rollout.ID, p.Tenant)
		}
	}
	for _, host := range p.Hosts {
		owner := s.HostOwner(host)
		if s.givesUp(owner, host) {
			owner = ""
		}
		for _, holder := range []string{owner, s.wanted[host]} {
			if holder != "" && holder != p.Tenant {
				return HostTaken, fmt.Sprintf("the host %s belongs to the tenant %q", host, holder)
			}
		}
	}
	return "", ""
}

// givesUp reports whether a host's owner drops it in this same change.
func (s *sifter) givesUp(owner, host string) bool {
	hosts, proposed := s.proposed[owner]
	return proposed && !slices.Contains(hosts, host) && slices.Contains(s.Revision(owner, s.Tenant(owner).Wanted()).Hosts, host)
}
