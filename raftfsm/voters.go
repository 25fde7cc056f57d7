package raftfsm

import (
	"cmp"
	"slices"
)

// Candidate is a node as the choice of voters sees it.
type Candidate struct {
	ID     string
	Zone   string
	Votes  bool
	Leads  bool
	Canary bool
	// Fit is set if it is in touch and has caught up: only then can it gain a vote.
	Fit bool
	// Gone is set if it has been dead for long enough to lose its vote to another.
	Gone bool
}

// ChooseVoters returns the ids of the nodes that should vote: one, three or
// five, outside the canary and spread over zones where that is possible.
//
// The number follows the cluster's size, not how much of it is alive: a vote is
// taken from a dead node only to give it to a living one.
func ChooseVoters(nodes []Candidate) map[string]bool {
	eligible := slices.DeleteFunc(slices.Clone(nodes), func(n Candidate) bool { return !n.Votes && !n.Fit })
	seats := min(5, len(eligible)-(len(eligible)+1)%2)

	chosen, zones := map[string]bool{}, map[string]int{}
	for len(chosen) < seats {
		best := slices.MinFunc(eligible, func(a, b Candidate) int {
			return cmp.Or(
				preferFalse(chosen[a.ID], chosen[b.ID]),
				preferFalse(!a.Leads, !b.Leads),
				preferFalse(a.Gone, b.Gone),
				preferFalse(a.Canary, b.Canary),
				cmp.Compare(zones[a.Zone], zones[b.Zone]),
				preferFalse(!a.Votes, !b.Votes),
				cmp.Compare(a.ID, b.ID),
			)
		})
		chosen[best.ID] = true
		zones[best.Zone]++
	}
	return chosen
}

func preferFalse(a, b bool) int {
	switch {
	case a == b:
		return 0
	case b:
		return -1
	default:
		return 1
	}
}
