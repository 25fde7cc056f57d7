package cluster

import (
	"context"
	"crypto/rand"
	"fmt"
	mathrand "math/rand/v2"
	"strconv"
	"strings"
	"time"

	"lintel/node/clusterport"
	"lintel/node/nap"
	"lintel/raftfsm"
)

// formerCall asks a node what View.Former says of an id. Any may answer, as that is never undone.
const formerCall call[string, string] = "/v1/former"

const (
	standingInterval = 500 * time.Millisecond
	standingTimeout  = 2 * time.Second
)

// Dismissal is what Run returns when this node has ceased to be a member.
type Dismissal struct{ Reason string }

func (d *Dismissal) Error() string { return d.Reason }

// Dismissed reports whether Run has ended, or is ending, with a Dismissal.
func (c *Cluster) Dismissed() bool { return c.dismissal.Load() != nil }

// IsWitness reports whether this node only votes.
func (c *Cluster) IsWitness() bool { return c.config.Self.Witness }

// IsFallback reports whether this node is in the fallback pool.
func (c *Cluster) IsFallback() bool { return c.config.Self.Fallback() }

// Drained reports whether this node has been taken out of traffic. It needs no quorum.
func (c *Cluster) Drained() bool {
	var self raftfsm.Node
	_ = c.State.Read(func(v raftfsm.View) { self, _ = v.Node(c.Self()) }) // a state that cannot be read ends the node
	return self.Drained
}

// awaitDismissal returns when ctx ends, or this node is known not to belong any more. No leader
// writes to such a node, so it has to ask.
func (c *Cluster) awaitDismissal(ctx context.Context, cluster string) {
	for ctx.Err() == nil {
		if reason := c.findDismissal(ctx, cluster); reason != "" {
			c.dismissal.Store(&Dismissal{reason})
			return
		}
		nap.For(ctx, standingInterval)
	}
}

func (c *Cluster) findDismissal(ctx context.Context, cluster string) string {
	ctx, cancel := context.WithTimeout(ctx, standingTimeout)
	defer cancel()
	// Whoever does not answer has said nothing against this node.
	reason, _ := c.former(ctx, c.Self())
	if reason == "" && c.Replica.Leaderless() > 0 {
		for id := range c.gossip.Living() {
			reason, _ = formerCall.send(ctx, c, id, c.Self())
			break
		}
	}
	// Former members may have a quorum among themselves, so this is asked even with a leader.
	if lost := c.lostAddresses(); reason == "" && len(lost) > 0 {
		address := lost[mathrand.N(len(lost))]
		if other, _ := clusterport.ClusterAt(ctx, c.config.Port.Keys(), address); supersedes(other, cluster) {
			reason = "this node's cluster has been recovered without it, and goes on at " + address
		}
	}
	return reason
}

func (c *Cluster) former(_ context.Context, id string) (reason string, err error) {
	err = c.State.Read(func(v raftfsm.View) { reason = v.Former(id) })
	return reason, err
}

// RecoveredID returns the id that a cluster takes when it is recovered: ORIGIN.RECOVERIES.RANDOM.
// Being another, it shuts the former members out, and they can read from it why.
func RecoveredID(id string) string {
	origin, recoveries := lineage(id)
	return fmt.Sprintf("%s.%d.%.8s", origin, recoveries+1, rand.Text())
}

func lineage(id string) (origin string, recoveries int) {
	origin, rest, _ := strings.Cut(id, ".")
	count, _, _ := strings.Cut(rest, ".")
	recoveries, _ = strconv.Atoi(count) // none is 0
	return origin, recoveries
}

func supersedes(other, own string) bool {
	otherOrigin, otherRecoveries := lineage(other)
	origin, recoveries := lineage(own)
	return otherOrigin == origin && otherRecoveries > recoveries
}
