package raftfsm

import (
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"lintel/pipeline"
	"lintel/pipeline/ring"
)

const wave = ring.Canary + 1

func TestReplicationIsNotActivation(t *testing.T) {
	f := newFixture(t)
	f.ship(proposal("shop", "old"))
	id := f.change(proposal("shop", "new")).Rollout
	expect(t, "the canary, before its turn", f.serves(ring.Canary), "shop=old")
	for r, want := range map[ring.Ring]bool{ring.Canary: true, wave: false} {
		target := see(f, func(v View) Target { return slices.Collect(v.Feed(Cursor{}, r))[0] })
		expect(t, fmt.Sprint(r, " tastes it"), target.Taste.Exists(), want)
	}

	f.decide(id, pipeline.Advance)
	expect(t, "the canary", f.serves(ring.Canary), "shop=new")
	expect(t, "the wave", f.serves(wave), "shop=old")

	f.decide(id, pipeline.Revert, "shop")
	expect(t, "the canary, after the rollback", f.serves(ring.Canary), "shop=old")
	f.decide(id, pipeline.Finish)
	expect(t, "state", f.rollout(id).State, pipeline.RolledBack)

	f.ship(proposal("shop", "newer"))
	expect(t, "revision", see(f, func(v View) uint64 { return v.Tenant("shop").Complete }), 3)
}

func TestATenantOwnsTheHostsOfAllItsLiveRevisions(t *testing.T) {
	f := newFixture(t)
	f.ship(proposal("shop", "a"))
	id := f.change(proposal("shop", "b")).Rollout
	expect(t, "the host that it is leaving", f.change(proposal("blog", "a")).code(), HostTaken)
	expect(t, "the host that it is taking", f.change(proposal("blog", "b")).code(), HostTaken)
	f.decide(id, pipeline.Finish)
	expect(t, "the host that it has left", f.change(proposal("blog", "a")).Changed, true)

	id = f.change(deletion("shop")).Rollout
	expect(t, "a host of a tenant being deleted", f.change(proposal("wiki", "b")).code(), HostTaken)
	f.decide(id, pipeline.Finish)
	expect(t, "a host of a deleted tenant", f.change(proposal("wiki", "b")).Changed, true)
	expect(t, "one host twice in a change", f.change(proposal("x", "c"), proposal("y", "c")).code(), HostTaken)
}

func TestPreconditions(t *testing.T) {
	for name, c := range map[string]struct {
		tenant string
		If     Precondition
		want   Code
	}{
		"the right revision":  {"shop", Precondition{OneOf: []uint64{7, 1}}, ""},
		"a stale revision":    {"shop", Precondition{OneOf: []uint64{2}}, PreconditionFailed},
		"must be new, is not": {"shop", Precondition{Absent: true}, PreconditionFailed},
		"must be new, is":     {"blog", Precondition{Absent: true}, ""},
		"must exist, is new":  {"blog", Precondition{Exists: true}, PreconditionFailed},
		"a foreign tag":       {"blog", Precondition{OneOf: []uint64{0}}, PreconditionFailed},
		"a stale base":        {"shop", Precondition{Base: 2}, StaleBase},
		"an excluded one":     {"shop", Precondition{NoneOf: []uint64{1}}, PreconditionFailed},
	} {
		f := newFixture(t)
		f.ship(proposal("shop", "a"))
		p := proposal(c.tenant, "b")
		p.If = c.If
		expect(t, name, f.change(p).code(), c.want)
	}
}

func TestRepeatsChangeNothing(t *testing.T) {
	f := newFixture(t)
	command := Command{Change: &Change{Rollout: "once", Proposals: []Proposal{proposal("shop", "a")}}}
	f.do(command)
	expect(t, "the same command again", f.do(command).Changed, true)
	again := f.change(proposal("shop", "a"))
	expect(t, "the same document again", again.Changed, false)
	expect(t, "the rollout that it joins", again.Rollout, "once")

	stale := Command{Decisions: []pipeline.Decision{{Rollout: "once", Step: f.rollout("once").Step, Action: pipeline.Advance}}}
	f.do(stale)
	f.do(stale)
	expect(t, "the ring after one decision sent twice", f.rollout("once").Reached, ring.Canary)
	expect(t, "revisions", see(f, func(v View) uint64 { return v.Tenant("shop").Latest }), 1)
}

func TestMembersAreSupersededOneByOne(t *testing.T) {
	f := newFixture(t)
	first := f.change(proposal("blog", "b1"), proposal("shop", "s1")).Rollout
	f.decide(first, pipeline.Advance)
	f.change(proposal("shop", "s2"))
	expect(t, "with a member left", f.rollout(first).State, pipeline.Running)
	f.decide(first, pipeline.Revert, "shop")
	expect(t, "failures of a member that has left", f.rollout(first).Failed, 0)
	f.change(deletion("blog"))
	expect(t, "with none left", f.rollout(first).State, pipeline.Superseded)
}

