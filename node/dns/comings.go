package dns

import (
	"context"
	"slices"
	"time"

	"lintel/node/nap"
)

const (
	// settlePatience bounds how long the first queries wait for a node that has just started to look around.
	settlePatience = time.Second
	settlePoll     = 20 * time.Millisecond
	// maxLinger bounds how much of the TTL a node waits out before it stops, and newsDelay is what the
	// others need to hear that it will.
	maxLinger = 30 * time.Second
	newsDelay = time.Second
)

// Settle returns once this node knows how it and the others stand, or has had settlePatience to find out.
func (d *Directory) Settle(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, settlePatience)
	defer cancel()
	for d.Refresh() == nil {
		self, _ := d.self()
		settled := self.Health != Unready && !slices.ContainsFunc(d.Zone().Nodes, func(n Node) bool { return n.Health == Unheard })
		if settled || !nap.For(ctx, settlePoll) {
			return
		}
	}
}

// Linger returns for how long visitors may still be sent to this node after it has left DNS.
func (d *Directory) Linger() time.Duration {
	if d.Refresh() != nil {
		return 0
	}
	zone := d.Zone()
	if zone.Policy == nil {
		return 0
	}
	// One that has just been removed is no longer among the nodes.
	if self, member := d.self(); member && !zone.mayHaveNamed(self) {
		return 0
	}
	return min(time.Duration(zone.Policy.TTL), maxLinger) + newsDelay
}

func (z *Zone) mayHaveNamed(n Node) bool {
	if len(n.Addresses) == 0 || !n.serves() {
		return false
	}
	c := Client{IPv6: n.Addresses[0].Is6(), Region: n.Region}
	placed := c
	placed.Placement = []string{n.Region}
	return !n.Fallback || n.Withdrawn || z.Choose(c).Names(n) || z.Choose(placed).Names(n)
}

// AwaitDeparture returns when ctx ends, or as soon as visitors have nowhere better to go than a node that is withdrawn.
func (d *Directory) AwaitDeparture(ctx context.Context) {
	for d.Refresh() == nil {
		zone := d.Zone()
		if zone.Policy == nil || min(zone.Choose(Client{}).Tier, zone.Choose(Client{IPv6: true}).Tier) >= TierWithdrawn || !nap.For(ctx, refreshInterval) {
			return
		}
	}
}
