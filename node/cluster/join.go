package cluster

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"lintel/gossip"
	"lintel/node/clusterport"
	"lintel/node/nap"
	"lintel/raftfsm"
)

const (
	joinInterval = 250 * time.Millisecond
	// A node that has found no member for this long after its start says so.
	quietJoining = time.Second
)

// findCluster returns the id of the cluster to take part in. A node with seeds
// waits for one of them for ever: founding instead could split a cluster in two.
func (c *Cluster) findCluster(ctx context.Context) (string, error) {
	id := c.config.ClusterID
	switch {
	case id != "":
		return id, nil
	case len(c.config.Seeds) == 0:
		if err := c.Replica.Found(); err != nil {
			return "", fmt.Errorf("cannot found a cluster: %w", err)
		}
		id = rand.Text()
		c.config.Log.Info("founded a cluster; other nodes join it with --join " + c.config.Self.Cluster)
	default:
		c.retry(ctx, "cannot join yet; will keep trying", func() (err error) {
			id, err = c.askSeeds(ctx)
			return err
		})
		if id == "" {
			return "", nil
		}
	}
	if err := c.config.KeepClusterID(id); err != nil {
		return "", err
	}
	c.config.Port.SetCluster(id)
	return id, nil
}

func (c *Cluster) askSeeds(ctx context.Context) (string, error) {
	var failures []string
	for _, seed := range c.config.Seeds {
		id, err := clusterport.ClusterAt(ctx, c.config.Port.Keys(), seed)
		if err == nil {
			return id, nil
		}
		failures = append(failures, fmt.Sprintf("--join %s: %v", seed, err))
	}
	return "", errors.New(strings.Join(failures, "; "))
}

// enrol has the cluster record this node as it now is. It runs at every start.
func (c *Cluster) enrol(ctx context.Context) {
	c.retry(ctx, "not in touch with the cluster yet; will keep trying", func() error {
		result, err := c.requestEnrolment(ctx)
		if err != nil {
			return err
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.turnedAway = ""; result.Refused {
			c.turnedAway = result.Rejections[0].Message
			return errors.New(c.turnedAway)
		}
		return nil
	})
}

// TurnedAway says why the cluster will not have this node, if it has said so.
func (c *Cluster) TurnedAway() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.turnedAway
}

func (c *Cluster) requestEnrolment(ctx context.Context) (raftfsm.Result, error) {
	if leader, _ := c.Replica.Leader(); leader != "" {
		return c.admit(ctx, c.config.Self)
	}
	// No leader has called, as none does a newcomer, so any member must ask for it.
	for id, address := range c.gossip.Living() {
		if err := c.probeNewcomer(ctx, c.Self(), address); err != nil {
			if c.config.Port.Keys() != nil {
				// Early in a rotation a member takes connections under the new secret, but seals its packets with the old.
				err = fmt.Errorf("%w. If the cluster secret is being rotated, join with the old one, or wait until that has ended", err)
			}
			return raftfsm.Result{}, fmt.Errorf("this node reaches the member at %s by TCP, but not by UDP; let UDP through to the --cluster port of both, and check that member's --advertise: %w", address, err)
		}
		return enrolCall.send(ctx, c, id, c.config.Self)
	}
	if len(c.config.Seeds) > 0 {
		if id, err := c.askSeeds(ctx); err != nil {
			return raftfsm.Result{}, err
		} else if c.config.ClusterID != "" && id != c.config.ClusterID {
			return raftfsm.Result{}, errors.New("--join leads to another cluster than this data directory's; to join that one, use a new --data-dir")
		}
	}
	return raftfsm.Result{}, errors.New("no other member answers")
}

// admit enrols a node. One that was wiped comes back with a new id, and takes
// over its old name if the bearer of that name is gone, or had its very address.
func (c *Cluster) admit(ctx context.Context, node raftfsm.Node) (raftfsm.Result, error) {
	conn, err := c.config.Port.Dial(ctx, clusterport.Calls, node.Cluster, node.ID)
	if err != nil {
		return raftfsm.Result{}, fmt.Errorf("%s cannot reach this node by TCP at %s; check --advertise: %w", c.config.Self.Name, node.Cluster, err)
	}
	conn.Close()
	if err := c.probeNewcomer(ctx, node.ID, node.Cluster); err != nil {
		return raftfsm.Result{}, fmt.Errorf("%s reaches this node at %s by TCP, but not by UDP; let UDP through to the --cluster port, and check --advertise: %w", c.config.Self.Name, node.Cluster, err)
	}
	members, err := c.Members()
	if err != nil {
		return raftfsm.Result{}, err
	}
	enrolment := raftfsm.Enrolment{Node: node}
	for _, m := range members {
		if m.ID != node.ID && m.Name == node.Name && (m.Status.Gone() || m.Cluster == node.Cluster) {
			enrolment.Replaces = m.ID
		}
	}
	return c.Propose(ctx, raftfsm.Command{Enrol: &enrolment})
}

// probeNewcomer checks UDP to an address, unless the node is a member already:
// one that restarts must get back in whatever the state of the network.
func (c *Cluster) probeNewcomer(ctx context.Context, node, address string) error {
	known := false
	if err := c.State.Read(func(v raftfsm.View) { _, known = v.Node(node) }); err != nil || known || address == c.config.Self.Cluster {
		return err
	}
	return c.config.Port.Probe(ctx, address)
}

// retry calls try until it succeeds or ctx ends, and logs each cause once.
func (c *Cluster) retry(ctx context.Context, message string, try func() error) {
	start, logged := time.Now(), ""
	for pause := 10 * time.Millisecond; ; pause = min(2*pause, joinInterval) {
		err := try()
		if err == nil || ctx.Err() != nil {
			return
		}
		if err.Error() != logged && time.Since(start) > quietJoining {
			logged = err.Error()
			c.config.Log.Warn(message, "cause", logged)
		}
		if !nap.For(ctx, pause) {
			return
		}
	}
}

// lostAddresses returns where gossip should look for members that it cannot see.
func (c *Cluster) lostAddresses() []string {
	members, _ := c.Members() // with no members to read, the seeds are still worth a try
	var lost []string
	for _, m := range members {
		if m.Status != gossip.Alive {
			lost = append(lost, m.Cluster)
		}
	}
	if len(lost) > 0 || len(c.gossip.Living()) == 0 {
		lost = append(lost, c.config.Seeds...)
	}
	slices.Sort(lost)
	return slices.DeleteFunc(slices.Compact(lost), func(address string) bool { return address == c.config.Self.Cluster })
}
