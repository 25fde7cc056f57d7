package admin

import (
	"iter"
	"net/http"
	"strings"

	"lintel/raftfsm"
)

// maxCounted bounds a total that has to be counted one by one.
const maxCounted = 10_000

// filter is the tenants that a request lists. The zero value is all.
type filter struct {
	scope  *raftfsm.Scope
	chosen raftfsm.Selector
	search string // the beginning of a name, or a host
}

func parseFilter(r *http.Request) (filter, error) {
	chosen, err := parseSelector(r)
	return filter{scopeOf(r), chosen, strings.ToLower(strings.TrimSpace(r.URL.Query().Get("search")))}, err
}

// tenants yields them in the order of their names, after the one named.
func (f filter) tenants(v raftfsm.View, after string) iter.Seq2[string, raftfsm.Revision] {
	list := func(after string) iter.Seq2[string, raftfsm.Revision] { return picked(v, f.chosen, after) }
	if f.search == "" {
		return f.scope.Select(list, after)
	}
	var owner string
	if host, ok := lookupSpelling(f.search); ok {
		owner, _ = ownerOf(v, host)
	}
	wanted := v.Wanted(owner)
	hasHost := wanted.Exists() && !strings.HasPrefix(owner, f.search) && (f.chosen == nil || f.chosen.Matches(wanted.Labels))
	return f.scope.Select(func(after string) iter.Seq2[string, raftfsm.Revision] {
		named := raftfsm.Beginning(f.search, list, after)
		if hasHost && owner > after {
			return merged(named, owner, wanted)
		}
		return named
	}, after)
}

// merged puts one more tenant in its place among others.
func merged(others iter.Seq2[string, raftfsm.Revision], name string, wanted raftfsm.Revision) iter.Seq2[string, raftfsm.Revision] {
	return func(yield func(string, raftfsm.Revision) bool) {
		due := true
		for other, revision := range others {
			if due && name < other {
				if due = false; !yield(name, wanted) {
					return
				}
			}
			if !yield(other, revision) {
				return
			}
		}
		if due {
			yield(name, wanted)
		}
	}
}

func (f filter) count(v raftfsm.View) (total int, capped bool) {
	if f.scope == nil && f.chosen == nil && f.search == "" {
		return v.TenantCount(), false
	}
	for range f.tenants(v, "") {
		if total == maxCounted {
			return total, true
		}
		total++
	}
	return total, false
}
