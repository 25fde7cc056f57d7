package drill

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"lintel/node/api"
	"lintel/node/client"
	"lintel/node/fleet"
)

// awaitQuarantine waits until the cluster's cases and crashes are as wanted.
func (r *Run) awaitQuarantine(ctx context.Context, what string, wanted func(api.Quarantine) bool) (q api.Quarantine, err error) {
	err = fleet.Await(ctx, what, func() error {
		if q, err = client.Get[api.Quarantine](ctx, r.API, "/v1/quarantine"); err == nil && !wanted(q) {
			return fmt.Errorf("there are %d cases and %d crashes", len(q.Cases), len(q.Crashes))
		}
		return err
	})
	return q, err
}

// awaitDeath waits until a worker has died of a cause that has these words, and returns the first that did.
func (r *Run) awaitDeath(ctx context.Context, words string) (death api.Crash, err error) {
	_, err = r.awaitQuarantine(ctx, fmt.Sprintf("a worker has died with %q", words), func(q api.Quarantine) bool {
		for _, death = range slices.Backward(q.Crashes) {
			if diedOf(death, words) {
				return true
			}
		}
		return false
	})
	return death, err
}

// diedOf reports whether it was a worker that died, and of a cause that has these words.
func diedOf(death api.Crash, words string) bool {
	return death.Role == "worker" && strings.Contains(death.Cause, words)
}

func placementOn(ctx context.Context, n *fleet.Node, t *Tenant) (api.Placement, error) {
	return client.Get[api.Placement](ctx, n.API, "/v1/node/tenants/"+t.Name)
}

// awaitReplacements waits until a node has as many workers as these, and none of them.
func awaitReplacements(ctx context.Context, n *fleet.Node, old []int) (pids []int, err error) {
	err = fleet.Await(ctx, fmt.Sprintf("the workers of %v are replaced", n), func() error {
		pids, err = n.PIDs(ctx, "worker")
		if err == nil && (len(pids) != len(old) || slices.ContainsFunc(pids, func(pid int) bool { return slices.Contains(old, pid) })) {
			return fmt.Errorf("they were %v, and are %v", old, pids)
		}
		return err
	})
	return pids, err
}
