package admin

import (
	"bytes"
	"context"

	"lintel/node/taster"
	"lintel/raftfsm"
)

// verdict is a taster's, and the revision that lent the document its secrets, if one did.
type verdict struct {
	taster.Verdict
	base uint64
}

// taste judges documents. One that holds masks goes round again with the
// wanted document beside it: only the taster can tell whose it is.
func (a *API) taste(ctx context.Context, samples []taster.Sample) ([]verdict, error) {
	ctx, cancel := context.WithTimeout(ctx, tasteTimeout)
	defer cancel()
	tasted, err := a.Master.Taste(ctx, samples)
	if err != nil {
		return nil, err
	}
	verdicts := make([]verdict, len(tasted))
	var masked []int
	var again []taster.Sample
	if err := a.Cluster.State.Read(func(v raftfsm.View) {
		for i, first := range tasted {
			if verdicts[i].Verdict = first; !first.NeedsPrevious {
				continue
			}
			verdicts[i].base = v.Tenant(first.Name).Wanted()
			sample := samples[i]
			if sample.Previous = v.Document(first.Name, verdicts[i].base); sample.Previous == nil {
				sample.Previous = []byte("{}")
			}
			masked, again = append(masked, i), append(again, sample)
		}
	}); err != nil || len(again) == 0 {
		return verdicts, err
	}
	tasted, err = a.Master.Taste(ctx, again)
	for i, second := range tasted {
		verdicts[masked[i]].Verdict = second
	}
	return verdicts, err
}

func (v verdict) proposal(precondition raftfsm.Precondition) raftfsm.Proposal {
	precondition.Base = v.base
	p := raftfsm.Proposal{
		Tenant:   v.Name,
		Content:  raftfsm.Content{Digest: v.Digest, Hosts: v.Hosts, Labels: v.Labels},
		Document: v.Document,
		If:       precondition,
	}
	if !bytes.Equal(v.View, v.Document) {
		p.View = v.View
	}
	return p
}
