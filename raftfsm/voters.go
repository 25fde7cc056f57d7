package raftfsm

import (
	"cmp"
	"slices"
)

// Candidate is a node as the choice of voters sees it.
type Candidate struct {
	ID string
	// Zone is a name within Region.
	Region, Zone string
	Votes        bool
	Leads        bool
	Canary       bool
	Witness      bool
	Fallback     bool
	// Fit is set if it is in touch and has caught up: only then can it gain a vote.
	Fit bool
	// Gone is set if it has been dead for long enough to lose its vote to another.
	Gone bool
}

type zone struct{ region, name string }

func (c Candidate) zone() zone { return zone{c.Region, c.Zone} }

// Tolerance is what a set of voters can lose, beyond those that are gone, and keep its quorum.
type Tolerance struct {
	// Voters is negative if the quorum is lost already.
	Voters int
	// Zone and Region are set if any one may fail as a whole.
	Zone, Region bool
}

// ToleranceOf judges these voters.
func ToleranceOf(voters []Candidate) Tolerance {
	spare := -(len(voters)/2 + 1)
	zones, regions := map[zone]int{}, map[string]int{}
	var inZone, inRegion int // the most
	for _, v := range voters {
		if !v.Gone {
			spare++
			zones[v.zone()]++
			regions[v.Region]++
			inZone, inRegion = max(inZone, zones[v.zone()]), max(inRegion, regions[v.Region])
		}
	}
	return Tolerance{Voters: spare, Zone: inZone <= spare, Region: inRegion <= spare}
}

// ChooseVoters returns the ids of the nodes that should vote: one, three or five, spread over
// regions, then over zones, and then outside the canary.
//
// The number follows the cluster's size, but three are chosen over five where they can lose
// more: a region or a zone that five could not, or a voter, if the other two are gone.
func ChooseVoters(nodes []Candidate) map[string]bool {
	eligible := slices.DeleteFunc(slices.Clone(nodes), func(n Candidate) bool { return !n.Votes && !n.Fit })
	most := 5
	// Fallback nodes only make up three.
	if primary := slices.DeleteFunc(slices.Clone(eligible), func(n Candidate) bool { return n.Fallback }); living(primary) >= 3 {
		eligible = primary
	} else if len(primary) < len(eligible) {
		most = 3
	}
	seats := min(most, len(eligible)-(len(eligible)+1)%2)
	// The only voter leads, which a witness or a fallback node should not.
	if seats == 1 && slices.ContainsFunc(eligible, func(n Candidate) bool { return !n.Witness && !n.Fallback && !n.Gone }) {
		eligible = slices.DeleteFunc(eligible, func(n Candidate) bool { return n.Witness || n.Fallback })
	}
	voters := seat(eligible, seats)
	if len(voters) == 5 {
		three, five := ToleranceOf(voters[:3]), ToleranceOf(voters)
		if cmp.Or(preferFalse(five.Region, three.Region), preferFalse(five.Zone, three.Zone), cmp.Compare(five.Voters, three.Voters)) < 0 {
			voters = voters[:3]
		}
	}
	chosen := map[string]bool{}
	for _, v := range voters {
		chosen[v.ID] = true
	}
	return chosen
}

func living(nodes []Candidate) (count int) {
	for _, n := range nodes {
		if !n.Gone {
			count++
		}
	}
	return count
}

// seat takes voters out of waiting, each the best to add to those before it.
func seat(waiting []Candidate, seats int) (voters []Candidate) {
	zones, regions := map[zone]int{}, map[string]int{}
	for len(voters) < seats {
		best := slices.MinFunc(waiting, func(a, b Candidate) int {
			return cmp.Or(
				preferFalse(!a.Leads, !b.Leads),
				preferFalse(a.Gone, b.Gone),
				preferFalse(a.Fallback, b.Fallback),
				cmp.Compare(regions[a.Region], regions[b.Region]),
				cmp.Compare(zones[a.zone()], zones[b.zone()]),
				preferFalse(!a.Witness, !b.Witness),
				preferFalse(a.Canary, b.Canary),
				preferFalse(!a.Votes, !b.Votes),
				cmp.Compare(a.ID, b.ID),
			)
		})
		voters, waiting = append(voters, best), slices.DeleteFunc(waiting, func(n Candidate) bool { return n.ID == best.ID })
		zones[best.zone()]++
		regions[best.Region]++
	}
	return voters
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
