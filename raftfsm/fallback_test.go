package raftfsm

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"lintel/pipeline"
	"lintel/pipeline/ring"
)

const day = 24 * time.Hour

func (f *fixture) joinPool(id string) Result {
	return f.do(Command{Enrol: &Enrolment{Node: Node{ID: id, Name: id, Format: Format, Pool: FallbackPool}}})
}

// elapse lets time pass, and does what a leader then would.
func (f *fixture) elapse(d time.Duration) {
	f.now = f.now.Add(d)
	for range 10_000 {
		if !see(f, func(v View) bool { begun, due := v.PoolWork(f.now); return begun || due }) {
			return
		}
		f.do(Command{Ripen: &Ripening{Advance: true}})
	}
	f.t.Fatalf("the pool's work has no end")
}

// land completes a change, and returns its rollout, or "" if there is none.
func (f *fixture) land(undoes bool, proposals ...Proposal) string {
	f.now = f.now.Add(time.Millisecond)
	result := f.do(Command{Change: &Change{Rollout: fmt.Sprint("r", len(f.log)+1), Proposals: proposals, Intent: pipeline.Intent{Undoes: undoes}}})
	if !result.Changed {
		return ""
	}
	for _, action := range []pipeline.Action{pipeline.Advance, pipeline.Finish} {
		f.decide(result.Rollout, action)
		f.sweepAll()
	}
	return result.Rollout
}

func (f *fixture) approve(rollout string) {
	f.do(Command{Soaked: []string{rollout}})
	f.sweepAll()
}

// spelt reads NAME=HOST,+USED or NAME=, which deletes.
func spelt(specs ...string) (proposals []Proposal) {
	for _, spec := range specs {
		name, document, _ := strings.Cut(spec, "=")
		p := deletion(name)
		if document != "" {
			p = proposal(name, document)
			p.Hosts = nil
		}
		for word := range strings.SplitSeq(document, ",") {
			if used, isUse := strings.CutPrefix(word, "+"); isUse {
				p.Uses = append(p.Uses, used)
			} else if word != "" && !IsShared(name) {
				p.Hosts = append(p.Hosts, word)
			}
		}
		proposals = append(proposals, p)
	}
	return proposals
}

func TestWhatTheFallbackPoolRuns(t *testing.T) {
	// "ship" completes a change, "good" soaks it too, and "undo" completes a rollback. "fail" is a veto of
	// a tenant's complete revision, and "?" is followed by all that the pool runs.
	for name, script := range map[string]string{
		"a change waits for the lag":  "join; good a=1; 23h; ?; 1h; ? a=1; good a=2; 23h; ? a=1; 1h; ? a=2",
		"each in its turn":            "join; good a=1; 1h; good a=2; 23h; ? a=1; 1h; ? a=2",
		"so does a deletion":          "join; good a=1; 24h; good a=; 23h; ? a=1; 1h; ?",
		"the lag runs from the soak":  "join; ship a=1; 48h; ?; soak; 23h; ?; 1h; ? a=1",
		"a shorter lag":               "join; good a=1; 1h; lag 0s; ? a=1; good a=2; ? a=2",
		"a longer one takes none out": "join; good a=1; 24h; lag 48h; ? a=1; good a=2; 47h; ? a=1; 1h; ? a=2",
		"aborted":                     "join; good a=1; ship a=2; abort; 48h; ? a=1",
		"it fails within the lag":     "join; good a=1; good a=2; fail a; 48h; ? a=1",
		"it fails in the pool":        "join; good a=1; good a=2; 24h; ? a=2; fail a; ? a=1; fail a; ?",
		"rolled back within the lag":  "join; good a=1; 24h; good a=2; 23h; undo a=1; soak; 2h; ? a=1; 24h; ? a=1",
		"rolled back in the pool":     "join; good a=1; good a=2; 24h; ? a=2; undo a=1; ? a=1",
		"the rollback fails":          "join; good a=1; good a=2; undo a=1; 24h; ? a=1; abort; ? a=2",
		"a deletion is rolled back":   "join; good a=1; 24h; good a=; undo a=1; 48h; ? a=1",
		"a restore of something new":  "join; good a=1 b=2; 24h; good a=3; undo a=4 b=; 24h; ? a=1 b=2; soak; 24h; ? a=4",
		"joining late":                "good a=1 b=2 c=3; 12h; good a=4 b= d=5; 12h; join; ? a=1 b=2 c=3; 12h; ? a=4 c=3 d=5",
		"joining after a rollback":    "good a=1; good a=2; 48h; undo a=1; join; ? a=1",
		"a pool closes and opens":     "join; good a=1; 24h; leave; ?; good a=2; 1h; join; ? a=1; 23h; ? a=2",

		"a host is passed on":        "join; good a=x,y; 24h; good a=x; good b=y; 24h; ? a=x b=y",
		"a host is given up late":    "join; good a=x,y; 24h; ship a=x; good b=y; 1h; good a=z; 23h; ? a=x,y; 1h; ? a=z b=y",
		"hosts are swapped":          "join; good a=x b=y; 24h; good a=y b=x; 24h; ? a=y b=x",
		"no way back to a lost host": "join; good a=x; good a=y; good b=x; 24h; fail a; ? b=x",

		"a user waits for its profile": "join; ship profiles/p=1; good a=x,+profiles/p; 1h; good profiles/p=2; 23h; ?; 1h; ? a=x,+profiles/p profiles/p=2",
		"and for the one that it knew": "join; good profiles/p=1; 24h; ship profiles/p=2; good a=x,+profiles/p; 1h; good profiles/p=3; 23h; ? profiles/p=1; " +
			"1h; ? a=x,+profiles/p profiles/p=3",
		"a profile outlasts its users": "join; good profiles/p=1; good a=x,+profiles/p; 24h; ship a=y; good profiles/p=; 1h; good a=z; 23h; " +
			"? a=x,+profiles/p profiles/p=1; 1h; ? a=z",
		"certificates skip the lag": "join; ship certificates/c=1 issued/h=1; ?; soak; ? certificates/c=1 issued/h=1; good issued/h=2; ? certificates/c=1 issued/h=2",
		"their deletions do not":    "join; good certificates/c=1; good certificates/c=; 23h; ? certificates/c=1; 1h; ?",
		"blocks skip the soak too":  "join; ship blocks/b=1; ? blocks/b=1; ship blocks/b=; ?",
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.part = 1
			var last string
			for i, step := range strings.Split(script, "; ") {
				words := strings.Fields(step)
				switch verb, rest := words[0], words[1:]; verb {
				case "join":
					f.joinPool(fmt.Sprint("f", i))
				case "leave":
					f.do(Command{Move: &Move{Node: "f0", Kind: Remove}})
				case "ship", "good", "undo":
					if last = f.land(verb == "undo", spelt(rest...)...); last == "" {
						t.Fatalf("%s: it changed nothing", step)
					}
					if verb == "good" {
						f.approve(last)
					}
				case "soak":
					f.approve(last)
				case "abort":
					f.do(Command{Steer: &Steering{last, Abort}})
				case "fail":
					f.veto(rest[0])
				case "lag":
					lag, _ := time.ParseDuration(rest[0])
					f.do(Command{Policy: &pipeline.PolicyPatch{FallbackLag: new(pipeline.Duration(lag))}})
				case "?":
					f.elapse(0)
					expect(t, fmt.Sprint("step ", i+1), f.serves(ring.Fallback), strings.Join(rest, ", "))
				default:
					d, err := time.ParseDuration(verb)
					expect(t, step, err, nil)
					f.elapse(d)
				}
			}
		})
	}
}

