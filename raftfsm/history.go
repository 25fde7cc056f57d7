package raftfsm

import "slices"

// keptRevisions is how many of a tenant's newest revisions stay in its history,
// besides those that it serves, would fall back to, had at a checkpoint, or keeps for the fallback pool.
const keptRevisions = 20

// Revisions returns a tenant's history, newest first.
func (v View) Revisions(tenant string) []Revision {
	var all []Revision
	prefix := under(tenant)
	for key, revision := range history.scan(v.txn, prefix, prefix) {
		revision.Number = readNumber(key[len(prefix):])
		all = append(all, revision)
	}
	slices.Reverse(all)
	return all
}

// Before returns what a tenant goes back to if a revision fails: the last
// complete one before it, unless another tenant has since taken a host of that,
// or a shared thing that it uses has been deleted, or its file is no longer kept.
func (v View) Before(tenant string, number uint64) Revision {
	taken := func(host string) bool { owner := v.HostOwner(host); return owner != "" && owner != tenant }
	gone := func(shared string) bool { return !v.Wanted(shared).Exists() }
	for _, revision := range v.Revisions(tenant) {
		if revision.Number < number && revision.Served() && !v.Lacks(revision.Content) && !slices.ContainsFunc(revision.Hosts, taken) && !slices.ContainsFunc(revision.Uses, gone) {
			return revision
		}
	}
	return Revision{}
}

// addRevision stores a proposal as the tenant's latest revision.
func (a *applier) addRevision(tenant Tenant, p Proposal) {
	key := revisionKey(tenant.Name, tenant.Latest)
	history.put(a.txn, key, Revision{Content: p.Content, Created: a.now, Author: a.author, Rollout: tenant.Rollout, State: Pending})
	if p.Document != nil {
		documents.put(a.txn, key, p.Document)
	}
	if p.View != nil {
		views.put(a.txn, key, p.View)
	}
	if tenant.Latest > keptRevisions {
		a.prune(tenant)
	}
}

func (a *applier) prune(tenant Tenant) {
	oldestCheckpoint := a.oldestCheckpoint()
	served, pastCheckpoints := 0, false
	forPool := a.keptForPool(tenant.Name, keptWaiting)
	for _, revision := range a.Revisions(tenant.Name) {
		keep := revision.Number > tenant.Latest-keptRevisions || slices.ContainsFunc(forPool, func(r Revision) bool { return r.Number == revision.Number })
		if revision.Served() {
			served++
			keep = keep || served <= 2
		}
		if revision.State == Good && !pastCheckpoints {
			keep, pastCheckpoints = true, revision.GoodAt <= oldestCheckpoint
		}
		if key := revisionKey(tenant.Name, revision.Number); !keep {
			history.remove(a.txn, key)
			documents.remove(a.txn, key)
			views.remove(a.txn, key)
			undone.remove(a.txn, key)
		}
	}
}

// mark records what has become of a revision.
func (a *applier) mark(tenant string, number uint64, state RevisionState) {
	revision := a.Revision(tenant, number)
	if revision.State = state; state == Good {
		revision.GoodAt = a.index
	}
	history.put(a.txn, revisionKey(tenant, number), revision)
}

// lastGood returns the newest revision that had the title by a log index, and has not lost it.
func (v View) lastGood(tenant string, by uint64) Revision {
	for _, revision := range v.Revisions(tenant) {
		if revision.State == Good && revision.GoodAt <= by {
			return revision
		}
	}
	return Revision{}
}
