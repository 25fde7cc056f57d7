package admin

import (
	"context"
	"fmt"
	"net/http"
	"slices"

	"lintel/cache/tenant"
	"lintel/node/api"
	"lintel/node/cluster"
	"lintel/node/taster"
	"lintel/pipeline"
	"lintel/pipeline/ring"
	"lintel/proxy/sample"
	"lintel/raftfsm"
)

// draft is a plan in the making.
type draft struct {
	api.Plan
	// before and after are the documents of its Tenants.
	before, after [][]byte
}

// plan answers with what the change would do, and stores nothing.
func (c *change) plan() error {
	var (
		body    = draft{Plan: api.Plan{DryRun: true, Stages: []api.PlannedRing{}, Tenants: []api.PlannedTenant{}}}
		sifting raftfsm.Sifting
		living  []cluster.Member
	)
	if err := c.api.Cluster.State.Read(func(v raftfsm.View) {
		if sifting = v.Sift(c.Change); sifting.Refused || len(sifting.Accepted) == 0 {
			return
		}
		living = slices.DeleteFunc(c.api.Cluster.MembersIn(v), func(m cluster.Member) bool { return m.Status.Gone() || !m.Primary() })
		body.Changed = true
		body.addRings(v.Pace(c.Change), living)
		for _, p := range sifting.Accepted {
			body.addTenant(v, p)
		}
	}); err != nil {
		return err
	}
	if sifting.Refused || sifting.Rejected > 0 && sifting.Rejected == len(c.Proposals) {
		return refused(sifting.Rejections)
	}
	body.Counts.Unchanged = len(c.Proposals) - len(sifting.Accepted) - sifting.Rejected
	body.Skipped = c.skippedLines + sifting.Rejected
	body.Errors = inLineOrder(c.skipped, sifting.Rejections)
	if body.Changed {
		if err := c.api.compare(c.r.Context(), &body, sifting.Accepted, living); err != nil {
			return err
		}
	}
	return answer(c.w, http.StatusOK, body.Plan)
}

func (b *draft) addRings(policy pipeline.Policy, living []cluster.Member) {
	names, last := map[ring.Ring][]string{}, ring.None
	for _, m := range living {
		names[m.Ring], last = append(names[m.Ring], m.Name), max(last, m.Ring)
	}
	for r, bake := ring.Canary, policy.CanaryBake; r <= last; r, bake = r+1, policy.WaveBake {
		if len(names[r]) > 0 {
			b.Stages = append(b.Stages, api.PlannedRing{Ring: r.String(), Nodes: names[r], Bake: bake})
			b.Duration += bake
		}
	}
	b.Soak = policy.Soak
}

func (b *draft) addTenant(v raftfsm.View, p raftfsm.Proposal) {
	wanted := v.Revision(p.Tenant, v.Tenant(p.Tenant).Wanted())
	planned := api.PlannedTenant{Name: p.Tenant, Revision: wanted.Number}
	switch {
	case p.Deleted:
		planned.Action = "delete"
		b.Counts.Delete++
	case wanted.Exists():
		planned.Action = "update"
		b.Counts.Update++
	default:
		planned.Action, planned.Revision = "create", 0
		b.Counts.Create++
	}
	if len(b.Tenants) < sample.MaxTenants {
		b.before, b.after = append(b.before, v.Document(p.Tenant, wanted.Number)), append(b.after, p.Document)
		b.Tenants = append(b.Tenants, planned)
	}
}

// compare has the taster fill in each tenant's diff and replay.
func (a *API) compare(ctx context.Context, body *draft, accepted []raftfsm.Proposal, living []cluster.Member) error {
	var names []string
	for i, t := range body.Tenants {
		if body.before[i] != nil && !tenant.IsShared(t.Name) {
			names = append(names, t.Name)
		}
	}
	var recent sample.Set
	recent, body.Unheard = a.gatherRecent(ctx, living, names)

	samples := make([]taster.Sample, len(body.Tenants))
	if err := a.Cluster.State.Read(func(v raftfsm.View) {
		owners := ownersAfter(v, accepted)
		for i, t := range body.Tenants {
			comparison := &taster.Comparison{Recent: recent[t.Name], Heirs: owners.heirs(callerOf(ctx).Scope, t.Name, recent[t.Name])}
			samples[i] = taster.Sample{Name: t.Name, Previous: body.before[i], Document: body.after[i], Comparison: comparison}
		}
	}); err != nil {
		return err
	}
	// A restore may bring shared things together with their users.
	alongside := shelf{}
	for _, p := range accepted {
		if tenant.IsShared(p.Tenant) && !p.Deleted {
			alongside.put(p.Tenant, p.Document, p.Uses)
		}
	}
	verdicts, err := a.tasteWith(ctx, alongside, samples)
	if err != nil {
		return err
	}
	for i, v := range verdicts {
		t := &body.Tenants[i]
		if t.Diff, t.Replay.Findings = []taster.Difference{}, []taster.Finding{}; v.Contrast == nil {
			// The stored revision may be what the taster fails on, and the change is not refused for that.
			t.Replay.Summary = fmt.Sprintf("The revisions could not be compared: %v", v.Errors)
			continue
		}
		t.Diff, t.DiffOmitted = append(t.Diff, v.Contrast.Diff...), v.Contrast.Differences-len(v.Contrast.Diff)
		t.Replay = describeReplay(recent[t.Name], v.Contrast)
		if tenant.IsShared(t.Name) {
			t.Replay.Summary = "Every tenant that uses it is still valid. Their requests are not replayed"
		}
	}
	return nil
}
