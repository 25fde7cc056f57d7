package admin

import (
	"bytes"
	"context"
	"errors"
	"slices"

	"lintel/cache/tenant"
	"lintel/node/taster"
	"lintel/raftfsm"
)

// maxTasteRounds allows for masks, a profile and a certificate, each found out in a round of its own.
const maxTasteRounds = 5

// verdict is a taster's, and what it rests on.
type verdict struct {
	taster.Verdict
	// base is the revision that lent the document its secrets, if one did.
	base uint64
	// checked is a log index no later than the one at which the shared things were read.
	checked uint64
	// shown names the tenant and the shared things that the document had read on its behalf.
	shown []string
	// fence and overreach are what a scoped caller's scope makes of it.
	fence     []string
	overreach *overreach
}

// taste judges documents together with the wanted revisions of what they use.
func (a *API) taste(ctx context.Context, samples []taster.Sample) ([]verdict, error) {
	return a.tasteWith(ctx, shelf{}, samples)
}

// admit is taste for documents that the caller wants stored, and holds them to its scope.
func (a *API) admit(ctx context.Context, samples []taster.Sample) ([]verdict, error) {
	scope := callerOf(ctx).Scope
	if scope == nil {
		return a.taste(ctx, samples)
	}
	for i := range samples {
		samples[i].Fence = scope.Origins
	}
	verdicts, err := a.taste(ctx, samples)
	if err == nil {
		err = a.holdToScope(scope, verdicts)
	}
	return verdicts, err
}

// tasteWith sends a document round again if the taster asks for more beside it: the wanted one if it
// holds masks, or a shared thing that was not foreseen. Only the taster can tell for sure.
func (a *API) tasteWith(ctx context.Context, shared shelf, samples []taster.Sample) ([]verdict, error) {
	if _, err := a.Vault(); err != nil {
		return nil, notReady(err.Error()) // the taster could seal nothing
	}
	ctx, cancel := context.WithTimeout(ctx, tasteTimeout)
	defer cancel()
	verdicts, open := make([]verdict, len(samples)), make([]int, len(samples))
	for i := range open {
		open[i] = i
	}
	round := append([]taster.Sample(nil), samples...)
	var checked uint64
	for number := 0; len(round) > 0; number++ {
		if number == maxTasteRounds {
			return nil, errors.New("the taster keeps asking for what it has been given")
		}
		if err := a.Cluster.State.Read(func(v raftfsm.View) {
			if number == 0 {
				checked = v.Applied()
			}
			for n, i := range open {
				verdicts[i].supply(v, shared, &round[n])
			}
		}); err != nil {
			return nil, err
		}
		tasted, err := a.Master.Taste(ctx, round)
		if err != nil {
			return nil, err
		}
		left := 0
		for n, i := range open {
			verdicts[i].Verdict, verdicts[i].checked = tasted[n], checked
			if tasted[n].NeedsPrevious || len(tasted[n].Needs) > 0 {
				round[left], open[left] = round[n], i
				left++
			}
		}
		round, open = round[:left], open[:left]
	}
	return verdicts, a.checkPlacements(samples, verdicts)
}

// supply gives a sample what its verdict so far asks for, and what it seems to use.
func (v *verdict) supply(view raftfsm.View, shared shelf, sample *taster.Sample) {
	if v.NeedsPrevious {
		v.shown = append(v.shown, v.Name)
		v.base = view.Tenant(v.Name).Wanted()
		if sample.Previous = view.Document(v.Name, v.base); sample.Previous == nil {
			sample.Previous = []byte("{}")
		}
	}
	used := slices.Concat(v.Needs, seemsToUse(sample.Document))
	v.shown = append(v.shown, used...)
	shared.lend(view, sample, used)
	if sample.Comparison != nil {
		shared.lend(view, sample, seemsToUse(sample.Previous))
	}
}

// tasteOne judges one document, whose faults are an error about what.
func (a *API) tasteOne(ctx context.Context, what string, sample taster.Sample) (verdict, error) {
	judge := a.admit
	if sample.Purpose == taster.Describe {
		judge = a.taste
	}
	verdicts, err := judge(ctx, []taster.Sample{sample})
	if err != nil {
		return verdict{}, err
	}
	if o := verdicts[0].overreach; o != nil {
		return verdict{}, o.problem()
	}
	if faults := verdicts[0].Errors; len(faults) > 0 {
		return verdict{}, invalid(what, faults)
	}
	return verdicts[0], nil
}

func (v verdict) proposal(precondition raftfsm.Precondition) raftfsm.Proposal {
	precondition.Base = v.base
	if len(v.Uses) > 0 || tenant.IsShared(v.Name) {
		precondition.Checked = v.checked
	}
	p := raftfsm.Proposal{
		Tenant:   v.Name,
		Content:  raftfsm.Content{Digest: v.Digest, Hosts: v.Hosts, Labels: v.Labels, Uses: v.Uses, Fence: v.fence, ACME: v.ACME, Caches: v.Caches, File: v.SourceFile, Regions: v.Regions},
		Document: v.Document,
		If:       precondition,
	}
	p.Block = raftfsm.Block{Tenant: v.Block.Tenant, Expires: v.Block.Expires, Networks: v.Block.Networks}
	p.Outline = v.Outline
	if !bytes.Equal(v.View, v.Document) {
		p.View = v.View
	}
	return p
}
