package master

import (
	"context"
	"slices"

	"lintel/cache/fb"
	"lintel/cache/store"
	"lintel/cache/tenant"
	"lintel/node/shield"
)

// applyInOrder lets the shared things of a batch go first if it has trials of tenants, because those
// are rehearsed with whatever is live. The mark waits for the second part.
func (m *master) applyInOrder(ctx context.Context, b batch) (outcome, error) {
	leads := func(c Change) bool { return tenant.IsShared(c.Tenant) && !c.removal() && !c.Rollback }
	follows := func(c Change) bool { return !tenant.IsShared(c.Tenant) && c.onTrial() }
	if !slices.ContainsFunc(b.Changes, leads) || !slices.ContainsFunc(b.Changes, follows) {
		return m.apply(ctx, b)
	}
	first, err := m.apply(ctx, batch{Changes: slices.DeleteFunc(slices.Clone(b.Changes), func(c Change) bool { return !leads(c) })})
	if err != nil {
		return first, err
	}
	b.Changes = slices.DeleteFunc(slices.Clone(b.Changes), leads)
	rest, err := m.apply(ctx, b)
	return outcome{Refusals: append(first.Refusals, rest.Refusals...), Translated: first.Translated + rest.Translated}, err
}

// narrow returns the evidence with one part in the place of each tenant that ran linked with its
// profile. It needs the lock.
func (m *master) narrow(e shield.Evidence) shield.Evidence {
	e.Running = slices.Clone(e.Running)
	for i, own := range e.Running {
		if profile, linked := e.Profiles[own]; linked {
			e.Running[i] = m.partToBlame(own, profile)
		}
	}
	slices.Sort(e.Running)
	e.Running = slices.Compact(e.Running)
	return e
}

// partToBlame returns the one that changed last. One that is no longer live comes before that: it may
// just have been vetoed for the same failure in another worker. It needs the lock.
func (m *master) partToBlame(own, profile store.Location) store.Location {
	ownSwap, ownIsLive := m.swapAt(own)
	profileSwap, profileIsLive := m.swapAt(profile)
	if ownIsLive && (!profileIsLive || profileSwap.At.After(ownSwap.At)) {
		return profile
	}
	return own
}

// swapAt returns the swap that made a revision live, with no time if the journal has forgotten it.
func (m *master) swapAt(l store.Location) (swap shield.Swap, live bool) {
	name, ok := m.defence.nameAt(l)
	if !ok || !m.isLiveAt(name, l) {
		return shield.Swap{}, false
	}
	if swap = m.defence.journal.Page(name).Live; swap.Location != l {
		return shield.Swap{}, true
	}
	return swap, true
}

// culprit returns what to veto when a suspect has failed alone in quarantine, where its profile was
// with it. There is none if that profile has been taken back since. It needs the lock.
func (m *master) culprit(suspect shield.Swap, e shield.Evidence) (shield.Swap, bool) {
	var profile string
	_ = m.defence.read(suspect.Location, func(t *fb.Tenant) { profile = string(t.Profile()) }) // unreadable, it has none
	if profile == "" {
		return suspect, true
	}
	culprit := suspect
	for l := range e.Held {
		if name, _ := m.defence.nameAt(l); name == profile && m.partToBlame(suspect.Location, l) == l {
			var live bool
			if culprit, live = m.swapAt(l); !live {
				return shield.Swap{}, false
			}
		}
	}
	return culprit, true
}
