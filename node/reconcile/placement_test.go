package reconcile

import (
	"slices"
	"testing"

	"lintel/pipeline"
	"lintel/raftfsm"
)

func TestANodeOutsideAPlacementIsGivenNoDocument(t *testing.T) {
	r := lead(t)
	change := tenants("r", 1)
	change.Change.Proposals[0].Regions = []string{"eu"}
	begun := commit(t, r, change)
	var b batch
	read := func() {
		if err := r.State().Read(func(v raftfsm.View) { b = nextBatch(v, "self", place{}) }); err != nil {
			t.Fatal(err)
		}
	}
	if read(); len(b.indexes) != 1 || len(b.taste) > 0 {
		t.Errorf("before the canary it has %v, and tastes %+v", b.indexes, b.taste)
	}
	commit(t, r, raftfsm.Command{Decisions: []pipeline.Decision{{Rollout: "r", Step: begun, Action: pipeline.Advance}}})
	read()
	if c := b.serve[tenantsOnly][0]; c.Document != nil || c.Trial || c.Signpost == nil || !slices.Equal(c.Signpost.Regions, []string{"eu"}) {
		t.Errorf("the canary is given %+v", c)
	}
}
