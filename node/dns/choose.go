package dns

import (
	"net/netip"
	"slices"
)

// maxAddresses bounds an answer. Eight of IPv6 fit in 512 bytes beside any name.
const maxAddresses = 8

// Health is how a node looks from here.
type Health string

// The healths.
const (
	Fit        Health = "fit"
	Overloaded Health = "overloaded"
	Unready    Health = "not_ready" // it is alive, and says that it cannot serve
	Unheard    Health = "unheard"   // this node has only just started
	Dead       Health = "dead"
)

// Node is a member that serves traffic.
type Node struct {
	Name, Region string
	Fallback     bool
	Addresses    []netip.Addr
	Health       Health
	// Withdrawn is set if it is drained or stopping.
	Withdrawn bool
}

// Tier is where an answer comes from. The first that has an address is taken.
type Tier int

// The tiers.
const (
	TierPrimary    Tier = iota // fit primary nodes, and in an overflow fit fallback ones too
	TierUnheard                // primary nodes that are not yet known to be unwell
	TierFallback               // fit fallback nodes
	TierOverloaded             // they still serve
	TierLastResort             // the policy's addresses
	TierWithdrawn              // those that still serve
	TierUnhealthy              // all that are not withdrawn
	TierAny
	// Tiers is how many there are, and the Tier of a Choice with no address.
	Tiers
)

func (t Tier) String() string {
	return [...]string{"primary", "unheard", "fallback", "overloaded", "last_resort", "withdrawn", "unhealthy", "any", "none"}[t]
}

// Client is who asks, and for what.
type Client struct {
	IPv6 bool
	// Region is the nearest, or empty if that is not known.
	Region string
	// Placement has the only regions that may be named. Nil is all, and the last resort too.
	Placement []string
	// PoolLacks is set if the fallback pool has no revision of the tenant. PoolPlacement is that of the one that it has.
	PoolLacks     bool
	PoolPlacement []string
}

// Lags reports whether a node would not serve the client's tenant because it runs older revisions.
func (c Client) Lags(n Node) bool {
	return n.Fallback && (c.PoolLacks || c.PoolPlacement != nil && !slices.Contains(c.PoolPlacement, n.Region))
}

// Admits reports whether a node may be named to the client at all.
func (c Client) Admits(n Node) bool {
	return len(n.Addresses) > 0 && (c.Placement == nil || slices.Contains(c.Placement, n.Region))
}

// Choice is all the addresses that are equally good for a client.
type Choice struct {
	Tier      Tier
	Addresses []netip.Addr
}

// choose takes the best tier that has an address of the client's family, and of that the client's region, if it is there.
func choose(nodes []Node, lastResort []netip.Addr, c Client) Choice {
	if c.Placement != nil {
		lastResort = nil
	}
	overflow := overflows(nodes, c)
	best, otherFamily := Tiers, Tiers
	consider := func(tier Tier, addresses []netip.Addr) {
		for _, a := range addresses {
			if a.Is6() == c.IPv6 {
				best = min(best, tier)
			} else {
				otherFamily = min(otherFamily, tier)
			}
		}
	}
	consider(TierLastResort, lastResort)
	for _, n := range nodes {
		if c.Admits(n) {
			consider(c.tierOf(n, overflow), n.Addresses)
		}
	}
	// Clients prefer IPv6, so a worse answer there would draw them from a better one. Many have only
	// IPv4, so there anything that serves is worth naming.
	if best > otherFamily && (c.IPv6 || best >= TierWithdrawn) {
		return Choice{Tier: Tiers}
	}
	if best == TierLastResort {
		return Choice{best, c.appendOwnFamily(nil, lastResort)}
	}
	return c.nearest(nodes, best, overflow)
}

// nearest chooses among the nodes of one tier. As with tiers, IPv6 is not to draw a client out of its region.
func (c Client) nearest(nodes []Node, tier Tier, overflow bool) Choice {
	var (
		near, far []netip.Addr
		anyNear   bool
	)
	for _, n := range nodes {
		switch {
		case !c.Admits(n) || c.tierOf(n, overflow) != tier:
		case c.Region != "" && n.Region == c.Region && tier < TierUnhealthy:
			near, anyNear = c.appendOwnFamily(near, n.Addresses), true
		default:
			far = c.appendOwnFamily(far, n.Addresses)
		}
	}
	if near == nil && anyNear && c.IPv6 {
		return Choice{Tier: Tiers}
	} else if near == nil {
		near = far
	}
	slices.SortFunc(near, netip.Addr.Compare)
	return Choice{tier, slices.Compact(near)}
}

func (c Client) appendOwnFamily(to, addresses []netip.Addr) []netip.Addr {
	for _, a := range addresses {
		if a.Is6() == c.IPv6 {
			to = append(to, a)
		}
	}
	return to
}

// overflows reports whether the primary pool needs help: a node is overloaded, and no more than half are fit.
// Deaths alone do not call for it while the survivors cope, since the fallback pool runs older revisions.
func overflows(nodes []Node, c Client) bool {
	var all, fit, overloaded int
	for _, n := range nodes {
		if n.Fallback || n.Withdrawn || !c.Admits(n) {
			continue
		}
		switch all++; n.Health {
		case Fit:
			fit++
		case Overloaded:
			overloaded++
		}
	}
	return overloaded > 0 && fit > 0 && 2*fit <= all
}

func (n Node) serves() bool { return n.Health == Fit || n.Health == Overloaded }

func (c Client) tierOf(n Node, overflow bool) Tier {
	switch {
	case c.Lags(n):
		return TierAny
	case n.Withdrawn && n.serves():
		return TierWithdrawn
	case n.Withdrawn:
		return TierAny
	case n.Health == Fit && (!n.Fallback || overflow):
		return TierPrimary
	case n.Health == Fit:
		return TierFallback
	case n.Health == Unheard && !n.Fallback:
		return TierUnheard
	case n.Health == Overloaded:
		return TierOverloaded
	}
	return TierUnhealthy
}

// Names reports whether one of the node's addresses is chosen.
func (c Choice) Names(n Node) bool {
	return slices.ContainsFunc(n.Addresses, func(a netip.Addr) bool { return slices.Contains(c.Addresses, a) })
}

// draw shuffles addresses, and returns those of one answer. random is as rand.IntN.
func draw(addresses []netip.Addr, random func(n int) int) []netip.Addr {
	drawn := addresses[:min(len(addresses), maxAddresses)]
	for i := range drawn {
		j := i + random(len(addresses)-i)
		addresses[i], addresses[j] = addresses[j], addresses[i]
	}
	return drawn
}
