// Package sample keeps a few of each tenant's recent requests, so that a change can be tried on
// real traffic before it is made. Of a request it keeps the scheme, method, host and path, and
// never a query, a header or a body.
//
// A Keeper is safe for concurrent use, and cannot fail: when it is full, it keeps fewer requests of
// each tenant, and each of those stands for more.
package sample

import (
	"cmp"
	"maps"
	"slices"
)

// What one answer about tenants holds at most, whether a worker, a node or the cluster gives it.
const (
	// MaxTenants is how many may be asked about at once.
	MaxTenants       = 100
	maxSetRequests   = 16384
	maxTenantEntries = 2048
)

// Request is all that is kept of one.
type Request struct {
	TLS    bool   `json:"tls,omitempty"`
	Method string `json:"method"`
	Host   string `json:"host"`
	Path   string `json:"path"`
}

// Entry is a request, and how many real ones it stands for.
type Entry struct {
	Request
	Weight float64 `json:"weight"`
}

// Set holds tenants' samples, by name.
type Set map[string][]Entry

// Merge adds up the samples of different traffic. Each tenant's weights keep their sum, and its
// heaviest entry comes first.
func Merge(sets ...Set) Set {
	weights := map[string]map[Request]float64{}
	for _, set := range sets {
		for tenant, entries := range set {
			if weights[tenant] == nil {
				weights[tenant] = map[Request]float64{}
			}
			for _, e := range entries {
				weights[tenant][e.Request] += e.Weight
			}
		}
	}
	merged := make(Set, len(weights))
	for tenant, weightOf := range weights {
		var entries []Entry
		for _, r := range slices.SortedFunc(maps.Keys(weightOf), compareRequests) {
			entries = append(entries, Entry{r, weightOf[r]})
		}
		entries = condense(entries, min(maxTenantEntries, maxSetRequests/len(weights)))
		slices.SortStableFunc(entries, func(a, b Entry) int { return cmp.Compare(b.Weight, a.Weight) })
		merged[tenant] = entries
	}
	return merged
}

func compareRequests(a, b Request) int {
	if a.TLS != b.TLS {
		if a.TLS {
			return 1
		}
		return -1
	}
	return cmp.Or(cmp.Compare(a.Host, b.Host), cmp.Compare(a.Path, b.Path), cmp.Compare(a.Method, b.Method))
}

// condense picks entries at even steps of their weight. They are sorted, so all the paths under one
// prefix keep their share to within a step.
func condense(entries []Entry, limit int) []Entry {
	if len(entries) <= limit {
		return entries
	}
	step := Total(entries) / float64(limit)
	var picked []Entry
	owed := step / 2
	for _, e := range entries {
		owed += e.Weight
		if steps := int(owed / step); steps > 0 {
			e.Weight = float64(steps) * step
			owed -= e.Weight
			picked = append(picked, e)
		}
	}
	return picked
}

// Total is how many requests the entries stand for.
func Total(entries []Entry) (total float64) {
	for _, e := range entries {
		total += e.Weight
	}
	return total
}
