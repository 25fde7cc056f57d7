package raftfsm

import "slices"

// move records that a tenant's live revisions have changed.
func (a *applier) move(before, after Tenant) {
	a.release(before, after)
	existed := a.Revision(before.Name, before.Wanted()).Exists()
	switch exists := a.Revision(after.Name, after.Wanted()).Exists(); {
	case exists && !existed:
		a.setCounter(tenantsKey, a.counter(tenantsKey)+1)
	case existed && !exists:
		a.setCounter(tenantsKey, a.counter(tenantsKey)-1)
	}
	a.touch(after)
}

// release gives up the hosts that none of a tenant's live revisions has any more.
func (a *applier) release(before, after Tenant) {
	kept := a.liveHosts(after)
	slices.Sort(kept)
	for _, host := range a.liveHosts(before) {
		key := []byte(host)
		_, found := slices.BinarySearch(kept, host)
		switch heir := string(heirs.get(a.txn, key)); {
		case found:
		case heir == before.Name:
			heirs.remove(a.txn, key)
		case a.HostOwner(host) != before.Name:
		case heir != "":
			hosts.put(a.txn, key, []byte(heir))
			heirs.remove(a.txn, key)
		default:
			hosts.remove(a.txn, key)
		}
	}
}

func (a *applier) liveHosts(tenant Tenant) []string {
	return slices.Concat(a.Revision(tenant.Name, tenant.Complete).Hosts, a.Revision(tenant.Name, tenant.Pending).Hosts)
}
