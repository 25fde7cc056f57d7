package raftfsm

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"lintel/pipeline"
	"lintel/pipeline/ring"
)

// follower is a node that pulls the feed in fits and starts.
type follower struct {
	ring   ring.Ring
	cursor Cursor
	serves map[string]string
}

func (n *follower) pull(v View, limit int) {
	for target := range v.Feed(n.cursor, n.ring) {
		if limit--; limit < 0 {
			return
		}
		delete(n.serves, target.Tenant)
		if target.Serve.Exists() {
			n.serves[target.Tenant] = fmt.Sprintf("%s=%s", target.Tenant, v.Document(target.Tenant, target.Serve.Number))
		}
		n.cursor = target.Cursor
	}
	n.cursor = After(v.Applied())
}

func TestAFollowerEndsWhereAFreshNodeBegins(t *testing.T) {
	root := t.TempDir()
	names, hostNames := rapid.SampledFrom([]string{"a", "ab", "b", "c"}), rapid.SampledFrom([]string{"u", "v", "w", "x", "y", "z"})
	rapid.Check(t, func(t *rapid.T) {
		dir, _ := os.MkdirTemp(root, "")
		f := openFixture(t, dir, t.Cleanup)
		f.part = rapid.SampledFrom([]int{1, 2, sweepSize}).Draw(t, "members an entry")
		node := &follower{ring: ring.Canary, serves: map[string]string{}}
		f.soak(Proposal{Tenant: "profiles/p", Content: Content{Digest: "p"}})
		pull := func(limit int) { see(f, func(v View) bool { node.pull(v, limit); return true }) }

		t.Repeat(map[string]func(*rapid.T){
			"change": func(t *rapid.T) {
				var proposals []Proposal
				for _, name := range rapid.SliceOfNDistinct(names, 1, 3, rapid.ID).Draw(t, "tenants") {
					p := proposal(name, rapid.SliceOfNDistinct(hostNames, 1, 2, rapid.ID).Draw(t, "hosts")...)
					if p.Labels = map[string]string{"first": p.Hosts[0]}; len(p.Hosts) == 2 {
						p.Uses = []string{"profiles/p"}
					}
					proposals = append(proposals, p)
				}
				if rapid.Bool().Draw(t, "staged") {
					f.importAll(proposals...)
				} else {
					f.change(proposals...)
				}
			},
			"sweep":  func(*rapid.T) { f.sweepOnce() },
			"delete": func(t *rapid.T) { f.change(deletion(names.Draw(t, "tenant"))) },
			"decide": func(t *rapid.T) {
				if running := see(f, View.Running); len(running) > 0 {
					actions := []pipeline.Action{pipeline.Advance, pipeline.Finish, pipeline.Revert, pipeline.Abandon}
					f.decide(rapid.SampledFrom(running).Draw(t, "rollout").ID, rapid.SampledFrom(actions).Draw(t, "action"), names.Draw(t, "failed"))
				}
			},
			"fail later": func(t *rapid.T) {
				name := names.Draw(t, "tenant")
				complete := see(f, func(v View) Revision { return v.Revision(name, v.Tenant(name).Complete) })
				switch rapid.IntRange(0, 2).Draw(t, "how") {
				case 0:
					f.decide(complete.Rollout, pipeline.Revert, name)
				case 1:
					f.do(Command{Steer: &Steering{Rollout: complete.Rollout, Verb: Abort}})
				default:
					f.do(Command{Soaked: []string{complete.Rollout}})
				}
			},
			"move": func(t *rapid.T) {
				node.ring = ring.Ring(rapid.IntRange(1, 3).Draw(t, "ring"))
				f.do(Command{Rings: map[string]ring.Ring{"node": node.ring}})
			},
			"pull": func(t *rapid.T) { pull(rapid.IntRange(1, 3).Draw(t, "limit")) },
			"":     func(t *rapid.T) { see(f, func(v View) bool { checkBookkeeping(t, v); return true }) },
		})
		f.sweepAll()
		pull(100)
		expect(t, "what the follower serves", strings.Join(slices.Sorted(maps.Values(node.serves)), ", "), f.serves(node.ring))
	})
}

// checkBookkeeping holds what Apply maintains step by step against a recount.
func checkBookkeeping(t fatal, v View) {
	owned, live := map[string]bool{}, map[string]int{}
	for key := range blobs(tenants).scan(v.txn, nil, nil) {
		tenant := v.Tenant(string(key))
		for _, host := range v.Revision(tenant.Name, tenant.Complete).Hosts {
			expect(t, "the owner of "+host, v.HostOwner(host), tenant.Name)
			owned[host] = true
		}
		for _, host := range v.Revision(tenant.Name, tenant.Pending).Hosts {
			if owner := v.HostOwner(host); owner != tenant.Name {
				rollout, _ := v.Rollout(tenant.Rollout)
				expect(t, "the host "+host+" is being passed on by "+owner, rollout.Entangled && v.Tenant(owner).Rollout == rollout.ID, true)
			}
			owned[host] = true
		}
		if tenant.Pending != 0 {
			live[tenant.Rollout]++
		}
	}
	expect(t, "hosts owned", hosts.count(v.txn), len(owned))
	for host, heir := range heirs.scan(v.txn, nil, nil) {
		pending := v.Revision(string(heir), v.Tenant(string(heir)).Pending)
		expect(t, "the heir of "+string(host)+" wants it", slices.Contains(pending.Hosts, string(host)), true)
	}
	expect(t, "tenants", v.TenantCount(), len(maps.Collect(v.Tenants(""))))
	checkIndexes(t, v)
	for _, rollout := range v.Running() {
		// Members that a sweep has completed, or has yet to admit, are live too.
		if !rollout.Sweeping || rollout.Live < live[rollout.ID] {
			expect(t, "live members", rollout.Live, live[rollout.ID])
		}
		delete(live, rollout.ID)
	}
	expect(t, "pending revisions with no running rollout", len(live), 0)
}

func checkIndexes(t fatal, v View) {
	var using []string
	for key := range blobs(tenants).scan(v.txn, nil, nil) {
		if len(v.live(v.Tenant(string(key))).uses()) > 0 {
			using = append(using, string(key))
		}
	}
	expect(t, "users", fmt.Sprint(slices.Sorted(maps.Keys(maps.Collect(v.Users("profiles/p", ""))))), fmt.Sprint(using))
	expect(t, "their count", v.UserCount("profiles/p"), len(using))
	for name, wanted := range v.Tenants("") {
		expect(t, name+" is selected", slices.Contains(slices.Collect(v.Selected(wanted.Labels, "")), name), true)
	}
	expect(t, "labels", labelled.count(v.txn), v.TenantCount())
}
