package raftfsm

import (
	"cmp"
	"slices"
	"time"
)

// importLifetime is how long the parts of an import wait for the next. It frees
// the space of one whose sender has died.
const importLifetime = time.Hour

// stagedImport is an import that has not been committed. Nothing but its own
// commit reads its proposals, so one that is cut off changes nothing.
type stagedImport struct {
	Updated time.Time `json:"updated"`
}

func (a *applier) stage(c Change) {
	var expired []string
	for id, other := range imports.scan(a.txn, nil, nil) {
		if a.now.Sub(other.Updated) > importLifetime {
			expired = append(expired, string(id))
		}
	}
	for _, id := range expired {
		a.discard(id)
	}
	imports.put(a.txn, []byte(c.Rollout), stagedImport{Updated: a.now})
	slices.SortFunc(c.Proposals, func(a, b Proposal) int { return cmp.Compare(a.Tenant, b.Tenant) })
	for _, p := range c.Proposals {
		staged.put(a.txn, memberKey(c.Rollout, p.Tenant), p)
	}
}

// takeStaged returns an import's proposals in the order of their tenants' names.
func (a *applier) takeStaged(id string) []Proposal {
	var proposals []Proposal
	for _, p := range staged.scan(a.txn, under(id), under(id)) {
		proposals = append(proposals, p)
	}
	a.discard(id)
	return proposals
}

func (a *applier) discard(id string) {
	blobs(staged).removeAll(a.txn, under(id))
	imports.remove(a.txn, []byte(id))
}
