package pipeline

import (
	"strings"
	"testing"
	"time"

	"lintel/pipeline/ring"
)

// rollOut runs a rollout over nodes that report at every tick, and returns how long it stayed in each ring, and its end.
func rollOut(t *testing.T, nodes []Node, placements ...Placement) (stays map[ring.Ring]time.Duration, end Decision) {
	var engine Engine
	now, index := time.Unix(1e9, 0), uint64(1)
	r := NewRollout("r", Intent{}, index, now)
	r.Add("shop")
	for _, p := range placements {
		r.Place(p)
	}
	stays = map[ring.Ring]time.Duration{}
	for range 2000 {
		now, stays[r.Reached] = now.Add(tick), stays[r.Reached]+tick
		for i := range nodes {
			nodes[i].Report, nodes[i].Heard = Report{Handled: index, Ring: nodes[i].Ring}, now
		}
		for _, d := range engine.Step(Cluster{Now: now, Policy: DefaultPolicy(), Nodes: nodes, Rollouts: []Rollout{r}}).Decisions {
			if d.Action != Advance {
				return stays, d
			}
			index++
			r.Advance(d.Stage, index)
		}
	}
	t.Fatal("the rollout did not end")
	return nil, Decision{}
}

func threeRings() []Node {
	return []Node{
		{ID: "a", Name: "a", Ring: 1, Region: "us"}, {ID: "b", Name: "b", Ring: 2, Region: "eu"}, {ID: "c", Name: "c", Ring: 3, Region: "eu"},
	}
}

func TestTheFirstRingToServeATenantBakesAsItsCanary(t *testing.T) {
	firstDead := threeRings()
	firstDead[1].Dead = true
	for name, c := range map[string]struct {
		nodes  []Node
		region string
		want   [2]int // seconds in each wave
	}{
		"the canary serves it":   {threeRings(), "us", [2]int{5, 5}},
		"the first wave does":    {threeRings(), "eu", [2]int{10, 5}},
		"the first wave is dead": {firstDead, "eu", [2]int{0, 10}},
	} {
		stays, end := rollOut(t, c.nodes, Placement{Regions: []string{c.region}})
		if got := [2]int{int(stays[2].Seconds()), int(stays[3].Seconds())}; got != c.want || end.Action != Finish {
			t.Errorf("%s: the waves took %v s, and it ended with %+v", name, got, end)
		}
	}
}

func TestATenantIsNotMovedToWhereNobodyServes(t *testing.T) {
	nodes := threeRings()
	nodes[1].Dead, nodes[2].Drained = true, true
	if _, end := rollOut(t, nodes, Placement{Regions: []string{"eu"}, Moves: true}); end.Action != Abandon || !strings.Contains(end.Reason, "to eu") {
		t.Errorf("a move ended with %+v", end)
	}
	if _, end := rollOut(t, nodes, Placement{Regions: []string{"eu"}}); end.Action != Finish {
		t.Errorf("a change to a tenant that is there already ended with %+v", end)
	}
}
