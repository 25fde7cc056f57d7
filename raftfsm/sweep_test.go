package raftfsm

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"lintel/pipeline"
	"lintel/pipeline/ring"
)

// large commits an import of five tenants to a state that sweeps two at a time.
func large(t *testing.T) (*fixture, string) {
	f := newFixture(t)
	f.part = 2
	return f, f.importAll(proposal("a", "a"), proposal("b", "b"), proposal("c", "c"), proposal("d", "d"), proposal("e", "e")).Rollout
}

func TestALargeRolloutMovesAPartAtATime(t *testing.T) {
	f, id := large(t)
	f.sweepOnce()
	expect(t, "tenants after one entry", see(f, View.TenantCount), 2)
	f.decide(id, pipeline.Advance)
	expect(t, "the ring, before all are members", f.rollout(id).Reached, ring.None)

	for _, action := range []pipeline.Action{pipeline.Advance, pipeline.Finish} {
		f.sweepAll()
		f.decide(id, action)
	}
	expect(t, "state, before all are complete", f.rollout(id).State, pipeline.Running)
	f.sweepAll()
	expect(t, "served", f.serves(wave), "a=a, b=b, c=c, d=d, e=e")

	f.do(Command{Soaked: []string{id}})
	f.sweepOnce()
	checkpoints := func(v View) int { return len(slices.Collect(v.Checkpoints(math.MaxUint64))) }
	expect(t, "checkpoints, before all are good", see(f, checkpoints), 0)
	f.sweepAll()
	expect(t, "checkpoints and good members", fmt.Sprint(see(f, checkpoints), f.rollout(id).Good), "1 5")
	expect(t, "what is left over", see(f, func(v View) int {
		return membersOf(id).count(v.txn) + askedFor(id).count(v.txn) + blobs(imports).count(v.txn)
	}), 0)
}

func TestALargeRolloutCanBeAbortedAtEveryEntry(t *testing.T) {
	for entries := range 13 {
		f, id := large(t)
		for range entries {
			if !f.sweepOnce() {
				f.decide(id, map[bool]pipeline.Action{true: pipeline.Advance, false: pipeline.Finish}[f.rollout(id).Reached == ring.None])
			}
		}
		f.do(Command{Steer: &Steering{Rollout: id, Verb: Abort}})
		f.sweepAll()
		f.decide(id, pipeline.Finish)
		f.sweepAll()
		r := f.rollout(id)
		expect(t, fmt.Sprint("after ", entries), fmt.Sprint(r.State, r.Live, r.Failed, see(f, View.TenantCount), f.serves(ring.Canary)), fmt.Sprint(pipeline.RolledBack, 0, 5, 0, ""))
	}
}

func TestAHostThatIsTakenDuringAnImportFailsItsLineAlone(t *testing.T) {
	f, id := large(t)
	f.change(proposal("thief", "e"))
	f.sweepAll()
	r := f.rollout(id)
	expect(t, "the rollout", fmt.Sprint(r.Live, r.Failures), `4 [{e 0 the host e belongs to the tenant "thief"}]`)
}

func TestStagingFindsWhatSpansParts(t *testing.T) {
	f := newFixture(t)
	f.part = 1
	f.ship(proposal("blog", "x"))
	expect(t, "a name twice", f.importAll(proposal("a", "a"), proposal("a", "b")).code(), Repeated)
	expect(t, "a host twice", f.importAll(proposal("a", "a"), proposal("b", "a")).code(), HostTaken)
	expect(t, "another's host", f.importAll(proposal("a", "x"), proposal("b", "b")).code(), HostTaken)
	expect(t, "a host that a later line gives up", f.importAll(proposal("a", "x"), deletion("blog")).Changed, true)
}

func using(p Proposal, checked uint64, shared string) Proposal {
	p.Uses, p.If.Checked = []string{shared}, checked
	return p
}

func thing(name, digest string) Proposal {
	return Proposal{Tenant: name, Content: Content{Digest: digest}}
}

func TestReferencesStayWhole(t *testing.T) {
	f := newFixture(t)
	now := func() uint64 { return see(f, View.Applied) }
	expect(t, "an unknown profile", f.change(using(proposal("shop", "a"), 0, "profiles/p")).code(), UnknownReference)

	f.ship(thing("certificates/c", "1"))
	f.ship(using(thing("profiles/p", "1"), now(), "certificates/c"))
	early := now()
	id := f.change(thing("certificates/c", "2")).Rollout
	expect(t, "tasted with the certificate before", f.change(using(proposal("shop", "a"), early, "profiles/p")).code(), StaleBase)

	early = now()
	follower := f.rollout(f.change(using(proposal("shop", "a"), now(), "profiles/p")).Rollout)
	expect(t, "needs", fmt.Sprint(follower.Needs), "[{certificates/c 2}]")
	f.decide(id, pipeline.Abandon)
	expect(t, "the need may yet arrive", see(f, func(v View) bool { _, ok := v.Progress(follower.Needs[0]); return ok }), false)

	rotation := thing("certificates/c", "3")
	rotation.If.Checked = early
	expect(t, "tasted without the profile's new user", f.change(rotation).code(), StaleBase)
	expect(t, "deleting what is used", f.change(deletion("profiles/p")).code(), InUse)
	expect(t, "tenants", see(f, View.TenantCount), 1)

	f.decide(follower.ID, pipeline.Finish)
	last := f.ship(proposal("shop", "b"))
	f.ship(deletion("profiles/p"))
	f.decide(last, pipeline.Revert, "shop")
	expect(t, "going back past a revision whose profile is gone", see(f, func(v View) uint64 { return v.Tenant("shop").Complete }), 0)
}

