package node

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"lintel/node/cluster"
	"lintel/node/reconcile"
	"lintel/node/rundir"
)

const (
	drainCheck = 100 * time.Millisecond
	// damageReminder is how often a node whose raft/ is damaged says so.
	damageReminder = time.Minute
	rejoinAdvice   = "To use this machine again, start it with an empty --data-dir and --join"
)

// takesSteered says whether other nodes may send their clients here.
func takesSteered(c *cluster.Cluster, agent *reconcile.Agent) func() bool {
	return func() bool { return agent.HasCaughtUp() && !c.Drained() && !c.Stopping() }
}

// followDrain tells the workers whether the node is drained, by a file that outlives this process.
func (n *node) followDrain(ctx context.Context, c *cluster.Cluster) {
	path := rundir.Of(n.dir.Path).Drained()
	for ctx.Err() == nil {
		_, changed := c.State.Applied()
		_, err := os.Stat(path)
		switch drained, marked := c.Drained(), err == nil; {
		case drained && !marked:
			err = os.WriteFile(path, nil, 0o600)
		case marked && !drained:
			err = os.Remove(path)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			n.config.Log.Warn("cannot tell the workers of a drain", "error", err)
		}
		time.Sleep(drainCheck)
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
}

// acceptDismissal sees to it that this data directory never serves again.
func (n *node) acceptDismissal(d *cluster.Dismissal) {
	n.config.Log.Warn("stopping: " + d.Reason + ". " + rejoinAdvice)
	identity, err := n.dir.Identity()
	if err == nil {
		identity.Dismissed = d.Reason
		err = n.dir.Keep(identity)
	}
	if err != nil {
		n.config.Log.Warn("at another start, this node will have to be told again", "error", err)
	}
}

// limp goes on watching over the serving processes until it is asked to stop. To exit would only have
// a supervisor start this process again and again, and perhaps end the workers with it.
func (n *node) limp(stop context.Context, damage error) {
	n.close()
	n.config.Supervisor.Ready("serving from the cache, and getting no changes: raft/ is damaged")
	advice := fmt.Sprintf("traffic is still served from the cache, but this node gets no changes. Stop it, move %s aside, and start it with --join; "+
		"with no other member, restore a backup into a new cluster", n.dir.Raft())
	for {
		n.config.Log.Error(advice, "cause", damage)
		select {
		case <-time.After(damageReminder):
		case <-n.master.Done():
			return
		case <-stop.Done():
			return
		}
	}
}
