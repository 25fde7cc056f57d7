package raftfsm

import (
	"iter"
	"slices"
	"strings"

	"lintel/pipeline"
)

// Scope holds a token to some tenants. A nil Scope has everything.
type Scope struct {
	// Tenants are names, or prefixes that end in "*".
	Tenants []string `json:"tenants"`
	// Hosts are names, or "*." and a suffix. Without any, every host is allowed.
	Hosts []string `json:"hosts,omitempty"`
	// Origins are where its tenants may send requests. By default, ["public"].
	//
	// Origins become the Fence of each revision that the token writes.
	Origins []string `json:"origins"`
	// Profiles, Certificates and Datasets name the shared things that its documents may use, as Tenants does.
	Profiles     []string `json:"profiles,omitempty"`
	Certificates []string `json:"certificates,omitempty"`
	Datasets     []string `json:"datasets,omitempty"`
}

// covers reports whether a pattern takes in a name, or all that another pattern does.
func covers(pattern, name string) bool {
	stem, isPrefix := strings.CutSuffix(pattern, "*")
	return name == pattern || isPrefix && strings.HasPrefix(name, stem)
}

func anyCovers(patterns []string, name string) bool {
	return name != "" && slices.ContainsFunc(patterns, func(pattern string) bool { return covers(pattern, name) })
}

// Has reports whether a tenant is the scope's. A shared thing never is.
func (s *Scope) Has(tenant string) bool {
	return s == nil || !IsShared(tenant) && anyCovers(s.Tenants, tenant)
}

// Among returns those of the tenants that are the scope's.
func (s *Scope) Among(tenants []string) []string {
	return slices.DeleteFunc(append([]string{}, tenants...), func(name string) bool { return !s.Has(name) })
}

// MayUse reports whether a document may name a shared thing, such as "profiles/saas".
func (s *Scope) MayUse(shared string) bool {
	if s == nil {
		return true
	}
	folder, name, _ := strings.Cut(shared, "/")
	switch folder {
	case Profiles:
		return anyCovers(s.Profiles, name)
	case datasets:
		return anyCovers(s.Datasets, name)
	}
	return anyCovers(s.Certificates, name)
}

// MayServe reports whether a tenant may have a host, or a wildcard. A suffix allows any depth below it.
func (s *Scope) MayServe(host string) bool {
	return s == nil || len(s.Hosts) == 0 || slices.ContainsFunc(s.Hosts, func(allowed string) bool {
		suffix, isWildcard := strings.CutPrefix(allowed, "*")
		return host == allowed || isWildcard && strings.HasSuffix(host, suffix)
	})
}

// Owns reports whether every member of a rollout is known to be the scope's. A large one does not
// list them all, and is judged by the scope that began it.
func (s *Scope) Owns(r pipeline.Rollout) bool {
	hasAll := func(names []string) bool { return len(names) > 0 && len(s.Among(names)) == len(names) }
	return s == nil || hasAll(r.Within) || r.Size <= len(r.Tenants) && hasAll(r.Tenants)
}

// Select keeps a listing to the scope, and reads only the stretches that its patterns cover.
// list yields tenants in the order of their names, after the one that it is given.
func (s *Scope) Select(list func(after string) iter.Seq2[string, Revision], after string) iter.Seq2[string, Revision] {
	if s == nil {
		return list(after)
	}
	return func(yield func(string, Revision) bool) {
		last := after
		// "*" sorts before all that a name may hold, so a prefix comes before the patterns that it covers.
		for _, pattern := range slices.Sorted(slices.Values(s.Tenants)) {
			for name, revision := range list(max(last, justBefore(strings.TrimSuffix(pattern, "*")))) {
				if !covers(pattern, name) {
					break
				}
				if last = name; !yield(name, revision) {
					return
				}
			}
		}
	}
}

// Beginning keeps a listing, such as Select takes, to the names that begin with a prefix.
func Beginning(prefix string, list func(after string) iter.Seq2[string, Revision], after string) iter.Seq2[string, Revision] {
	return (&Scope{Tenants: []string{prefix + "*"}}).Select(list, after)
}

// justBefore sorts before name, and after every name that does.
func justBefore(name string) string {
	if name == "" {
		return ""
	}
	end := len(name) - 1
	return name[:end] + string([]byte{name[end] - 1, 0xff})
}
