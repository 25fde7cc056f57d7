package raftfsm

import (
	"slices"

	"lintel/pipeline"
)

// RegionsOf returns the regions whose nodes all serve a tenant now, or nil if every region's do. During
// a move those are the old ones, to its end.
func (v View) RegionsOf(tenant string) (regions []string, exists bool) {
	l := v.live(v.Tenant(tenant))
	if l.complete.Exists() {
		return l.complete.Regions, !IsShared(tenant)
	}
	return l.pending.Regions, l.pending.Exists() && !IsShared(tenant)
}

// RegionsFor returns the regions that serve a revision, or nil for all. One that is on its way is also
// served wherever the complete one is, so a region lets a tenant go only once the next has it on every node.
func (v View) RegionsFor(tenant string, revision Revision) []string {
	if revision.Regions == nil || revision.State != Pending {
		return revision.Regions
	}
	return spanning(v.Revision(tenant, v.Tenant(tenant).Complete), revision.Regions)
}

// Excludes reports whether a region may not load a revision.
func (v View) Excludes(tenant string, revision Revision, region string) bool {
	regions := v.RegionsFor(tenant, revision)
	return regions != nil && !slices.Contains(regions, region)
}

func spanning(complete Revision, next []string) []string {
	if complete.Exists() && complete.Regions == nil {
		return nil
	}
	return union(complete.Regions, next)
}

// Regions lists, sorted, those that have a member which could serve a new tenant.
func (v View) Regions() (regions []string) {
	for _, n := range v.Nodes() {
		if n.Region != "" && n.Primary() && !n.Leaving {
			regions = append(regions, n.Region)
		}
	}
	return union(regions, nil)
}

// notePlacement tells a rollout where a new member will be served, on its way and afterwards.
func (a *applier) notePlacement(rollout *pipeline.Rollout, before Tenant, regions []string) {
	if regions == nil {
		return
	}
	complete := a.Revision(before.Name, before.Complete)
	rollout.Place(pipeline.Placement{Regions: regions, Moves: complete.Exists() && !slices.Equal(complete.Regions, regions)})
	if both := spanning(complete, regions); len(both) > len(regions) {
		rollout.Place(pipeline.Placement{Regions: both})
	}
}
