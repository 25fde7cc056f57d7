package leader

import (
	"context"
	"slices"
	"time"

	"lintel/gossip"
	"lintel/node/cluster"
	"lintel/pipeline/ring"
	"lintel/raftfsm"
)

const (
	stewardTick = 100 * time.Millisecond
	// voterGrace is how long a voter may be dead before another gets its vote.
	voterGrace = 10 * time.Second
	// maxLag is how many entries behind a node may be, and count as caught up.
	maxLag = 128
)

// steward keeps the cluster in shape.
type steward struct {
	*term
	// The cluster, as of the current pass.
	members []cluster.Member
	applied uint64
	busy    bool // a rollout is running
	stocked bool // the fallback pool is
	now     time.Time
}

// tend gives a newcomer the log, then its vote, and last its ring: a node is
// not ready without a ring, so one that says it is ready already votes.
func (s *steward) tend(ctx context.Context) (time.Duration, error) {
	if err := s.cluster.State.Read(func(v raftfsm.View) {
		s.members, s.applied, s.now = s.cluster.MembersIn(v), v.Applied(), time.Now()
		_, s.busy = v.OldestRunning()
		s.stocked = v.PoolIsStocked()
	}); err != nil || len(s.members) == 0 {
		return stewardTick, err
	}
	if err := s.replicate(ctx); err != nil {
		return stewardTick, err
	}
	rings := s.planRings()
	if err := s.seatVoters(ctx, rings); err != nil {
		return stewardTick, err
	}
	if err := s.dismiss(ctx); err != nil {
		return stewardTick, err
	}
	if slices.ContainsFunc(s.members, func(m cluster.Member) bool { return m.Ring != rings[m.ID] }) {
		return stewardTick, s.record(ctx, raftfsm.Command{Rings: rings})
	}
	// Moving the leadership leaves the rings as they are.
	self := slices.IndexFunc(s.members, func(m cluster.Member) bool { return m.ID == s.cluster.Self() })
	if heir, ok := successor(s.members, s.cluster.Self(), s.now); ok && self >= 0 && aptitude(heir) > aptitude(s.members[self]) {
		return stewardTick, s.cluster.Replica.HandOver(ctx, heir.ID)
	}
	return stewardTick, nil
}

// replicate has the log copied to every member, and to nobody else.
func (s *steward) replicate(ctx context.Context) error {
	servers := s.cluster.Replica.Servers()
	for _, m := range s.members {
		if _, known := servers[m.ID]; !known {
			if err := s.cluster.Replica.SetServer(ctx, m.ID, false); err != nil {
				return err
			}
		}
		delete(servers, m.ID)
	}
	delete(servers, s.cluster.Self()) // a founder leads before it is enrolled
	for retired := range servers {
		if err := s.cluster.Replica.RemoveServer(ctx, retired); err != nil {
			return err
		}
	}
	return nil
}

func (s *steward) fit(m cluster.Member) bool {
	return inTouch(m, s.now) && m.Report.Applied >= m.Enrolled && m.Report.Applied+maxLag >= s.applied
}

func (s *steward) planRings() map[string]ring.Ring {
	// The leader leaves the canary only if the leadership cannot, and never in
	// mid-rollout, which would show an unproven change to one node more.
	canHandOver := slices.ContainsFunc(s.members, func(m cluster.Member) bool {
		return m.Votes && m.Primary() && !m.Leaving && m.Ring > ring.Canary && !m.Status.Gone() && m.ID != s.cluster.Self()
	})
	var nodes []ring.Node
	for _, m := range s.members {
		if !m.Primary() || m.Ring == ring.None && !s.fit(m) {
			continue
		}
		mayStay := m.Ring == ring.Canary && (canHandOver || s.busy)
		nodes = append(nodes, ring.Node{
			ID: m.ID, Zone: failureDomain(m), Ring: m.Ring, Dead: m.Status.Gone(), Drained: m.Drained,
			Spare: m.ID == s.cluster.Self() && !mayStay,
		})
	}
	rings := ring.Assign(nodes)
	for _, m := range s.members {
		if m.Fallback() && (m.Ring != ring.None || s.stocked && s.fit(m)) {
			rings[m.ID] = ring.Fallback
		}
	}
	return rings
}

func failureDomain(m cluster.Member) string { return m.Region + "/" + m.Zone }

func inTouch(m cluster.Member, now time.Time) bool {
	return m.Status == gossip.Alive && !asNode(m).Silent(now)
}

// aptitude ranks a node as leader. A change that kills the canary should not take the leader with it,
// and a witness or a fallback node is likely to be small and far away.
func aptitude(m cluster.Member) int {
	switch {
	case m.Leaving:
		return 0
	case m.Ring == ring.None || m.Fallback():
		return 1
	case m.Ring == ring.Canary:
		return 2
	}
	return 3
}

// successor picks the voter that could best lead instead of self.
func successor(members []cluster.Member, self string, now time.Time) (heir cluster.Member, ok bool) {
	for _, m := range members {
		if m.ID != self && m.Votes && inTouch(m, now) && (!ok || aptitude(m) >= aptitude(heir)) {
			heir, ok = m, true
		}
	}
	return heir, ok
}
