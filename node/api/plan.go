package api

import (
	"lintel/cache/tenant"
	"lintel/node/taster"
	"lintel/pipeline"
)

// Plan is what a change would do.
type Plan struct {
	// DryRun is always true, and tells a plan from a rollout.
	DryRun bool `json:"dry_run"`
	// Changed is false if the documents are already the wanted ones.
	Changed bool          `json:"changed"`
	Stages  []PlannedRing `json:"stages"`
	// Duration is the sum of the bakes. The soak follows.
	Duration pipeline.Duration `json:"duration"`
	// Soak is how long the change would be watched once it is complete.
	Soak   pipeline.Duration `json:"soak"`
	Counts PlanCounts        `json:"counts"`
	// Tenants are the first of those that would change.
	Tenants []PlannedTenant `json:"tenants"`
	// Unheard names the living nodes whose traffic the replays lack.
	Unheard []string `json:"unheard,omitempty"`
	// Skipped counts the lines that a partial import would leave out; Errors says why.
	Skipped int           `json:"skipped,omitempty"`
	Errors  tenant.Errors `json:"errors,omitempty"`
}

// PlannedRing is a stage that a change would go through.
type PlannedRing struct {
	// Ring is such as canary or wave-1.
	Ring string `json:"ring"`
	// Nodes are its living ones, by name.
	Nodes []string `json:"nodes"`
	// Bake is how long the change would be watched there.
	Bake pipeline.Duration `json:"bake"`
}

// PlanCounts counts the members of a change by what would happen to them.
type PlanCounts struct {
	// Create counts those that are new.
	Create int `json:"create"`
	// Update counts those that would get another document.
	Update int `json:"update"`
	// Delete counts those that would go.
	Delete int `json:"delete"`
	// Unchanged counts those that are already as wanted.
	Unchanged int `json:"unchanged"`
}

// PlannedTenant is what a change would do to one member.
type PlannedTenant struct {
	// Name is the member's.
	Name string `json:"name"`
	// Action is create, update or delete.
	Action string `json:"action"`
	// Revision is the wanted one, which the plan compares with.
	Revision uint64 `json:"revision,omitempty"`
	// Diff holds the first fields that would change, and DiffOmitted counts the rest.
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
	Different float64 `json:"different"`
	// Summary says it in a sentence.
	Summary  string           `json:"summary"`
	Findings []taster.Finding `json:"findings"`
}
