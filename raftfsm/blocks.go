package raftfsm

import (
	"fmt"
	"slices"
	"time"

	"lintel/pipeline"
)

// Every node merges all blocks at each change to one. Those for everyone have room of their own, which no
// tenant can use up.
const (
	maxBlocked         = 100_000 // networks: for everyone, and again for all tenants together
	maxBlockedByTenant = 2000
	// leastBlocked is what a block with fewer networks counts as.
	leastBlocked = 10
	// maxBlockLists bounds the searches for one address: for everyone, and for each tenant.
	maxBlockLists = 8
)

// TooManyBlocks refuses a block that there is no room for.
const TooManyBlocks Code = "too_many_blocks"

// Block is what the state knows of a block, without reading its document.
type Block struct {
	// Tenant is empty if it is for everyone.
	Tenant string `json:"tenant,omitempty"`
	// Expires is in Unix milliseconds, or 0 for never.
	Expires  uint64 `json:"expires,omitempty"`
	Networks uint64 `json:"networks,omitempty"`
}

// Expired reports whether the block has an end, and has reached it.
func (b Block) Expired(now time.Time) bool {
	return b.Expires != 0 && int64(b.Expires) <= now.UnixMilli()
}

// quota is a counter that blocks draw on.
type quota struct {
	counter string // reads as what is counted
	limit   int
}

const (
	blockedForEveryone = "networks blocked for everyone"
	blockedForTenants  = "networks blocked for single tenants"
)

// draw is how much of a quota one block takes.
type draw struct {
	quota
	amount int
}

func drawsOf(c Content) []draw {
	if c.Digest == "" {
		return nil
	}
	networks, owner := max(int(c.Block.Networks), leastBlocked), c.Block.Tenant
	if owner == "" {
		return []draw{{quota{blockedForEveryone, maxBlocked}, networks}, {quota{"lists blocked for everyone", maxBlockLists}, len(c.Uses)}}
	}
	return []draw{
		{quota{"networks blocked for the tenant " + owner, maxBlockedByTenant}, networks},
		{quota{"lists blocked for the tenant " + owner, maxBlockLists}, len(c.Uses)},
		{quota{blockedForTenants, maxBlocked}, networks},
	}
}

func (a *applier) noteBlock(name string, before, after live) {
	if !pipeline.IsBlock(name) {
		return
	}
	for _, d := range drawsOf(before.wanted().Content) {
		a.count(d.counter, -d.amount)
	}
	for _, d := range drawsOf(after.wanted().Content) {
		a.count(d.counter, d.amount)
	}
}

func (s *sifter) objectionToBlock(p Proposal, wanted Revision) (Code, string) {
	if !pipeline.IsBlock(p.Tenant) {
		return "", ""
	}
	if s.within != nil && wanted.Exists() && !slices.Contains(s.within, wanted.Block.Tenant) {
		return StaleBase, subject("the", p.Tenant) + " changed while this was being checked: send it again"
	}
	freed := map[string]int{}
	for _, d := range drawsOf(wanted.Content) {
		freed[d.counter] = d.amount
	}
	for _, d := range drawsOf(p.Content) {
		if more := d.amount - freed[d.counter]; more > 0 && int(s.counter(d.counter))+more > d.limit {
			return TooManyBlocks, fmt.Sprintf("there would be over %d %s: delete some blocks, or gather their networks in one list", d.limit, d.counter)
		}
	}
	return "", ""
}

// ExpiredBlocks returns the deletions of up to limit blocks that have expired. Each is void if its block changes first.
func (v View) ExpiredBlocks(now time.Time, limit int) (deletions []Proposal) {
	if v.counter(blockedForEveryone)+v.counter(blockedForTenants) == 0 {
		return nil
	}
	for name, wanted := range v.Shared("blocks", "") {
		if len(deletions) == limit {
			break
		}
		if wanted.Block.Expired(now) {
			deletions = append(deletions, Proposal{Tenant: name, Content: Content{Deleted: true}, If: Precondition{OneOf: []uint64{wanted.Number}}})
		}
	}
	return deletions
}

// HasBlock reports whether every revision on record of a block is for one of the scope's tenants, which is so
// of a name that was never used.
func (s *Scope) HasBlock(v View, name string) bool {
	return s == nil || !slices.ContainsFunc(v.Revisions(name), func(r Revision) bool { return r.Exists() && !s.Has(r.Block.Tenant) })
}

// Pace returns the policy as it would apply to the change's rollout.
func (v View) Pace(c Change) pipeline.Policy {
	r := pipeline.Rollout{Intent: c.Intent}
	r.Expect(c.Staged)
	for _, p := range c.Proposals {
		r.Add(p.Tenant)
		r.Data = r.Data || v.replacesData(p)
	}
	return v.Policy().Paced(r)
}