func (f *fixture) veto(name string) {
	complete := see(f, func(v View) Revision { return v.Revision(name, v.Tenant(name).Complete) })
	f.do(Command{Decisions: []pipeline.Decision{{
		Rollout: complete.Rollout, Action: pipeline.Revert, Failures: []pipeline.Failure{{Tenant: name, Revision: complete.Number}},
	}}})
}

func TestThePoolStaysWholeAndCatchesUp(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		f := openFixture(r, t.TempDir(), r.Cleanup)
		f.part = rapid.IntRange(1, 3).Draw(r, "part")
		spec := rapid.Custom(func(r *rapid.T) string {
			if rapid.IntRange(0, 3).Draw(r, "kind") == 0 {
				return "profiles/p=" + rapid.SampledFrom([]string{"", "1", "2"}).Draw(r, "profile")
			}
			return rapid.SampledFrom([]string{"a=", "b=", "c="}).Draw(r, "name") +
				rapid.SampledFrom([]string{"", "x", "y", "z", "x,y", "x,+profiles/p", "z,+profiles/p"}).Draw(r, "document")
		})
		change := rapid.SliceOfNDistinct(spec, 1, 2, func(s string) byte { return s[0] }).
			Filter(func(specs []string) bool { return len(specs) == 1 || !slices.Contains(specs, "profiles/p=") })
		var soaking []string
		r.Repeat(map[string]func(*rapid.T){
			"join": func(*rapid.T) { f.joinPool("f") },
			"ship": func(r *rapid.T) {
				soaking = append(soaking, f.land(false, spelt(change.Draw(r, "change")...)...))
			},
			"good": func(r *rapid.T) {
				f.approve(f.land(rapid.Bool().Draw(r, "undoes"), spelt(change.Draw(r, "change")...)...))
			},
			"wait": func(r *rapid.T) { f.elapse(time.Duration(rapid.IntRange(0, 30).Draw(r, "hours")) * time.Hour) },
			"":     func(r *rapid.T) { expect(r, "the pool's fault", see(f, faultOfPool), "") },
		})
		f.joinPool("f")
		for _, id := range soaking {
			f.approve(id)
		}
		f.elapse(day)
		expect(r, "in the end", f.serves(ring.Fallback), f.serves(ring.Canary))
	})
}

