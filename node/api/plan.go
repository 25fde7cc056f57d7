package api

import (
	"lintel/cache/tenant"
	"lintel/node/taster"
	"lintel/pipeline"
)

// Plan is what a change would do.
type Plan struct {
	DryRun  bool          `json:"dry_run"`
	Changed bool          `json:"changed"`
	Stages  []PlannedRing `json:"stages"`
	// Duration is the sum of the bakes. The soak follows.
	Duration pipeline.Duration `json:"duration"`
	Soak     pipeline.Duration `json:"soak"`
	Counts   PlanCounts        `json:"counts"`
	// Tenants are the first of those that would change.
	Tenants []PlannedTenant `json:"tenants"`
	// Unheard names the living nodes whose traffic the replays lack.
	Unheard []string      `json:"unheard,omitempty"`
	Skipped int           `json:"skipped,omitempty"`
	Errors  tenant.Errors `json:"errors,omitempty"`
}

// PlannedRing is a stage that a change would go through.
type PlannedRing struct {
	Ring  string            `json:"ring"`
	Nodes []string          `json:"nodes"`
	Bake  pipeline.Duration `json:"bake"`
}

// PlanCounts counts the members of a change by what would happen to them.
type PlanCounts struct {
	Create    int `json:"create"`
	Update    int `json:"update"`
	Delete    int `json:"delete"`
	Unchanged int `json:"unchanged"`
}

// PlannedTenant is what a change would do to one member.
type PlannedTenant struct {
	Name   string `json:"name"`
	Action string `json:"action"`
	// Revision is the wanted one, which the plan compares with.
	Revision    uint64              `json:"revision,omitempty"`
	Diff        []taster.Difference `json:"diff"`
	DiffOmitted int                 `json:"diff_omitted,omitempty"`
	Replay      Replay              `json:"replay"`
}

// Replay is how a tenant's recent requests would fare after a change.
type Replay struct {
	// Requests is how many real ones the sample stands for, and Replayed how many distinct ones it has.
	Requests int64 `json:"requests"`
	Replayed int   `json:"replayed"`
	// Different is the share of Requests that would be answered differently.
	Different float64          `json:"different"`
	Summary   string           `json:"summary"`
	Findings  []taster.Finding `json:"findings"`
}
