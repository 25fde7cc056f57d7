package liaison

import (
	"context"
	"maps"
	"time"

	"lintel/node/cluster"
	"lintel/node/master"
	"lintel/node/nap"
	"lintel/raftfsm"
)

// keepConfining gives the master the orders at the start, and whenever they change.
func (l *Liaison) keepConfining(ctx context.Context) {
	// A state that has yet to be copied must not lift the orders that the master has kept.
	if l.cluster.State.Await(ctx, func(v raftfsm.View) bool { return v.Applied() > 0 }) != nil {
		return
	}
	for {
		version, err := l.confine(ctx)
		if err == nil {
			if l.cluster.State.Await(ctx, func(v raftfsm.View) bool { return v.OrdersVersion() != version }) != nil {
				return
			}
		} else if !nap.For(ctx, retryPause) {
			return
		}
	}
}

func (l *Liaison) confine(ctx context.Context) (version uint64, err error) {
	l.confining.Lock()
	defer l.confining.Unlock()
	var orders []master.Order
	if err := l.cluster.State.Read(func(v raftfsm.View) {
		version = v.OrdersVersion()
		for _, order := range v.Orders() {
			orders = append(orders, master.Order{Tenant: order.Tenant, Reason: order.Reason})
		}
	}); err != nil {
		return 0, err
	}
	ctx, cancel := context.WithTimeout(ctx, answerPatience)
	defer cancel()
	return version, l.master.Confine(ctx, orders)
}

// Enforce carries e out on this node, whose state must have reached it.
func (l *Liaison) Enforce(ctx context.Context, e cluster.Enforcement) error {
	if e.Release != "" {
		l.mu.Lock()
		maps.DeleteFunc(l.released, func(tenant string, _ time.Time) bool { return !l.justReleased(tenant) })
		l.released[e.Release] = time.Now()
		l.mu.Unlock()
	}
	if _, err := l.confine(ctx); err != nil || e.Release == "" {
		return err
	}
	if err := l.master.Release(ctx, e.Release); err != nil {
		return err
	}
	return l.master.LiftSignatures(ctx, e.Release)
}

// EnforceEverywhere carries e out on every living node. This one's state must have reached it.
func (l *Liaison) EnforceEverywhere(ctx context.Context, e cluster.Enforcement) ([]Answer, error) {
	return l.canvass(ctx, func(cluster.Member) bool { return true }, func(ctx context.Context, m cluster.Member) (cluster.Dossier, error) {
		if m.ID == l.cluster.Self() {
			return cluster.Dossier{}, l.Enforce(ctx, e)
		}
		return cluster.Dossier{}, l.cluster.Enforce(ctx, m.ID, e)
	})
}