func TestImportChangesNothingUntilItsCommit(t *testing.T) {
	f := newFixture(t)
	f.ship(proposal("shop", "taken"))
	stage := func(id string) {
		f.do(Command{Stage: &Change{Rollout: id, Proposals: []Proposal{proposal("b", "taken")}}})
		f.do(Command{Stage: &Change{Rollout: id, Staged: 1, Proposals: []Proposal{proposal("a", "free")}}})
	}
	stage("whole")
	expect(t, "tenants while staged", see(f, View.TenantCount), 1)
	expect(t, "one bad line", f.do(Command{Change: &Change{Rollout: "whole", Staged: 2}}).Refused, true)
	expect(t, "tenants after a refusal", see(f, View.TenantCount), 1)

	stage("forgotten")
	f.now = f.now.Add(importLifetime + time.Second)
	stage("partial")
	expect(t, "an abandoned import", f.do(Command{Change: &Change{Rollout: "forgotten", Staged: 2}}).code(), ImportExpired)

	result := f.do(Command{Change: &Change{Rollout: "partial", Staged: 2, Partial: true}})
	expect(t, "a partial import", fmt.Sprint(result.Changed, result.Rejected, see(f, View.TenantCount)), "true 1 2")
	expect(t, "staged proposals left", see(f, func(v View) int { return blobs(stagedFor("partial")).count(v.txn) + blobs(imports).count(v.txn) }), 0)
}

func TestOnlyWhatStaysThroughItsSoakIsGood(t *testing.T) {
	f := newFixture(t)
	id := f.ship(proposal("blog", "b1"), proposal("shop", "s1"))
	f.now = f.now.Add(time.Minute)
	f.ship(proposal("shop", "s2"))
	soaked := func(v View) []string { return v.Soaked(f.now, 10) }
	expect(t, "soaked after a minute", len(see(f, soaked)), 0)

	f.now = f.now.Add(9 * time.Minute)
	expect(t, "soaked after ten", fmt.Sprint(see(f, soaked)), "["+id+"]")
	f.do(Command{Soaked: []string{id}})
	expect(t, "the tenant that stayed", see(f, func(v View) uint64 { return v.Tenant("blog").Good }), 1)
	expect(t, "the one that was replaced", see(f, func(v View) uint64 { return v.Tenant("shop").Good }), 0)
}

func TestHistoryIsBounded(t *testing.T) {
	f := newFixture(t)
	f.do(Command{Soaked: []string{f.ship(proposal("shop", "good"))}})
	for i := range keptRollouts + 10 {
		f.change(proposal("shop", fmt.Sprint("host", i)))
	}
	expect(t, "revisions", see(f, func(v View) int { return documents.count(v.txn) }), keptRevisions+1)
	expect(t, "rollouts", see(f, func(v View) int { return len(slices.Collect(v.Rollouts(math.MaxUint64))) }), keptRollouts+1)
	expect(t, "hosts", see(f, func(v View) int { return hosts.count(v.txn) }), 2)
	expect(t, "the complete revision", f.serves(wave), "shop=good")
}

func TestFrozenRefusesChangesButLetsRolloutsEnd(t *testing.T) {
	f := newFixture(t)
	id := f.change(proposal("shop", "a")).Rollout
	f.do(Command{Policy: &pipeline.PolicyPatch{Frozen: new(true)}})
	expect(t, "a change", f.change(proposal("blog", "b")).code(), Frozen)
	f.decide(id, pipeline.Finish)
	expect(t, "the earlier one", f.serves(wave), "shop=a")
}

func TestANameBelongsToOneNode(t *testing.T) {
	f := newFixture(t)
	enrol := func(id, zone, replaces string) Result {
		return f.do(Command{Enrol: &Enrolment{Node: Node{ID: id, Name: "n1", Zone: zone}, Replaces: replaces}})
	}
	enrol("old", "a", "")
	f.do(Command{Rings: map[string]ring.Ring{"old": wave}})
	enrol("old", "b", "")
	expect(t, "after a restart", fmt.Sprint(see(f, View.Nodes)[0]), fmt.Sprint(Node{ID: "old", Name: "n1", Zone: "b", Enrolled: 1, Ring: wave}))
	expect(t, "a second bearer", enrol("new", "", "").code(), NameTaken)
	enrol("new", "", "old")
	expect(t, "after a wipe", fmt.Sprint(see(f, View.Nodes)), fmt.Sprint([]Node{{ID: "new", Name: "n1", Enrolled: 5}}))
}
