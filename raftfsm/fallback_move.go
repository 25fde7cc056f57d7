package raftfsm

import (
	"math"
	"slices"
	"strings"

	"lintel/pipeline"
)

// Revisions do not become good in the order in which they were made, and the pool skips some. So it has
// its own record of hosts and users, and a ripe revision is held until it fits what the pool runs.

// arrival is one tenant's move in the pool.
type arrival struct {
	name     string
	from, to Revision
}

func (v View) arrivalOf(name string) arrival {
	current := v.InPool(name)
	return arrival{name, current, v.ripest(name, current)}
}

// settle brings a tenant to its ripest revision, or holds that. It returns how many tenants it has looked at.
func (a *applier) settle(name string) int {
	if pipeline.IsBlock(name) {
		return 1
	}
	own := a.arrivalOf(name)
	if own.to.Number == own.from.Number {
		return 1
	}
	party, awaited := a.partyOf(own)
	if len(awaited) == 0 {
		a.arrive(party)
		return len(party)
	}
	if own.from.State == RolledBack { // it cannot stay meanwhile
		a.arrive([]arrival{{name, own.from, Revision{}}})
	}
	for _, other := range awaited {
		poolHeld.put(a.txn, memberKey(other, name), []byte{})
	}
	return len(party)
}

// partyOf adds to an arrival those of the tenants that must give hosts up for it, since two may have swapped
// theirs. If they cannot all move, it names the tenants whose moves may change that.
func (a *applier) partyOf(first arrival) (party []arrival, awaited []string) {
	party = []arrival{first}
	joined, claims := map[string]bool{first.name: true}, map[string]string{}
	for i := 0; i < len(party); i++ {
		next := party[i]
		if shared := a.lackOf(next); shared != "" {
			return party, append(awaited, shared)
		}
		for _, host := range next.to.Hosts {
			if rival := claims[host]; rival != "" && rival != next.name || len(party) > maxEntangled {
				return party, append(awaited, next.name)
			}
			claims[host] = next.name
			if holder := string(poolHosts.get(a.txn, []byte(host))); holder != "" && !joined[holder] {
				party, joined[holder] = append(party, a.arrivalOf(holder)), true
				if i == 0 {
					awaited = append(awaited, holder)
				}
			}
		}
	}
	return party, nil
}

// lackOf names a shared thing that an arrival must wait for. One that is deleted waits for itself to lose its users.
func (a *applier) lackOf(next arrival) string {
	if next.to.Deleted && poolUsers.get(a.txn, []byte(next.name)) != nil {
		return next.name
	}
	for _, shared := range next.to.Uses {
		if a.poolSuits(shared, next.to) {
			continue
		}
		// Its turn in a sweep may come after a million users'.
		if a.settle(shared); !a.poolSuits(shared, next.to) {
			return shared
		}
	}
	return ""
}

// poolSuits reports whether the pool has a shared thing, and of a profile no older revision than the user was checked against.
func (v View) poolSuits(shared string, user Revision) bool {
	current := v.InPool(shared)
	if !current.Exists() || !strings.HasPrefix(shared, Profiles+"/") {
		return current.Exists()
	}
	for key, later := range history.scan(v.txn, under(shared), revisionKey(shared, current.Number+1)) {
		if later.Created.After(user.Created) {
			break
		}
		if later.Served() && undone.get(v.txn, key) == nil {
			return false
		}
	}
	return true
}

// arrive moves tenants together.
func (a *applier) arrive(party []arrival) {
	for _, m := range party {
		for _, host := range m.from.Hosts {
			poolHosts.remove(a.txn, []byte(host))
		}
	}
	for _, m := range party {
		for _, host := range m.to.Hosts {
			poolHosts.put(a.txn, []byte(host), []byte(m.name))
		}
		a.countPoolUsers(m.to.Uses, 1)
		a.countPoolUsers(m.from.Uses, -1)
		poolRevisions.put(a.txn, []byte(m.name), number(m.to.Number))
		a.purgeIfReborn(m)
		a.stir(m.name)
		// No node follows the feed for the pool until it is stocked.
		if tenant := a.Tenant(m.name); a.PoolIsStocked() {
			a.touch(tenant)
		} else {
			a.keepFiles(tenant)
		}
	}
}

func (a *applier) countPoolUsers(uses []string, by int) {
	for _, shared := range uses {
		if count := readNumber(poolUsers.get(a.txn, []byte(shared))) + uint64(by); count > 0 {
			poolUsers.put(a.txn, []byte(shared), number(count))
			continue
		}
		poolUsers.remove(a.txn, []byte(shared))
		a.stir(shared)
	}
}

func (a *applier) purgeIfReborn(m arrival) {
	prefix := under(m.name)
	passed := slices.DeleteFunc(poolRebirths.keys(a.txn, prefix, prefix, math.MaxInt), func(key []byte) bool {
		return readNumber(key[len(prefix):]) > m.to.Number
	})
	for _, key := range passed {
		poolRebirths.remove(a.txn, key)
	}
	if len(passed) > 0 && m.from.Number != 0 {
		a.rebirth(m.name)
	}
}

// stir has the next sweeps try again whatever waits for a tenant.
func (a *applier) stir(name string) {
	if prefix := under(name); len(poolHeld.keys(a.txn, prefix, prefix, 1)) > 0 {
		poolStirred.put(a.txn, []byte(name), prefix)
	}
}

// reconsiderInPool follows a failure or a rollback, which wait for no sweep.
func (a *applier) reconsiderInPool(name string) {
	if a.PoolIsOpen() {
		a.settle(name)
		a.stir(name)
	}
}
