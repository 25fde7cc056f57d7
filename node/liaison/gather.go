package liaison

import (
	"context"
	"slices"

	"lintel/gossip"
	"lintel/node/cluster"
	"lintel/node/master"
	"lintel/proxy/signature"
)

// Answer is what a node has, or why it did not say.
type Answer struct {
	Node string // its name
	cluster.Dossier
	Err error
}

// Dossier returns what this node has on a tenant, or on all if none is named.
func (l *Liaison) Dossier(ctx context.Context, tenant string) (dossier cluster.Dossier, err error) {
	if dossier.Cases, err = l.master.Cases(ctx); err != nil {
		return dossier, err
	}
	if dossier.Signatures, err = l.master.Signatures(ctx); err != nil {
		return dossier, err
	}
	if tenant == "" {
		dossier.Crashes, err = l.master.Crashes(ctx)
		return dossier, err
	}
	dossier.Cases = slices.DeleteFunc(dossier.Cases, func(c master.Case) bool { return c.Tenant != tenant })
	dossier.Signatures = slices.DeleteFunc(dossier.Signatures, func(s signature.Signature) bool { return s.Tenant != tenant })
	return dossier, nil
}

// Gather asks every node for all that it has.
func (l *Liaison) Gather(ctx context.Context) ([]Answer, error) {
	return l.canvass(ctx, func(cluster.Member) bool { return true }, func(ctx context.Context, m cluster.Member) (cluster.Dossier, error) {
		return l.dossierAt(ctx, m.ID, "")
	})
}

// GatherOn asks about one tenant. Unless an order stands for it, other nodes are asked only if their
// bulletins name it, so that the usual answer waits for none. A silent node's bulletin speaks for it.
func (l *Liaison) GatherOn(ctx context.Context, tenant string, ordered bool) ([]Answer, error) {
	concerned := func(m cluster.Member) bool {
		_, worthAsking := l.lastHeard(m.ID, tenant)
		return ordered || worthAsking || m.ID == l.cluster.Self()
	}
	return l.canvass(ctx, concerned, func(ctx context.Context, m cluster.Member) (cluster.Dossier, error) {
		dossier, err := l.dossierAt(ctx, m.ID, tenant)
		if err != nil {
			dossier.Cases, _ = l.lastHeard(m.ID, tenant)
		}
		return dossier, err
	})
}

func (l *Liaison) dossierAt(ctx context.Context, node, tenant string) (cluster.Dossier, error) {
	if node == l.cluster.Self() {
		return l.Dossier(ctx, tenant)
	}
	return l.cluster.Dossier(ctx, node, tenant)
}

// canvass asks the living among the nodes concerned, and gives the others an error.
func (l *Liaison) canvass(
	ctx context.Context, concerned func(cluster.Member) bool, ask func(context.Context, cluster.Member) (cluster.Dossier, error),
) ([]Answer, error) {
	members, err := l.cluster.Members()
	if err != nil {
		return nil, err
	}
	self := cluster.Member{}
	self.ID, self.Name, self.Status = l.cluster.Self(), l.name, gossip.Alive // it may not have joined yet
	members = slices.DeleteFunc(members, func(m cluster.Member) bool { return m.ID == self.ID || !concerned(m) })

	var answers []Answer
	for _, reply := range cluster.Canvass(ctx, append(members, self), ask) {
		answers = append(answers, Answer{Node: reply.Member.Name, Dossier: reply.Answer, Err: reply.Err})
	}
	return answers, nil
}
