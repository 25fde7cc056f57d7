package leader

import (
	"context"
	"slices"

	"lintel/gossip"
	"lintel/node/cluster"
	"lintel/pipeline/ring"
	"lintel/raftfsm"
)

// seatVoters gives votes before it takes any, and takes those of the absent first, so that the
// quorum never narrows on the way.
func (s *steward) seatVoters(ctx context.Context, rings map[string]ring.Ring) error {
	var candidates []raftfsm.Candidate
	for _, m := range s.members {
		if !m.Leaving {
			candidates = append(candidates, raftfsm.Candidate{
				ID: m.ID, Region: m.Region, Zone: m.Zone, Votes: m.Votes, Leads: m.ID == s.cluster.Self(),
				Canary: rings[m.ID] == ring.Canary, Witness: m.Witness, Fallback: m.Fallback(),
				Fit: s.fit(m), Gone: m.Status.Gone() && s.now.Sub(m.Since) > voterGrace && asNode(m).Silent(s.now),
			})
		}
	}
	chosen := raftfsm.ChooseVoters(candidates)
	for _, due := range []func(cluster.Member) bool{
		func(m cluster.Member) bool { return chosen[m.ID] },
		func(m cluster.Member) bool { return !s.fit(m) },
		s.fit,
	} {
		for i, m := range s.members {
			if m.Votes != chosen[m.ID] && m.ID != s.cluster.Self() && due(m) {
				if err := s.turnVote(ctx, i); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// turnVote gives a member a vote or takes it, unless that would leave too few in touch for a quorum.
func (s *steward) turnVote(ctx context.Context, i int) error {
	after := slices.Clone(s.members)
	after[i].Votes = !after[i].Votes
	for j, m := range after {
		if m.ID != s.cluster.Self() && !inTouch(m, s.now) {
			after[j].Status = gossip.Suspect
		}
	}
	if cluster.Tolerance(after).Voters < 0 {
		return nil
	}
	m := &s.members[i]
	if err := s.cluster.Replica.SetServer(ctx, m.ID, !m.Votes); err != nil {
		return err
	}
	m.Votes = !m.Votes
	s.log.Info("changed the voters", "node", m.Name, "votes", m.Votes)
	return nil
}

// dismiss removes the nodes that are leaving, once they have no vote and so can stop at no cost.
func (s *steward) dismiss(ctx context.Context) error {
	for _, m := range s.members {
		if m.Leaving && !m.Votes {
			if err := s.record(ctx, raftfsm.Command{Move: &raftfsm.Move{Node: m.ID, Kind: raftfsm.Remove}}); err != nil {
				return err
			}
			s.log.Info("removed a node", "node", m.Name)
		}
	}
	return nil
}
