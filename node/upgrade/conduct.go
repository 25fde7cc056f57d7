package upgrade

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"lintel/gossip"
	"lintel/node/cluster"
	"lintel/pipeline"
	"lintel/pipeline/ring"
	"lintel/raftfsm"
)

const (
	// A node that has not reported for freshness gives no evidence, and after maxSilence it has failed.
	freshness  = 2 * time.Second
	maxSilence = 20 * time.Second
	// turnPatience bounds one node's way to a build, or back.
	turnPatience = 15 * time.Minute
)

// scene is all that the leader decides an upgrade's next step by.
type scene struct {
	raftfsm.Upgrade
	policy pipeline.Policy
	// silence is how long each member has not been heard from.
	silence map[string]time.Duration
	now     time.Time
}

// conduct gives out the turns whenever this node leads. It keeps nothing that a successor would need.
func conduct(ctx context.Context, c *cluster.Cluster, log *slog.Logger) {
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	for elected := time.Now(); ; {
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
		if leader, _ := c.Replica.Leader(); leader != c.Self() {
			elected = time.Now()
			continue
		}
		var s scene
		err := c.State.Read(func(v raftfsm.View) {
			if u := v.Upgrade(); u.Active() {
				s = scene{Upgrade: u, policy: v.Policy(), silence: silences(c.MembersIn(v), elected), now: time.Now()}
			}
		})
		if step, due := s.next(); due && err == nil {
			step.ID = s.ID
			_, err = c.Replica.Propose(ctx, raftfsm.Command{Upgrade: &step})
		}
		if err != nil {
			log.Debug("the upgrade's next step will be tried again", "error", err)
		}
	}
}

// silences counts a member that this leader has yet to hear from as not fresh, and silent since the election.
func silences(members []cluster.Member, elected time.Time) map[string]time.Duration {
	silence := map[string]time.Duration{}
	for _, m := range members {
		switch {
		case m.Heard.Before(elected):
			silence[m.ID] = freshness + time.Since(elected)
		case m.Status != gossip.Alive:
			silence[m.ID] = freshness + time.Since(m.Heard)
		default:
			silence[m.ID] = time.Since(m.Heard)
		}
	}
	return silence
}

func (s scene) next() (_ raftfsm.UpgradeStep, due bool) {
	s.Nodes = slices.DeleteFunc(slices.Clone(s.Nodes), func(n raftfsm.UpgradeNode) bool {
		_, member := s.silence[n.ID]
		return !member
	})
	switch s.State {
	case raftfsm.Upgrading:
		return s.forward()
	case raftfsm.UpgradeUndoing:
		return s.backward()
	default:
		return raftfsm.UpgradeStep{}, false
	}
}

func (s scene) forward() (_ raftfsm.UpgradeStep, due bool) {
	var (
		last, next *raftfsm.UpgradeNode
		wait       bool
	)
	for _, n := range s.Nodes {
		switch silence := s.silence[n.ID]; {
		case silence > maxSilence:
			return raftfsm.UpgradeStep{To: raftfsm.UpgradeUndoing, Reason: fmt.Sprintf("%s has been silent for %v", n.Name, maxSilence)}, true
		case n.State == raftfsm.NodeMoving && s.now.Sub(s.Changed) > turnPatience:
			return raftfsm.UpgradeStep{To: raftfsm.UpgradeUndoing, Reason: fmt.Sprintf("%s was not upgraded within %v", n.Name, turnPatience)}, true
		case n.State == raftfsm.NodeMoving || silence >= freshness: // to take one more down could cost the quorum
			wait = true
		case n.State == raftfsm.NodeUpgraded:
			last = &n
		case next == nil:
			next = &n
		}
	}
	if wait || last != nil && (next == nil || next.Ring != last.Ring) && s.now.Sub(s.Changed) < s.bake(last.Ring) {
		return raftfsm.UpgradeStep{}, false
	}
	if next == nil {
		return raftfsm.UpgradeStep{To: raftfsm.UpgradeComplete}, true
	}
	return raftfsm.UpgradeStep{Node: next.ID, To: raftfsm.NodeMoving}, !s.policy.Frozen
}

func (s scene) bake(r ring.Ring) time.Duration {
	if r == ring.Canary {
		return time.Duration(s.policy.CanaryBake)
	}
	return time.Duration(s.policy.WaveBake)
}

// backward does not wait for a node that is gone. That one finds its turn in the state when it comes back.
func (s scene) backward() (_ raftfsm.UpgradeStep, due bool) {
	for _, n := range slices.Backward(s.Nodes) {
		switch {
		case n.State == raftfsm.NodeMoving || n.State == raftfsm.NodeUpgraded:
			return raftfsm.UpgradeStep{Node: n.ID, To: raftfsm.NodeReturning}, true
		case n.State == raftfsm.NodeReturning && s.silence[n.ID] <= maxSilence && s.now.Sub(s.Changed) <= turnPatience:
			return raftfsm.UpgradeStep{}, false
		}
	}
	return raftfsm.UpgradeStep{To: raftfsm.UpgradeUndone}, true
}
