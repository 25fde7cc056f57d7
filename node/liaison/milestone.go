package liaison

import (
	"context"

	"lintel/node/cluster"
)

// Pass returns once this node's master has come to m.
func (l *Liaison) Pass(ctx context.Context, m cluster.Milestone) error { return l.Await(ctx, m) }

// PassEverywhere waits for the living primary nodes to come to m, and gives up on any that is slow to.
func (l *Liaison) PassEverywhere(ctx context.Context, m cluster.Milestone) error {
	_, err := l.canvass(ctx, func(m cluster.Member) bool { return !m.Fallback() }, func(ctx context.Context, node cluster.Member) (cluster.Dossier, error) {
		if node.ID == l.cluster.Self() {
			return cluster.Dossier{}, l.Pass(ctx, m)
		}
		return cluster.Dossier{}, l.cluster.Pass(ctx, node.ID, m)
	})
	return err
}
