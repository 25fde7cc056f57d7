package raftfsm

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"lintel/pipeline"
	"lintel/pipeline/ring"
)

func (f *fixture) soak(proposals ...Proposal) {
	f.do(Command{Soaked: []string{f.ship(proposals...)}})
}

func (f *fixture) states(tenant string) (states string) {
	for _, revision := range see(f, func(v View) []Revision { return v.Revisions(tenant) }) {
		states += fmt.Sprintf("%d:%s ", revision.Number, revision.State)
	}
	return strings.TrimSpace(states)
}

func TestARevisionThatFailsLaterGoesBackAlone(t *testing.T) {
	f := newFixture(t)
	f.soak(proposal("blog", "b1"), proposal("shop", "s1"))
	id := f.ship(proposal("blog", "b2"), proposal("shop", "s2"))
	fix := f.change(proposal("shop", "s3")).Rollout

	f.decide(id, pipeline.Revert, "shop")
	expect(t, "served", f.serves(wave), "blog=b2, shop=s1")
	expect(t, "the rollout", f.rollout(id).State, pipeline.RolledBack)
	expect(t, "the fix", f.rollout(fix).State, pipeline.Running)
	f.do(Command{Soaked: []string{id}})
	expect(t, "the member that failed", f.states("shop"), "3:running 2:rolled_back 1:good")
	expect(t, "the other", f.states("blog"), "2:good 1:good")

	t.Log("a good revision that is proved to crash loses the title")
	f.decide(id, pipeline.Revert, "blog")
	expect(t, "last known good", see(f, func(v View) uint64 { return v.Tenant("blog").Good }), 1)
}

func TestGoingBackNeverTakesAnotherTenantsHost(t *testing.T) {
	f := newFixture(t)
	f.ship(proposal("shop", "first"))
	f.ship(proposal("shop", "lent"))
	id := f.ship(proposal("shop", "last"))
	f.ship(proposal("blog", "lent"))
	f.decide(id, pipeline.Revert, "shop")
	expect(t, "served", f.serves(wave), "blog=lent, shop=first")
}

func TestTenantsThatTradeHostsArriveTogetherOrNotAtAll(t *testing.T) {
	f := newFixture(t)
	f.ship(proposal("blog", "x"), proposal("shop", "y"))
	id := f.change(proposal("blog", "y"), proposal("shop", "x")).Rollout
	f.decide(id, pipeline.Advance)
	expect(t, "a change to one of them", f.change(proposal("shop", "z")).code(), Entangled)
	f.decide(id, pipeline.Revert, "shop")
	expect(t, "after one fails", f.serves(ring.Canary), "blog=x, shop=y")

	id = f.ship(proposal("blog", "y"), proposal("shop", "x"))
	expect(t, "the owner", see(f, func(v View) string { return v.HostOwner("x") }), "shop")
	f.do(Command{Steer: &Steering{Rollout: id, Verb: Abort}})
	expect(t, "after an abort in the soak", f.serves(wave), "blog=x, shop=y")
}

func TestAPausedRolloutCanOnlyGoBack(t *testing.T) {
	f := newFixture(t)
	id := f.change(proposal("shop", "a")).Rollout
	steer := func(verb Verb) Result { return f.do(Command{Author: "ops", Steer: &Steering{Rollout: id, Verb: verb}}) }
	steer(Pause)
	f.decide(id, pipeline.Advance)
	expect(t, "reached", f.rollout(id).Reached, ring.None)
	steer(Abort)
	f.decide(id, pipeline.Finish)
	expect(t, "reason", f.rollout(id).Reason, "shop: aborted by ops")
	expect(t, "a second abort", steer(Abort).Refused, false)
	expect(t, "resuming it", steer(Resume).code(), RolloutEnded)

	var trail []string
	for _, e := range see(f, func(v View) []Event { return slices.Collect(v.Events(1)) }) {
		trail = append(trail, e.Type+" "+e.Author)
	}
	expect(t, "the trail", strings.Join(trail, ", "), "paused ops, aborted ops, failed ops, rolled_back ")
}

func TestAnAbortedRevisionIsNeverGoneBackTo(t *testing.T) {
	f := newFixture(t)
	f.soak(proposal("shop", "good"))
	for _, id := range []string{f.ship(proposal("shop", "replaced")), f.ship(proposal("shop", "latest"))} {
		f.do(Command{Steer: &Steering{Rollout: id, Verb: Abort}})
		expect(t, "state", f.rollout(id).State, pipeline.RolledBack)
		expect(t, "the last event", see(f, func(v View) string { return slices.Collect(v.Events(v.LastEvent() - 1))[0].Type }), "rolled_back")
	}
	expect(t, "served", f.serves(wave), "shop=good")
}

func TestEventsByTime(t *testing.T) {
	f := newFixture(t)
	start := f.now
	for i := range 5 {
		f.now = start.Add(time.Duration(i) * time.Minute)
		f.do(Command{Policy: &pipeline.PolicyPatch{}})
	}
	for offset, want := range map[time.Duration]uint64{-time.Minute: 0, 0: 0, 2 * time.Minute: 2, time.Hour: 5} {
		expect(t, "before", see(f, func(v View) uint64 { return v.EventBefore(start.Add(offset)) }), want)
	}
}

func TestACheckpointOutlastsLaterHistory(t *testing.T) {
	f := newFixture(t)
	f.soak(proposal("blog", "b1"), proposal("shop", "s1"), proposal("same", "m1"))
	checkpoint := see(f, func(v View) Checkpoint { return slices.Collect(v.Checkpoints(math.MaxUint64))[0] })
	f.soak(deletion("blog"), proposal("wiki", "w1"))
	for i := range 2 * keptRevisions {
		f.soak(proposal("shop", fmt.Sprint("later", i)))
	}
	then := see(f, func(v View) map[string]Revision { return maps.Collect(v.Since(checkpoint, "")) })
	expect(t, "then", fmt.Sprint(len(then), then["blog"].Hosts, then["shop"].Hosts, then["wiki"].Exists()), "3 [b1] [s1] false")
}

func TestAMassDeleteNeedsItsCount(t *testing.T) {
	for _, c := range []struct {
		tenants, deleted, confirm int
		want                      Code
	}{{10, 10, 0, ""}, {110, 11, 0, ""}, {109, 11, 0, Unconfirmed}, {109, 11, 12, Unconfirmed}, {109, 11, 11, ""}} {
		f := newFixture(t)
		var all, doomed []Proposal
		for i := range c.tenants {
			name := fmt.Sprint("t", i)
			all, doomed = append(all, proposal(name, name)), append(doomed, deletion(name))
		}
		f.ship(all...)
		expect(t, fmt.Sprint(c), f.do(Command{Change: &Change{Rollout: "cull", Proposals: doomed[:c.deleted], Confirm: c.confirm}}).code(), c.want)
	}
}
