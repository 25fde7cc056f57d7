package drill

import (
	"cmp"
	"context"
	"fmt"
	"maps"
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
			if death.Role == "worker" && strings.Contains(death.Cause, words) {
				return true
			}
		}
		return false
	})
	return death, err
}

func placementOn(ctx context.Context, n *fleet.Node, t *Tenant) (api.Placement, error) {
	return client.Get[api.Placement](ctx, n.API, "/v1/node/tenants/"+t.Name)
}

// ending finishes the sentence "The rollout is".
func ending(rollout api.Rollout) string {
	state := spell(rollout.State)
	if rollout.Reason != "" {
		state += ": " + rollout.Reason
	}
	return state + "."
}

// probeAll asks each of the nodes for a tenant's front page.
func probeAll(ctx context.Context, t *Tenant, nodes ...*fleet.Node) (visits Visits) {
	for _, n := range nodes {
		visits = append(visits, Probe(ctx, n, t, "/"))
	}
	return visits
}

// allFrom reports whether there are any, and that origin answered every one as it should.
func (vs Visits) allFrom(o *Origin) bool {
	return len(vs) > 0 && len(vs.From(o)) == len(vs) && len(vs.Failed()) == 0
}

// origins says where the answers came from.
func (vs Visits) origins() string {
	counts := map[string]int{}
	for _, v := range vs {
		if !v.Failed {
			counts[cmp.Or(v.Origin, "Lintel")]++
		}
	}
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, fmt.Sprint(counts[name], " from ", name))
	}
	if failed := len(vs.Failed()); failed > 0 {
		parts = append(parts, fmt.Sprint(failed, " failed"))
	}
	return "answers: " + list(parts)
}

// list puts items into a sentence.
func list[T any](items []T) string {
	words := make([]string, len(items))
	for i, item := range items {
		words[i] = fmt.Sprint(item)
	}
	if last := len(words) - 1; last > 0 {
		return strings.Join(words[:last], ", ") + " and " + words[last]
	}
	return cmp.Or(strings.Join(words, ""), "none")
}
