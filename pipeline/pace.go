package pipeline

import (
	"cmp"
	"slices"
	"strings"
)

// Paced returns the policy as it applies to a rollout. Blocks answer an attack that is under way, so they
// have the shortest bakes, no soak, and no freeze. A dataset bakes longer, since few requests meet any one of its entries.
func (p Policy) Paced(r Rollout) Policy {
	if r.OnlyBlocks() {
		p.CanaryBake, p.WaveBake, p.Soak, p.Frozen = minBake, minBake, 0, false
	}
	if r.Data && !r.Undoes {
		p.CanaryBake, p.WaveBake = cmp.Or(p.DatasetBake, datasetBakes*p.CanaryBake), cmp.Or(p.DatasetBake, datasetBakes*p.WaveBake)
	}
	return p
}

// IsBlock reports whether a member's name is a block's.
func IsBlock(name string) bool { return strings.HasPrefix(name, "blocks/") }

// OnlyBlocks reports whether every member is known to be a block.
func (r *Rollout) OnlyBlocks() bool {
	return r.Size > 0 && r.Size == len(r.Tenants) && !slices.ContainsFunc(r.Tenants, func(name string) bool { return !IsBlock(name) })
}
