package raftfsm

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"lintel/pipeline"
)

func (f *fixture) purgedAfter(index uint64) string {
	return see(f, func(v View) string {
		var all []string
		for at, purges := range v.Purged(AfterPurges(index)) {
			all = append(all, fmt.Sprintf("%s floor=%t since=%d", at.Tenant, purges.Floor != 0, len(purges.Since)))
		}
		return strings.Join(all, ", ")
	})
}

func TestPurges(t *testing.T) {
	f := newFixture(t)
	f.ship(proposal("shop", "*.shop.test"), proposal("blog", "blog.test"))
	f.do(Command{Policy: &pipeline.PolicyPatch{Frozen: new(true)}})
	purge := func(tenant, path string, hosts ...string) Result {
		return f.do(Command{Purge: &Purge{Tenant: tenant, Paths: []string{path}, Hosts: hosts}})
	}
	expect(t, "no such tenant", purge("none", "/a").code(), NotFound)
	expect(t, "another's host", purge("shop", "/a", "blog.test").code(), UnknownHost)
	expect(t, "after refusals", f.purgedAfter(0), "")

	purge("shop", "/a", "www.shop.test")
	blog := purge("blog", "/*").Index
	purge("shop", "/b")
	last := purge("shop", "/b").Index
	expect(t, "all", f.purgedAfter(0), "blog floor=true since=0, shop floor=false since=2")
	expect(t, "the later", f.purgedAfter(blog), "shop floor=false since=2")
	expect(t, "the last", see(f, View.LastPurge), last)
}

func TestATenantThatTakesADeletedOnesNameBeginsPurged(t *testing.T) {
	f := newFixture(t)
	f.ship(proposal("shop", "a.test"))
	f.ship(proposal("shop", "b.test"))
	f.ship(deletion("shop"))
	expect(t, "before", f.purgedAfter(0), "")
	index := f.change(proposal("shop", "a.test")).Index
	expect(t, "as its rollout begins", f.purgedAfter(index-1), "shop floor=true since=0")
	expect(t, "the rebirth", see(f, View.LastWithdrawal), index)
}

func TestFoldingForgetsNoPurge(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var (
			kept Purges
			all  []Purge
		)
		for index := range uint64(rapid.IntRange(1, 12).Draw(t, "purges")) {
			p := Purge{Index: index + 1, Hosts: rapid.SampledFrom([][]string{nil, {"a"}, {"a", "b"}}).Draw(t, "hosts")}
			first := rapid.IntRange(0, 20).Draw(t, "first")
			for i := range rapid.IntRange(1, 12).Draw(t, "paths") {
				p.Paths = append(p.Paths, fmt.Sprint(first+i, strings.Repeat("x", keptPurgeBytes/20)))
			}
			all = append(all, p)
			p.Paths = slices.Clone(p.Paths)
			kept = kept.with(p)
		}
		var count int
		for _, p := range kept.Since {
			count += len(p.Paths)
		}
		expect(t, "within the bound", count < 20, true)
		for _, p := range all {
			for _, path := range p.Paths {
				expect(t, "still covered", p.Index <= kept.Floor || slices.ContainsFunc(kept.Since, func(k Purge) bool {
					return k.Index >= p.Index && slices.Contains(k.Paths, path) && (k.Hosts == nil || slices.Equal(k.Hosts, p.Hosts))
				}), true)
			}
		}
	})
}

func TestPurgesAndOtherEventsDoNotPushEachOtherOut(t *testing.T) {
	f := newFixture(t)
	tell := func(kind string, count int) {
		f.now = f.now.Add(time.Second)
		expect(t, "error", f.update(false, func(t *txn) {
			for range count {
				(&applier{View: View{t}, now: f.now}).tell(Event{Type: kind})
			}
		}), nil)
	}
	kept := func() string {
		return see(f, func(v View) string {
			counts := map[string]int{}
			for e := range v.Events(0) {
				counts[e.Type]++
			}
			return fmt.Sprint(counts)
		})
	}
	tell("first", 3)
	tell(purgeEvent, keptPurgeEvents+5)
	expect(t, "after the purges", kept(), fmt.Sprintf("map[first:3 purge:%d]", keptPurgeEvents))
	expect(t, "the event before them", see(f, func(v View) uint64 { return v.EventBefore(f.now) }), 3)
	tell("other", keptEvents-1)
	expect(t, "after the others", kept(), fmt.Sprintf("map[first:1 other:%d purge:%d]", keptEvents-1, keptPurgeEvents))
}

func TestGoingBackPurgesWhatTheLaterRevisionsStored(t *testing.T) {
	f := newFixture(t)
	caching := func(host string) Proposal {
		p := proposal("shop", host)
		p.Caches = true
		return p
	}
	lastRevisions := func(index uint64) string {
		return see(f, func(v View) (all string) {
			for _, purges := range v.Purged(AfterPurges(index)) {
				all += fmt.Sprint(purges.Floor, purges.Since[len(purges.Since)-1].Revisions)
			}
			return all
		})
	}
	f.ship(caching("a"), proposal("blog", "b1"))
	f.change(caching("b"))
	f.decide(f.change(caching("c"), proposal("blog", "b2")).Rollout, pipeline.Revert, "shop", "blog")
	expect(t, "the failed and the superseded, of the tenant that caches", lastRevisions(0), "0 [3 2]")

	f.ship(caching("d"))
	f.ship(caching("e"))
	before := see(f, View.LastPurge)
	begun := f.do(Command{Change: &Change{Rollout: "back", Intent: pipeline.Intent{Undoes: true}, Proposals: []Proposal{caching("d")}}}).Index
	expect(t, "as a rollback begins", lastRevisions(before), "0 [5]")
	f.decide("back", pipeline.Advance)
	f.decide("back", pipeline.Finish)
	expect(t, "as it ends", lastRevisions(begun), "0 [5]")
}
