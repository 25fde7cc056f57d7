package admin

import (
	"slices"

	"lintel/cache/tenant"
	"lintel/node/taster"
	"lintel/raftfsm"
)

// checkPlacements refuses the new documents whose placement no member satisfies. One from a backup is
// let through: the nodes of its regions may have yet to join.
func (a *API) checkPlacements(samples []taster.Sample, verdicts []verdict) error {
	if !slices.ContainsFunc(verdicts, func(v verdict) bool { return v.Regions != nil }) {
		return nil
	}
	var existing []string
	if err := a.Cluster.State.Read(func(v raftfsm.View) { existing = v.Regions() }); err != nil {
		return err
	}
	exists := func(region string) bool { return slices.Contains(existing, region) }
	for i, v := range verdicts {
		if samples[i].Purpose == taster.Admit && v.Regions != nil && !slices.ContainsFunc(v.Regions, exists) {
			verdicts[i].Verdict = taster.Verdict{Errors: tenant.Unsatisfied(v.RegionsAt, v.Regions, existing)}
		}
	}
	return nil
}
