package store

import (
	"bytes"
	"fmt"

	"lintel/cache/hostmap"
)

// plan works out the bindings that a Commit's swaps come to. Claims come before removals, so a host
// that stays, or moves to another tenant, goes from one revision that lists it straight to the next.
type plan struct {
	index *hostmap.Writer
	files *entryFiles

	bindings []hostmap.Binding
	changes  bool // whether any binding differs from the index
	gained   int  // tenants
	replaced map[Location]struct{}
	claimed  map[hostKey]struct{}
	refusal  error // a swap names no sound entry of its tenant

	successions []succession
	waste       int        // bytes of the entries that are replaced
	deleted     []Location // the last entries of tenants that go
	displaced   []Location // entries that were in service, and may not be afterwards
}

// succession is a live entry giving way to another, or with 0 to none.
type succession struct {
	name      []byte
	old, live Location
	revision  uint64 // live's
	signpost  bool   // live is one
}

type hostKey struct {
	kind hostmap.Kind
	key  string
}

func newPlan(index *hostmap.Writer, files *entryFiles) *plan {
	return &plan{index: index, files: files, replaced: map[Location]struct{}{}, claimed: map[hostKey]struct{}{}}
}

func (p *plan) add(swaps []Swap) error {
	last := make(map[string]int, len(swaps))
	for i, swap := range swaps {
		last[swap.Name] = i
	}
	for i, swap := range swaps {
		if last[swap.Name] != i {
			continue
		}
		if err := p.swap(swap); err != nil || p.refusal != nil {
			return err
		}
	}
	return p.retire()
}

func (p *plan) swap(swap Swap) error {
	name := []byte(swap.Name)
	old, err := p.index.Get(hostmap.Tenant, name)
	if err != nil {
		return err
	}
	if old.Location != 0 {
		p.replaced[Location(old.Location)] = struct{}{}
		p.gained -= headcount(name)
	}
	if swap.Location == 0 {
		if old.Location != 0 {
			p.remove(hostmap.Tenant, name)
			p.successions = append(p.successions, succession{name: name, old: Location(old.Location)})
		}
		return p.setSizing(swap.Name, sizing{})
	}
	entry, sound, err := p.files.read(swap.Location)
	switch {
	case err != nil:
		return err
	case !sound:
		p.refusal = fmt.Errorf("the entry for tenant %q is %w", swap.Name, ErrDamaged)
		return nil
	case entry.name != swap.Name:
		p.refusal = fmt.Errorf("the entry given for tenant %q belongs to %q", swap.Name, entry.name)
		return nil
	}
	// No host may lead to a signpost that the sizing does not tell of.
	if entry.sizing.elsewhere {
		if err := p.setSizing(swap.Name, entry.sizing); err != nil {
			return err
		}
	}
	p.gained += headcount(name)
	value := valueOf(swap.Name, swap.Location)
	p.bind(hostmap.Tenant, name, old, value)
	for _, host := range entry.hosts {
		kind, key := hostmap.HostKey(host)
		holder, err := p.index.Get(kind, key)
		if err != nil {
			return err
		}
		p.bind(kind, key, holder, value)
		p.claimed[hostKey{kind, string(key)}] = struct{}{}
	}
	if old.Location != 0 && old != value {
		p.successions = append(p.successions, succession{name, Location(old.Location), swap.Location, entry.revision, entry.sizing.elsewhere})
	}
	if entry.sizing.elsewhere {
		return nil
	}
	return p.setSizing(swap.Name, entry.sizing)
}

// extendLineage is given the old entry, which is the zero summary if that is damaged.
func (p *plan) extendLineage(s succession, old summary) error {
	was, err := p.index.Get(hostmap.Earlier, s.name)
	if err != nil {
		return err
	}
	earlier := lineageOf(was)
	p.waste += old.size
	p.displaced = append(p.displaced, s.old, earlier[0], earlier[1])
	if s.signpost && !old.sizing.elsewhere {
		p.deleted = append(p.deleted, s.old) // it still answers the connections that it had
	}
	var next lineage
	switch sound := old.name != ""; {
	case s.live != 0 && sound && old.revision != s.revision:
		next = earlier.after(s.old, s.live)
	case s.live != 0:
		next = earlier.after(0, s.live)
	case sound:
		p.deleted = append(p.deleted, s.old)
		p.bindings = append(p.bindings, old.binding(s.old)) // so that Cached finds it for a while
	}
	if next != earlier {
		p.bind(hostmap.Earlier, s.name, was, next.value())
	}
	return nil
}

// headcount is 1 for a tenant, and 0 for a thing that tenants share, whose name has a slash.
func headcount(name []byte) int {
	if bytes.IndexByte(name, '/') >= 0 {
		return 0
	}
	return 1
}

func (p *plan) bind(kind hostmap.Kind, key []byte, old, value hostmap.Value) {
	p.bindings = append(p.bindings, hostmap.Binding{Kind: kind, Key: key, Value: value})
	p.changes = p.changes || old != value
}

func (p *plan) remove(kind hostmap.Kind, key []byte) {
	p.bindings = append(p.bindings, hostmap.Binding{Kind: kind, Key: key})
	p.changes = true
}

// retire puts replaced revisions in their lineages, and removes the hosts that they still hold and
// no swap has claimed.
func (p *plan) retire() error {
	unreadable := map[Location]bool{}
	for _, s := range p.successions {
		at := s.old
		entry, sound, err := p.files.read(at)
		if err == nil {
			err = p.extendLineage(s, entry)
		}
		if err != nil {
			return err
		}
		if !sound {
			unreadable[at] = true
		}
		for _, host := range entry.hosts {
			kind, key := hostmap.HostKey(host)
			holder, err := p.index.Get(kind, key)
			if err != nil {
				return err
			}
			if Location(holder.Location) == at {
				p.removeUnclaimed(kind, key)
			}
		}
	}
	if len(unreadable) == 0 {
		return nil
	}
	// Only the index still knows a damaged entry's hosts.
	return p.index.Scan(0, p.index.Slots(), func(b hostmap.Binding) error {
		if isHost(b) && unreadable[Location(b.Value.Location)] {
			p.removeUnclaimed(b.Kind, bytes.Clone(b.Key))
		}
		return nil
	})
}

func (p *plan) removeUnclaimed(kind hostmap.Kind, key []byte) {
	if _, claimed := p.claimed[hostKey{kind, string(key)}]; !claimed {
		p.remove(kind, key)
	}
}

func (p *plan) replacesAll(entries map[Location]string) bool {
	for at := range entries {
		if _, ok := p.replaced[at]; !ok {
			return false
		}
	}
	return true
}

func isHost(b hostmap.Binding) bool { return b.Kind == hostmap.Exact || b.Kind == hostmap.Wildcard }