func TestAnImportIsRefusedWholeIfWhatItUsesChangesBeforeItsCommit(t *testing.T) {
	for code, meanwhile := range map[Code]Proposal{
		StaleBase:        thing("certificates/c", "2"),
		UnknownReference: deletion("profiles/p"),
		"":               thing("profiles/other", "1"),
	} {
		f := newFixture(t)
		f.part = 1
		f.ship(thing("certificates/c", "1"))
		f.ship(using(thing("profiles/p", "1"), 0, "certificates/c"))
		lines := []Proposal{proposal("a", "a"), using(proposal("b", "b"), see(f, View.Applied), "profiles/p")}
		f.do(Command{Stage: &Change{Rollout: "import", Proposals: lines}})
		f.ship(meanwhile)
		result := f.do(Command{Change: &Change{Rollout: "import", Staged: len(lines)}})
		f.sweepAll()
		expect(t, "the refusal", result.code(), code)
		expect(t, "tenants", see(f, View.TenantCount), map[bool]int{true: len(lines)}[code == ""])
	}
}

func TestAnAbortDoesNotRemoveASharedThingThatIsInUse(t *testing.T) {
	f := newFixture(t)
	abort := func(id string) Code { return f.do(Command{Steer: &Steering{Rollout: id, Verb: Abort}}).code() }
	first := f.ship(thing("profiles/p", "1"))
	user := f.ship(using(proposal("shop", "a"), 0, "profiles/p"))
	expect(t, "with a revision to go back to", abort(f.ship(thing("profiles/p", "2"))), "")
	expect(t, "with none", abort(first), InUse)
	expect(t, "the profile", see(f, func(v View) uint64 { return v.Tenant("profiles/p").Complete }), 1)
	abort(user)
	expect(t, "once its user has gone", abort(first), "")
}

func TestALargeRolloutBringsItsProfilesNoLaterThanTheirUsers(t *testing.T) {
	f := newFixture(t)
	f.part = 2
	user := func(name string) Proposal { return using(proposal(name, name), 0, "profiles/p") }
	id := f.importAll(thing("profiles/p", "1"), user("a"), user("b"), user("c"), user("z")).Rollout
	offered := func(name string) uint64 { return see(f, func(v View) uint64 { return v.Tenant(name).Touched.Index }) }

	f.sweepOnce()
	expect(t, "the profile is admitted first", offered("profiles/p") > 0, true)
	f.sweepAll()
	expect(t, "members", f.rollout(id).Live, 5)

	f.decide(id, pipeline.Advance)
	f.sweepOnce()
	expect(t, "it is offered to the ring with its first users", offered("profiles/p"), offered("a"))
}

func TestASelectorNeedsEveryLabel(t *testing.T) {
	f := newFixture(t)
	for i := range 13 {
		p := proposal(fmt.Sprintf("t%02d", i), fmt.Sprint(i))
		p.Labels = map[string]string{"two": fmt.Sprint(i % 2), "three": fmt.Sprint(i % 3)}
		f.change(p)
	}
	selected := func(s Selector, after string) string {
		return see(f, func(v View) string { return fmt.Sprint(slices.Collect(v.Selected(s, after))) })
	}
	expect(t, "both", selected(Selector{"two": "0", "three": "0"}, ""), "[t00 t06 t12]")
	expect(t, "after one", selected(Selector{"three": "1"}, "t04"), "[t07 t10]")
	expect(t, "an empty one", selected(Selector{}, ""), "[]")
}

func TestALargeRestoreBringsItsCertificatesNoLaterThanTheirUsers(t *testing.T) {
	f := newFixture(t)
	f.part = 1
	id := f.importAll(thing("certificates/c", "1"), using(thing("profiles/p", "1"), 0, "certificates/c"), using(proposal("a", "a"), 0, "profiles/p")).Rollout
	offered := func(name string) uint64 { return see(f, func(v View) uint64 { return v.Tenant(name).Touched.Index }) }

	f.sweepOnce()
	expect(t, "the certificate is admitted first", offered("certificates/c") > 0, true)
	f.sweepAll()
	f.decide(id, pipeline.Advance)
	f.sweepOnce()
	expect(t, "where the certificate is offered", offered("certificates/c"), offered("a"))
}
