package master_test

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"

	"lintel/node/master"
	"lintel/node/rundir"
	"lintel/node/taster"
)

func TestATenantIsServedChangedRolledBackAndRemoved(t *testing.T) {
	s := newSite(t).attach()
	first, second := s.trials(1, origin(t, "one"), "shop"), s.trials(2, origin(t, "two"), "shop")

	must(s.Stage(s.ctx, first))(t)
	if _, err := s.get("shop"); err == nil {
		t.Fatal("a staged revision is served")
	}
	must(s.Apply(s.ctx, first, []byte("mark")))(t)
	if got := s.placement("shop"); got.Revision != 1 || !got.Loaded || len(got.Shard) != 2 {
		t.Errorf("placement before any request: %+v", got)
	}
	s.expect("shop", "one")
	s.apply(second)
	s.expect("shop", "two")
	first[0].Trial, first[0].Rollback = false, true
	s.apply(first)
	s.apply(first)
	s.expect("shop", "one")
	if got := s.status(); got.Translations != 2 || got.Tenants != 1 || got.Loaded != 1 || s.mark() != "mark" || !got.Serving {
		t.Errorf("status: %+v", got)
	}
	eventually(t, "each revision's requests are counted", func() bool {
		requests := map[uint64]uint64{}
		for _, tally := range s.observe().Tallies {
			requests[tally.Revision] += tally.Requests
		}
		return requests[1] == 2 && requests[2] == 1
	})

	s.apply([]master.Change{{Tenant: "shop"}})
	if _, err := s.get("shop"); err == nil {
		t.Error("a removed tenant is served")
	}
	must(s.Apply(s.ctx, nil, []byte("later")))(t)
	if got := s.status(); got.Tenants != 0 || s.mark() != "later" {
		t.Errorf("status: %+v", got)
	}
	eventually(t, "the tenant is released", func() bool { return s.status().Loaded == 0 })
}

func TestWhatIsNotATrialLoadsAtItsFirstRequest(t *testing.T) {
	s := newSite(t).attach()
	changes := s.trials(1, origin(t, "ok"), "shop")
	changes[0].Trial = false
	s.apply(changes)
	if s.placement("shop").Loaded {
		t.Error("loaded before any request")
	}
	s.expect("shop", "ok")
	eventually(t, "it is loaded", func() bool { return s.placement("shop").Loaded })
}

func TestOnlyTheBadDocumentIsRefused(t *testing.T) {
	s := newSite(t).attach()
	changes := s.trials(1, origin(t, "ok"), "good", "bad")
	changes[1].Document = []byte(`{"hosts": 7}`)
	refusals := must(s.Apply(s.ctx, changes, nil))(t)
	if len(refusals) != 1 || refusals[0].Tenant != "bad" || !strings.Contains(refusals[0].Reason, "hosts") {
		t.Errorf("refusals: %+v", refusals)
	}
	s.expect("good", "ok")
	if got := s.placement("bad"); got.Revision != 0 {
		t.Errorf("the refused tenant is placed: %+v", got)
	}

	if _, err := s.Apply(s.ctx, []master.Change{{Tenant: "good", Revision: 2, Document: []byte{}}}, nil); err == nil {
		t.Error("an empty document was accepted")
	}
	s.expect("good", "ok")
}

func TestABigSetIsAppliedWholeAndASampleIsHeld(t *testing.T) {
	s := newSite(t).attach()
	names := make([]string, 4200) // more than one batch
	for i := range names {
		names[i] = fmt.Sprint("t", i)
	}
	must(s.Apply(s.ctx, s.trials(1, origin(t, "ok"), names...), []byte("all")))(t)
	if got := s.status(); got.Tenants != len(names) || s.mark() != "all" || got.Loaded > 512 {
		t.Errorf("status: %+v", got)
	}
	eventually(t, "a sample is held", func() bool { return s.status().Loaded >= 256 })
	s.expect(names[0], "ok")
	s.expect(names[len(names)-1], "ok")
}

func TestSamplesThatExceedOneMessageAreTasted(t *testing.T) {
	s := newSite(t).attach()
	tooLong := taster.Sample{Name: "long", Document: bytes.Repeat([]byte{' '}, 2<<20)}
	samples := append(slices.Repeat([]taster.Sample{tooLong}, 17),
		taster.Sample{Name: "last", Document: []byte(`{"hosts": ["a.test"], "origins": ["http://127.0.0.1:1"]}`)})
	verdicts := must(s.Taste(s.ctx, samples))(t)
	if len(verdicts) != len(samples) || len(verdicts[16].Errors) == 0 || verdicts[17].Name != "last" {
		t.Errorf("verdicts: %+v", verdicts)
	}
}

