package raftfsm

import (
	"fmt"
	"strings"
	"testing"

	"lintel/pipeline"
	"lintel/pipeline/ring"
)

func placed(regions ...string) Proposal {
	p := proposal("shop", "shop.test")
	p.Digest, p.Regions = "in "+strings.Join(regions, " "), regions
	return p
}

// whereabouts says which regions serve the canary's revision, which the next ring's, and which DNS names.
func (f *fixture) whereabouts() string {
	return see(f, func(v View) string {
		named, exists := v.RegionsOf("shop")
		return fmt.Sprint(v.RegionsFor("shop", v.Target("shop", ring.Canary).Serve), v.RegionsFor("shop", v.Target("shop", ring.Canary+1).Serve), named, exists)
	})
}

func TestARegionServesATenantUntilItsMoveIsComplete(t *testing.T) {
	f := newFixture(t)
	expect(f.t, "before it exists", f.whereabouts(), "[] [] [] false")
	f.ship(placed("eu"))
	expect(f.t, "at first", f.whereabouts(), "[eu] [eu] [eu] true")

	move := f.change(placed("us")).Rollout
	f.decide(move, pipeline.Advance)
	expect(f.t, "in the canary", f.whereabouts(), "[eu us] [eu] [eu] true")
	expect(f.t, "the rollout's placements", fmt.Sprint(f.rollout(move).Placements), "[{[us] true} {[eu us] false}]")
	f.decide(move, pipeline.Finish)
	expect(f.t, "complete", f.whereabouts(), "[us] [us] [us] true")
	f.decide(move, pipeline.Revert, "shop")
	expect(f.t, "gone back", f.whereabouts(), "[eu] [eu] [eu] true")

	f.ship(placed())
	f.decide(f.change(placed("us")).Rollout, pipeline.Advance)
	expect(f.t, "on its way from everywhere", f.whereabouts(), "[] [] [] true")
}
