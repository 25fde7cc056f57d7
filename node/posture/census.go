package posture

import (
	"context"
	"iter"
	"slices"
	"strings"
	"time"

	"lintel/cache/tenant"
	"lintel/raftfsm"
)

const (
	// censusTime bounds the reading of the tenants.
	censusTime = 20 * time.Second
	// nearExpiry is how long a certificate must have left.
	nearExpiry = 14 * day
	// maxPlacements bounds the different sets of regions, and keptProfiles the profiles that are remembered.
	maxPlacements = 1000
	keptProfiles  = 1000
)

// Census is what was found among the wanted revisions. Its size does not depend on how many there are.
type Census struct {
	// Read tenants out of Total were looked at. Cut is set if time ran out before the end of all documents.
	Read, Total int
	Cut         bool
	// Groups and Certificates count all that were seen.
	Groups, Certificates int

	SingleOrigin, Unprobed, Expiring, FailingOrders Tally
	// Unknown are the documents that have no outline.
	Unknown Tally

	Placements        []Placement
	TooManyPlacements bool
}

// Tally counts findings, and keeps the first few.
type Tally struct {
	Count int
	First []Finding
}

// Finding is a tenant or a shared thing, by its whole name, and what is the matter with it.
type Finding struct {
	Name string
	// Holder is the document to mend: the tenant's own, or its profile.
	Holder  string
	Group   string
	Expires time.Time
	Error   string
}

// Placement is the tenants that are held to the same regions.
type Placement struct {
	Regions []string
	Tally
}

func (t *Tally) add(f Finding) {
	if t.Count++; len(t.First) < maxNamed {
		t.First = append(t.First, f)
	}
}

// addByExpiry keeps those that expire first.
func (t *Tally) addByExpiry(f Finding) {
	at, _ := slices.BinarySearchFunc(t.First, f.Expires.Add(1), func(kept Finding, end time.Time) int { return kept.Expires.Compare(end) })
	t.Count, t.First = t.Count+1, first(slices.Insert(t.First, at, f))
}

// state is what a census reads of a raftfsm.View.
type state interface {
	Subjects() iter.Seq2[string, raftfsm.Revision]
	TenantCount() int
	Wanted(name string) raftfsm.Revision
	UserCount(shared string) int
	UsesACME(raftfsm.Revision) bool
	WantsCertificate(host string) bool
	Issuance(host string) (raftfsm.Issuance, bool)
	Issuances() iter.Seq[raftfsm.Issuance]
	IssuanceCounts() map[raftfsm.IssuanceState]int
}

type profile struct {
	name    string
	outline tenant.Outline
}

type counter struct {
	Census
	state      state
	now        time.Time
	profiles   map[string]profile
	placements map[string]int // regions → the index in Placements
}

// takeCensus reads until ctx ends.
func takeCensus(ctx context.Context, s state, now time.Time) Census {
	c := counter{Census: Census{Total: s.TenantCount()}, state: s, now: now, profiles: map[string]profile{}, placements: map[string]int{}}
	for name, wanted := range s.Subjects() {
		if c.Cut = ctx.Err() != nil; c.Cut {
			break
		}
		if wanted.Exists() {
			c.document(name, wanted)
		}
	}
	c.orders(ctx)
	return c.Census
}

func (c *counter) document(name string, wanted raftfsm.Revision) {
	folder := tenant.Folder(name)
	switch folder {
	case "", tenant.Issued:
	case tenant.Profiles, tenant.Certificates:
		if c.state.UserCount(name) == 0 {
			return
		}
	default:
		return
	}
	outline, known := tenant.ParseOutline(wanted.Outline)
	if !known {
		c.Unknown.add(Finding{Name: name})
	}
	if !outline.Expires.IsZero() {
		c.certificate(name, wanted, outline.Expires)
	}
	if folder != "" {
		return
	}
	c.Read++
	if wanted.Regions != nil {
		c.placement(name, wanted.Regions)
	}
	if known {
		c.groups(name, outline, c.profileOf(wanted))
	}
}

func (c *counter) profileOf(wanted raftfsm.Revision) profile {
	i := slices.IndexFunc(wanted.Uses, func(name string) bool { return tenant.Folder(name) == tenant.Profiles })
	if i < 0 {
		return profile{}
	}
	p, kept := c.profiles[wanted.Uses[i]]
	if !kept {
		if len(c.profiles) == keptProfiles {
			clear(c.profiles)
		}
		p.name = wanted.Uses[i]
		p.outline, _ = tenant.ParseOutline(c.state.Wanted(p.name).Outline) // if it has none, that is counted in its turn
		c.profiles[p.name] = p
	}
	return p
}

func (c *counter) groups(name string, own tenant.Outline, under profile) {
	single := false
	for _, g := range own.GroupsOver(under.outline) {
		if g.Origins == tenant.Unlisted {
			continue
		}
		finding := Finding{Name: name, Holder: name, Group: g.Name}
		if own.Group(g.Name).Origins == tenant.Unlisted {
			finding.Holder = under.name
		}
		if c.Groups++; !g.Probed {
			c.Unprobed.add(finding)
		}
		if g.Origins < 2 && !single {
			single = true
			c.SingleOrigin.add(finding)
		}
	}
}

func (c *counter) placement(name string, regions []string) {
	key := strings.Join(regions, " ")
	i, seen := c.placements[key]
	if !seen {
		if i = len(c.Placements); i == maxPlacements {
			c.TooManyPlacements = true
			return
		}
		c.placements[key], c.Placements = i, append(c.Placements, Placement{Regions: regions})
	}
	c.Placements[i].add(Finding{Name: name})
}

func (c *counter) certificate(name string, wanted raftfsm.Revision, expires time.Time) {
	if c.Certificates++; expires.Sub(c.now) < nearExpiry && c.needsHelp(name, wanted) {
		c.Expiring.addByExpiry(Finding{Name: name, Expires: expires})
	}
}

// needsHelp is false of a certificate that issued ones have replaced, and of an issued one that nobody
// wants or whose renewal is not yet late: some authorities issue for less than nearExpiry.
func (c *counter) needsHelp(name string, wanted raftfsm.Revision) bool {
	switch tenant.Folder(name) {
	case tenant.Issued:
		host := tenant.ShortName(name)
		issuance, _ := c.state.Issuance(host)
		held := issuance.Held
		return c.state.WantsCertificate(host) && c.now.After(held.RenewAt.Add(held.NotAfter.Sub(held.RenewAt)/2))
	case "":
		return !c.state.UsesACME(wanted) || slices.ContainsFunc(wanted.Hosts, func(host string) bool {
			issuance, _ := c.state.Issuance(host)
			return !c.now.Before(issuance.Held.NotAfter)
		})
	}
	return true
}

// orders takes the count from the state, so only the names depend on there being time.
func (c *counter) orders(ctx context.Context) {
	var named Tally
	failing := c.state.IssuanceCounts()[raftfsm.Failed]
	for issuance := range c.state.Issuances() {
		if named.Count == min(failing, maxNamed) || ctx.Err() != nil {
			break
		}
		if issuance.State == raftfsm.Failed {
			named.add(Finding{Name: tenant.IssuedFor(issuance.Host), Error: issuance.Error})
		}
	}
	c.FailingOrders = Tally{Count: failing, First: named.First}
}
