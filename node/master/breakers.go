package master

import (
	"cmp"
	"context"
	"slices"

	"lintel/node/child"
	"lintel/proxy"
	"lintel/proxy/breaker"
)

// describeWithBreakers adds those that are open in any of the tenant's workers. A tenant that cannot be
// loaded has only these.
func (m *master) describeWithBreakers(_ context.Context, tenant string) ([]proxy.Description, error) {
	found := m.describe(tenant)
	_, workers := m.shardOf(tenant)
	open := slices.Concat(askAll(workers, statusPatience, func(l *link) []breaker.Status {
		open, _ := child.Breakers.Call(context.Background(), l.peer, tenant) // a dead worker has none
		return open
	})...)
	if len(open) == 0 {
		return found, nil
	}
	if len(found) == 0 {
		found = make([]proxy.Description, 1)
	}
	slices.SortFunc(open, func(a, b breaker.Status) int {
		return cmp.Or(cmp.Compare(a.Feature, b.Feature), a.Since.Compare(b.Since))
	})
	found[0].Breakers = slices.CompactFunc(open, func(a, b breaker.Status) bool { return a.Feature == b.Feature })
	return found, nil
}
