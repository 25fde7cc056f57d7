package upgrade

import (
	"context"
	"fmt"
	"slices"

	"lintel/raftfsm"
)

func (a *Agent) clusterUpgrade() (u raftfsm.Upgrade) {
	_ = a.Cluster.State.Read(func(v raftfsm.View) { u = v.Upgrade() }) // a state that fails ends the node
	return u
}

// takeTurn does what the cluster's upgrade asks of this node, and tells it what came of that.
func (a *Agent) takeTurn(ctx context.Context) {
	u, r := a.clusterUpgrade(), a.Record()
	asked, ours := u.StateOf(a.Cluster.Self()), r.Cluster == u.ID
	switch {
	case !ours && r.Cluster != "" && r.State == Baking:
		a.end(Complete, "") // the cluster has gone on to another, in which this node may have its turn
	case asked == "" || asked == raftfsm.NodeWaiting:
	case asked == raftfsm.NodeReturning:
		a.comeBack(ctx, u, r)
	case u.State == raftfsm.UpgradeComplete && ours && r.State == Baking:
		a.end(Complete, "")
	case u.State != raftfsm.Upgrading:
	case !ours:
		// A node that replays its log must not act on a turn that is long over.
		if asked == raftfsm.NodeMoving && a.Cluster.Sync(ctx) == nil && a.clusterUpgrade().Changed.Equal(u.Changed) {
			_ = a.begin(ctx, a.path, u.SHA256, u.ID) // the Record says why not; after another upgrade, it is tried again
		}
	case r.Reason != "":
		name := u.Nodes[slices.IndexFunc(u.Nodes, func(n raftfsm.UpgradeNode) bool { return n.ID == a.Cluster.Self() })].Name
		a.tell(ctx, raftfsm.UpgradeStep{ID: u.ID, To: raftfsm.UpgradeUndoing, Reason: fmt.Sprintf("on %s: %s", name, r.Reason)})
	case asked == raftfsm.NodeMoving && (r.State == Baking || r.State == Complete):
		a.tell(ctx, raftfsm.UpgradeStep{ID: u.ID, Node: a.Cluster.Self(), To: raftfsm.NodeUpgraded})
	}
}

func (a *Agent) comeBack(ctx context.Context, u raftfsm.Upgrade, r Record) {
	switch ours := r.Cluster == u.ID; {
	case ours && r.State.onProbation():
		a.fail("the cluster's upgrade was stopped: " + u.Reason)
	case !ours || r.State != Returning:
		a.tell(ctx, raftfsm.UpgradeStep{ID: u.ID, Node: a.Cluster.Self(), To: raftfsm.NodeReturned})
	}
}

// tell is tried again at the next tick, for as long as the state does not show it.
func (a *Agent) tell(ctx context.Context, step raftfsm.UpgradeStep) {
	if _, err := a.Cluster.Propose(ctx, raftfsm.Command{Upgrade: &step}); err != nil {
		a.log.Debug("cannot tell the cluster of the upgrade", "error", err)
	}
}
