package raftfsm

import (
	"fmt"
	"slices"
	"strings"

	"lintel/pipeline"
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
	needs     []pipeline.Need
}

// Sift checks a change against the state, and stores nothing. Staged proposals are not looked at.
func (v View) Sift(c Change) Sifting {
	s := v.sifter(func(name string) bool {
		return slices.ContainsFunc(c.Proposals, func(p Proposal) bool { return p.Tenant == name && !p.Deleted })
	})
	s.within = c.Within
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
	if s.Refused = s.Rejected > 0 && !c.Partial; !s.Refused && len(s.Accepted) > 0 {
		if refused, ok := v.refusalOfAll(c, s.Deletions); ok {
			s.Result = refused
		}
	}
	return s.Sifting
}

// refusalOfAll says why a change cannot go ahead, though each of its proposals could.
func (v View) refusalOfAll(c Change, deletions int) (Result, bool) {
	switch {
	case v.Pace(c).Frozen && !c.Undoes:
		return refusal(Frozen, `changes are frozen, all but rollbacks: PATCH /v1/policy with {"frozen": false} allows them again`), true
	case deletions > massDelete && c.Within != nil && c.Confirm != deletions: // nor how many they are
		return refusal(Unconfirmed, fmt.Sprintf("this would delete %d tenants: if that is meant, send it again with ?confirm=%[1]d", deletions)), true
	case deletions > massDelete && deletions*10 > v.TenantCount() && c.Confirm != deletions:
		return refusal(Unconfirmed, fmt.Sprintf("this would delete %d of the %d tenants: if that is meant, send it again with ?confirm=%[1]d", deletions, v.TenantCount())), true
	}
	return Result{}, false
}

type sifter struct {
	View
	Sifting
	// alongside reports whether the same change brings a shared thing.
	alongside func(name string) bool
	proposed  map[string][]string // each proposal's hosts, by tenant
	wanted    map[string]string   // the tenant that asks for each host
	uses      map[string]use
	within    []string // the change's
}

func (v View) sifter(alongside func(string) bool) *sifter {
	return &sifter{View: v, Sifting: Sifting{claims: map[string]string{}}, alongside: alongside, wanted: map[string]string{}, uses: map[string]use{}}
}

func (s *sifter) consider(p Proposal) {
	if !s.differs(p) {
		return
	}
	owners := make([]string, len(p.Hosts))
	for i, host := range p.Hosts {
		owners[i] = s.HostOwner(host)
		holder := s.wanted[host]
		if holder == "" && !s.givesUp(owners[i], host) {
			holder = owners[i]
		}
		if holder != "" && holder != p.Tenant {
			s.reject(hostTaken(p, host, holder))
			return
		}
	}
	for i, host := range p.Hosts {
		if s.wanted[host] = p.Tenant; owners[i] != p.Tenant {
			s.claims[host], s.entangled = p.Tenant, s.entangled || owners[i] != ""
		}
	}
	if p.Deleted && !pipeline.IsBlock(p.Tenant) {
		s.Deletions++
	}
	s.Accepted = append(s.Accepted, p)
}

func hostTaken(p Proposal, host, holder string) Rejection {
	if p.Fence != nil { // a scoped caller may not learn others' names
		return Rejection{HostTaken, fmt.Sprintf("the host %s belongs to another tenant", host), p.Line}
	}
	return Rejection{HostTaken, fmt.Sprintf("the host %s belongs to the tenant %q", host, holder), p.Line}
}

// differs reports whether a proposal would change its tenant, and may, hosts aside.
// If not, it notes the rejection, or the rollout that carries the same document.
func (s *sifter) differs(p Proposal) bool {
	tenant := s.Tenant(p.Tenant)
	wanted := s.Revision(p.Tenant, tenant.Wanted())
	switch code, message := s.objection(p, tenant, wanted); {
	case code != "":
		s.reject(Rejection{code, message, p.Line})
	case !p.repeats(wanted.Content):
		return true
	case tenant.Pending != 0:
		s.join(wanted.Rollout)
	case s.Result.Rollout == "":
		s.Result.Rollout = wanted.Rollout
	}
	return false
}

func (s *sifter) objection(p Proposal, tenant Tenant, wanted Revision) (Code, string) {
	switch {
	case p.If.holds(wanted):
	case wanted.Exists():
		return PreconditionFailed, fmt.Sprintf("%s is at revision %d", subject("the", p.Tenant), wanted.Number)
	default:
		return PreconditionFailed, "there is " + subject("no", p.Tenant)
	}
	switch {
	case p.If.Base != 0 && p.If.Base != wanted.Number:
		return StaleBase, subject("the", p.Tenant) + " changed while its masked secrets were being filled in: send it again"
	case p.Deleted && !wanted.Exists() && tenant.Pending == 0:
		return NotFound, "there is " + subject("no", p.Tenant)
	case p.repeats(wanted.Content):
		return "", ""
	case tenant.Pending != 0:
		if rollout, _ := s.Rollout(tenant.Rollout); rollout.Entangled {
			return Entangled, fmt.Sprintf("rollout %s is passing hosts between %q and other tenants: wait for it, or abort it", rollout.ID, p.Tenant)
		}
	}
	if code, message := s.objectionToBlock(p, wanted); code != "" {
		return code, message
	}
	return s.objectionToUses(p)
}

// subject words a name: the tenant "shop", no profile "saas".
func subject(article, name string) string {
	if folder, rest, shared := strings.Cut(name, "/"); shared {
		return fmt.Sprintf("%s %s %q", article, strings.TrimSuffix(folder, "s"), rest)
	}
	return fmt.Sprintf("%s tenant %q", article, name)
}

// givesUp reports whether a host's owner drops it in this same change.
func (s *sifter) givesUp(owner, host string) bool {
	hosts, proposed := s.proposed[owner]
	return proposed && !slices.Contains(hosts, host) && slices.Contains(s.Wanted(owner).Hosts, host)
}
