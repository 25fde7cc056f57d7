package drill

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"time"

	"lintel/node/fleet"
)

// visitTimeout is how long a visitor waits before the request counts as failed.
const visitTimeout = 5 * time.Second

// Visit is one request, and how it ended.
type Visit struct {
	Tenant       *Tenant
	Node         *fleet.Node
	Began, Ended time.Time
	// Status is 0 if no whole answer came, and Err then says why.
	Status int
	Err    error
	// Origin names the one that answered, or is empty if Lintel did.
	Origin string
	// Failed says that the answer was not the tenant's normal one.
	Failed bool
}

// Probe makes one request, on a new connection and with no retry. It is not counted in the figures.
func Probe(ctx context.Context, n *fleet.Node, t *Tenant, path string) Visit {
	v := Visit{Tenant: t, Node: n, Began: time.Now()}
	v.Status, v.Origin, v.Err = fetch(ctx, "http://"+n.HTTP+path, t.Host, nil)
	v.Ended, v.Failed = time.Now(), v.Status != t.normal && (v.Status != http.StatusNotFound || !t.deleted.Load())
	return v
}

func fetch(ctx context.Context, url, host string, header http.Header) (status int, origin string, err error) {
	ctx, cancel := context.WithTimeout(ctx, visitTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return 0, "", err
	}
	request.Host = host
	maps.Copy(request.Header, header)
	// A bare transport uses no proxy and follows no redirect, either of which could lead off this machine.
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return 0, "", err
	}
	defer response.Body.Close()
	if _, err := io.Copy(io.Discard, response.Body); err != nil {
		return 0, "", err
	}
	return response.StatusCode, response.Header.Get(originHeader), nil
}

func (v Visit) String() string {
	switch {
	case v.Err != nil:
		return fmt.Sprintf("%v on %v got no answer (%v)", v.Tenant, v.Node, v.Err)
	case v.Origin == "":
		return fmt.Sprintf("%v on %v got %d from Lintel", v.Tenant, v.Node, v.Status)
	default:
		return fmt.Sprintf("%v on %v got %d from %s", v.Tenant, v.Node, v.Status, v.Origin)
	}
}

// Visits are in the order in which they ended. Their methods select some, and change none.
type Visits []Visit

func (vs Visits) where(keep func(Visit) bool) (kept Visits) {
	for _, v := range vs {
		if keep(v) {
			kept = append(kept, v)
		}
	}
	return kept
}

// Of selects those to any of the tenants.
func (vs Visits) Of(tenants ...*Tenant) Visits {
	return vs.where(func(v Visit) bool { return slices.Contains(tenants, v.Tenant) })
}

// On selects those to any of the nodes.
func (vs Visits) On(nodes ...*fleet.Node) Visits {
	return vs.where(func(v Visit) bool { return slices.Contains(nodes, v.Node) })
}

// From selects those that an origin answered.
func (vs Visits) From(o *Origin) Visits {
	return vs.where(func(v Visit) bool { return v.Origin == o.Name })
}

// Since selects those that began at t or later.
func (vs Visits) Since(t time.Time) Visits {
	return vs.where(func(v Visit) bool { return !v.Began.Before(t) })
}

// Before selects those that ended before t.
func (vs Visits) Before(t time.Time) Visits {
	return vs.where(func(v Visit) bool { return v.Ended.Before(t) })
}

// Failed selects those that did.
func (vs Visits) Failed() Visits { return vs.where(func(v Visit) bool { return v.Failed }) }

func (vs Visits) String() string {
	failed := vs.Failed()
	text := fmt.Sprintf("%d of %d requests failed", len(failed), len(vs))
	if len(failed) > 0 {
		text += fmt.Sprint("; first, ", failed[0])
	}
	return text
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
