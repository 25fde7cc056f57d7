package raftfsm

import "slices"

// keptRevisions is how many of a tenant's newest revisions stay in its history,
// besides those that are in use or last known good.
const keptRevisions = 20

// addRevision stores a proposal as the tenant's latest revision.
func (a *applier) addRevision(tenant Tenant, p Proposal) {
	key := revisionKey(tenant.Name, tenant.Latest)
	history.put(a.txn, key, Revision{Content: p.Content, Created: a.now, Rollout: tenant.Rollout})
	if p.Document != nil {
		documents.put(a.txn, key, p.Document)
	}
	if p.View != nil {
		views.put(a.txn, key, p.View)
	}
	if tenant.Latest <= keptRevisions {
		return
	}
	prefix := under(tenant.Name)
	for _, key := range blobs(history).keys(a.txn, prefix) {
		if old := readNumber(key[len(prefix):]); old <= tenant.Latest-keptRevisions && old != tenant.Complete && old != tenant.Good {
			history.remove(a.txn, key)
			documents.remove(a.txn, key)
			views.remove(a.txn, key)
		}
	}
}

// move records that a tenant's live revisions have changed. It owns the hosts
// of all of them, and gives up here those that none has any more.
func (a *applier) move(before, after Tenant) {
	kept := a.liveHosts(after)
	slices.Sort(kept)
	for _, host := range a.liveHosts(before) {
		if _, found := slices.BinarySearch(kept, host); !found {
			hosts.remove(a.txn, []byte(host))
		}
	}
	existed := a.Revision(before.Name, before.Wanted()).Exists()
	switch exists := a.Revision(after.Name, after.Wanted()).Exists(); {
	case exists && !existed:
		a.setCounter(tenantsKey, a.counter(tenantsKey)+1)
	case existed && !exists:
		a.setCounter(tenantsKey, a.counter(tenantsKey)-1)
	}
	a.touch(after)
}

func (a *applier) liveHosts(tenant Tenant) []string {
	return slices.Concat(a.Revision(tenant.Name, tenant.Complete).Hosts, a.Revision(tenant.Name, tenant.Pending).Hosts)
}