func faultOfPool(v View) string {
	var taken []string
	for target := range v.Feed(Cursor{}, ring.Fallback) {
		if target.Serve.Number != 0 && (target.Serve.State != Good || target.Serve.GoodAt > v.horizon()) {
			return target.Tenant + " is not ripe"
		}
		for _, host := range target.Serve.Hosts {
			if slices.Contains(taken, host) {
				return "two tenants have " + host
			}
			taken = append(taken, host)
		}
		for _, shared := range target.Serve.Uses {
			if !v.InPool(shared).Exists() {
				return target.Tenant + " lacks " + shared
			}
		}
	}
	return ""
}

func TestABusyTenantKeepsWhatThePoolNeeds(t *testing.T) {
	f := newFixture(t)
	f.joinPool("f")
	const perDay = 100
	for i := 1; i <= 2*perDay; i++ {
		f.approve(f.land(false, proposal("a", fmt.Sprint(i))))
		// As in a cluster where others' soaks use the checkpoints up.
		_ = f.update(false, func(t *txn) {
			checkpoints.put(t, number(0), Checkpoint{Index: uint64(len(f.log))})
		})
		if f.elapse(day / perDay); i >= perDay {
			expect(t, "the pool", f.serves(ring.Fallback), fmt.Sprint("a=", i-perDay+1))
		}
	}
	for i := range 2 * keptWaiting {
		f.approve(f.land(false, proposal("a", fmt.Sprint("burst", i))))
		_ = f.update(false, func(t *txn) { checkpoints.put(t, number(0), Checkpoint{Index: uint64(len(f.log))}) })
	}
	expect(t, "revisions", len(see(f, func(v View) []Revision { return v.Revisions("a") })), 1+keptWaiting+keptRevisions)
	f.elapse(day)
	expect(t, "after a burst", f.serves(ring.Fallback), fmt.Sprint("a=burst", 2*keptWaiting-1))
}

func TestThePoolKeepsItsFiles(t *testing.T) {
	f := newFixture(t)
	f.joinPool("f")
	f.approve(f.shipFile(drop, "a"))
	f.elapse(day)
	for _, text := range strings.Fields("b c d e f") {
		f.approve(f.shipFile(drop, text))
		f.elapse(time.Hour)
	}
	f.expectFiles("a b d e f")
	f.approve(f.ship(deletion(drop)))
	f.expectFiles("a b")
	f.elapse(19 * time.Hour)
	expect(t, "the pool", f.serves(ring.Fallback), drop+"=b")
	f.expectFiles("b")
	f.do(Command{Move: &Move{Node: "f", Kind: Remove}})
	f.expectFiles("")
}

func TestASweepOfThePoolIsBoundedAndNeedsTheLeadersWord(t *testing.T) {
	f := newFixture(t)
	f.part = 2
	f.joinPool("f")
	f.elapse(0)
	f.approve(f.land(false, spelt("a=1", "b=2", "c=3")...))
	f.now = f.now.Add(day)
	f.do(Command{Ripen: &Ripening{}})
	expect(t, "without advancing", f.serves(ring.Fallback), "")
	index := f.do(Command{Ripen: &Ripening{Advance: true}}).Index
	expect(t, "after one entry", f.serves(ring.Fallback), "a=1, b=2")
	expect(t, "its place in the feed", see(f, func(v View) uint64 { return v.Target("a", ring.Fallback).Index }), index)
	f.do(Command{Ripen: &Ripening{}})
	expect(t, "after two", f.serves(ring.Fallback), "a=1, b=2, c=3")
}

func TestPurgesReachWhatOnlyThePoolServes(t *testing.T) {
	f := newFixture(t)
	f.joinPool("f")
	f.approve(f.ship(proposal("a", "old")))
	f.elapse(day)
	f.ship(deletion("a"))
	expect(t, "a purge of the deleted", f.do(Command{Purge: &Purge{Tenant: "a", Hosts: []string{"old"}, Paths: []string{"/"}}}).code(), "")
	f.approve(f.ship(proposal("a", "new")))
	f.elapse(day)
	floor := see(f, func(v View) uint64 { all, _ := purges.get(v.txn, []byte("a")); return all.Floor })
	expect(t, "the heir to the name begins afresh", floor, uint64(len(f.log)))
}

func TestAFallbackNodeKeepsItsPlace(t *testing.T) {
	f := newFixture(t)
	f.joinPool("f")
	for _, id := range []string{"p", "w"} {
		f.do(Command{Enrol: &Enrolment{Node: Node{ID: id, Name: id, Format: Format, Witness: id == "w"}}})
	}
	expect(t, "to the fallback pool", f.joinPool("p").code(), OtherPool)
	f.do(Command{Rings: map[string]ring.Ring{"f": ring.Canary, "p": ring.Canary}})
	expect(t, "its ring", see(f, View.Nodes)[0].Ring, ring.None)
	expect(t, "the last primary leaves", f.do(Command{Move: &Move{Node: "p", Kind: Leave}}).code(), LastNode)

	f.do(Command{Upgrade: &UpgradeStep{ID: "u", SHA256: "s", Last: "p"}})
	var order string
	for _, n := range see(f, View.Upgrade).Nodes {
		order += n.ID
	}
	expect(t, "the order of an upgrade", order, "wpf")
	expect(t, "the last fallback node leaves", f.do(Command{Move: &Move{Node: "f", Kind: Leave}}).code(), "")
}