func TestAReplacementHoldsTheTrialsUntilTheyEnd(t *testing.T) {
	s := newSite(t)
	s.config.Workers = 1
	changes := s.attach().trials(1, origin(t, "ok"), "shop")
	s.apply(changes)
	s.replace(rundir.Worker, 0, syscall.SIGKILL)
	eventually(t, "the replacement has loaded the trial", func() bool { return s.placement("shop").Loaded })

	changes[0].Trial = false
	s.apply(changes)
	s.replace(rundir.Worker, 0, syscall.SIGKILL)
	deaths := s.observe().Deaths
	if len(deaths) != 2 || !slices.Equal(deaths[0].Trials, []master.Trial{{Tenant: "shop", Revision: 1}}) || deaths[1].Trials != nil {
		t.Errorf("deaths: %+v", deaths)
	}
}

func TestAStoppedWorkerHoldsUpNothingAndIsReplaced(t *testing.T) {
	s := newSite(t).attach()
	s.apply(s.trials(1, origin(t, "one"), "shop"))
	shard := s.placement("shop").Shard
	s.signal(rundir.Worker, shard[0], syscall.SIGSTOP)

	s.apply(s.trials(2, origin(t, "two"), "shop"))
	s.apply(s.trials(1, origin(t, "one"), "other"))
	eventually(t, "it is found to hang", func() bool { return len(s.observe().Deaths) > 0 })
	if deaths := s.observe().Deaths; len(deaths) != 1 || deaths[0].Index != shard[0] || !strings.Contains(deaths[0].Cause, "hung") {
		t.Errorf("deaths: %+v", deaths)
	}
	eventually(t, "nobody is a suspect", func() bool { return len(must(s.Observe(s.ctx))(t).Suspects) == 0 })
	s.expect("shop", "two")
}

func scriptedSite(t *testing.T) *site {
	s := newSite(t)
	s.config.NodeID, s.config.Workers = scripted, 2
	return s.attach()
}

func TestOnlyADeathThatComesBackRefusesAndOnlyTheGuilty(t *testing.T) {
	s := scriptedSite(t)
	url := origin(t, "ok")
	s.apply(s.trials(1, url, "bystander"))
	before := s.children()[1:]

	refusals := must(s.Apply(s.ctx, s.trials(1, url, "a", "b", "lethal", "c", "d", "unloadable"), nil))(t)
	want := []master.Refusal{
		{Tenant: "lethal", Revision: 1, Reason: "2 workers died while loading it (exit status 3)"},
		{Tenant: "unloadable", Revision: 1, Reason: "a worker could not load it: out of luck"},
	}
	if !slices.Equal(refusals, want) || s.status().Tenants != 5 {
		t.Errorf("refusals: %+v, status: %+v", refusals, s.status())
	}
	seen := must(s.Observe(s.ctx))(t)
	if len(seen.Deaths) != 2 || seen.Deaths[0].Trials != nil || !slices.Equal(seen.Vetoes, []master.Veto{master.Veto(want[0])}) {
		t.Errorf("observed: %+v", seen)
	}
	if after := s.children()[1:]; after[0] != before[0] && after[1] != before[1] {
		t.Error("both workers of the shard died")
	}

	s.apply(s.trials(1, url, "lethal-once"))
	if deaths := s.observe().Deaths; len(deaths) != 1 {
		t.Errorf("deaths: %+v", deaths)
	}
}

func TestAChangeThatKillsMastersIsNotTriedForEver(t *testing.T) {
	s := newSite(t)
	s.config.NodeID, s.config.Workers = scripted, 1
	if _, err := s.attach().Apply(s.ctx, s.trials(1, origin(t, "ok"), "regicide"), nil); err == nil {
		t.Fatal("it was applied")
	}
	deaths := s.observe().Deaths
	if len(deaths) != 2 {
		t.Fatalf("deaths: %+v", deaths)
	}
	for _, death := range deaths {
		if death.Role != rundir.Master || !slices.Equal(death.Trials, []master.Trial{{Tenant: "regicide", Revision: 1}}) {
			t.Errorf("death: %+v", death)
		}
	}
}

func TestATenantIsDescribedByEitherWorkerOfItsShard(t *testing.T) {
	s := newSite(t).attach()
	s.apply(s.trials(1, origin(t, "one"), "shop"))
	if _, found, err := s.Describe(s.ctx, "nobody"); found || err != nil {
		t.Errorf("a tenant that does not exist: found is %v (%v)", found, err)
	}
	s.signal(rundir.Worker, s.placement("shop").Shard[0], syscall.SIGSTOP)
	eventually(t, "the other worker describes it", func() bool {
		description, found, err := s.Describe(s.ctx, "shop")
		return err == nil && found && len(description.Origins) == 1
	})
}
