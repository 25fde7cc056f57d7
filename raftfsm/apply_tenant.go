package raftfsm

import "slices"

// live is a tenant's revisions that are complete, or on their way.
type live struct{ complete, pending Revision }

func (v View) live(t Tenant) live {
	return live{v.Revision(t.Name, t.Complete), v.Revision(t.Name, t.Pending)}
}

func (l live) wanted() Revision {
	if l.pending.Number != 0 {
		return l.pending
	}
	return l.complete
}

func (l live) exists() bool    { return l.complete.Exists() || l.pending.Exists() }
func (l live) hosts() []string { return union(l.complete.Hosts, l.pending.Hosts) }
func (l live) uses() []string  { return union(l.complete.Uses, l.pending.Uses) }

// union is sorted.
func union(a, b []string) []string {
	all := slices.Concat(a, b)
	slices.Sort(all)
	return slices.Compact(all)
}

// move records that a tenant's live revisions have changed.
func (a *applier) move(before, after Tenant) {
	was, is := a.live(before), a.live(after)
	a.release(after.Name, was, is)
	a.noteUses(after.Name, was, is)
	a.touch(after)
	a.noteACME(after.Name, was, is)
	a.noteBlock(after.Name, was, is)
	if IsShared(after.Name) {
		return
	}
	if was.exists() && !is.exists() {
		a.lift(after.Name)
	}
	a.relabel(after.Name, was.wanted().Labels, is.wanted().Labels)
	switch existed, exists := was.wanted().Exists(), is.wanted().Exists(); {
	case exists && !existed:
		a.count(tenantsKey, 1)
		if before.Latest != 0 {
			a.rebirth(after.Name)
			a.noteRebirth(after)
		}
	case existed && !exists:
		a.count(tenantsKey, -1)
	}
}

// release gives up the hosts that none of a tenant's live revisions has any more.
func (a *applier) release(name string, before, after live) {
	kept := after.hosts()
	for _, host := range before.hosts() {
		if _, found := slices.BinarySearch(kept, host); found {
			continue
		}
		key := []byte(host)
		switch heir := string(heirs.get(a.txn, key)); {
		case heir == name:
			heirs.remove(a.txn, key)
		case a.HostOwner(host) != name:
		case heir != "":
			hosts.put(a.txn, key, []byte(heir))
			heirs.remove(a.txn, key)
		default:
			hosts.remove(a.txn, key)
		}
	}
}
