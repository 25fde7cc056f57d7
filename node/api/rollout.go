package api

import (
	"time"

	"lintel/cache/tenant"
	"lintel/pipeline"
	"lintel/raftfsm"
)

// Rollout is a change on its way through the rings, or what became of it.
type Rollout struct {
	// ID is absent if nothing changed, and no rollout is on record for it.
	ID string `json:"id,omitempty"`
	// Changed is false if the documents were already the wanted ones.
	Changed bool           `json:"changed"`
	State   pipeline.State `json:"state"`
	// Stage is the furthest ring that it has reached.
	Stage string `json:"stage,omitempty"`
	// Reason says why it stands as it does.
	Reason string `json:"reason"`
	// Author is who made the change.
	Author string `json:"author,omitempty"`
	// Warnings say what an operator should know, though it did not stop the change.
	Warnings []string `json:"warnings,omitempty"`
	// Soaking is true while it is complete, but still watched.
	Soaking bool `json:"soaking"`
	// Created is when it began.
	Created time.Time `json:"created,omitzero"`
	// Ended is when it did.
	Ended time.Time `json:"ended,omitzero"`
	// Tenants and Failed name the first of TenantCount and FailedCount.
	Tenants     []string `json:"tenants"`
	TenantCount int      `json:"tenant_count"`
	// Stages are the rings, in their order.
	Stages      []Stage   `json:"stages"`
	Failed      []Failure `json:"failed"`
	FailedCount int       `json:"failed_count"`
	// Superseded names the first members that later changes took over.
	Superseded []string `json:"superseded,omitempty"`
	// Good counts the members that became last known good.
	Good int `json:"good_count"`
	// Skipped counts the lines that a partial import left out; Errors says why.
	Skipped int           `json:"skipped,omitempty"`
	Errors  tenant.Errors `json:"errors,omitempty"`
}

// Stage is one ring's part in a rollout.
type Stage struct {
	// Ring is such as canary or wave-1.
	Ring string `json:"ring"`
	// State is pending, passed, failed, skipped or superseded, or else the rollout's while it is here.
	State string `json:"state"`
	// Nodes are the ring's, by name.
	Nodes []string `json:"nodes"`
	// Note is a remark on how it passed.
	Note string `json:"note,omitempty"`
	// Started is when the ring was given the change. BakeEnds is the soonest that it can pass, or when
	// it did; it is absent until its nodes all serve the change, and if it failed.
	Started  time.Time `json:"started,omitzero"`
	BakeEnds time.Time `json:"bake_ends,omitzero"`
	// WaitingFor names the nodes that have yet to serve it, while the stage runs.
	WaitingFor []string `json:"waiting_for,omitempty"`
	// Gates are as they stand while the stage runs, and afterwards as they stood when it passed or failed.
	Gates []Gate `json:"gates,omitempty"`
}

// Failure is a member of a rollout that was rolled back.
type Failure struct {
	// Name is the member's.
	Name string `json:"name"`
	// Reason says how it failed.
	Reason string `json:"reason"`
}

// RolloutPage lists rollouts, the newest first.
type RolloutPage struct {
	Rollouts []*Rollout `json:"rollouts"`
	// Next is what to pass as `after` for the next page. It is empty on the last.
	Next string `json:"next"`
}

// Checkpoint is a moment to which every tenant can be taken back.
type Checkpoint struct {
	// ID is what a restore names.
	ID string `json:"id"`
	// Created is when it was made.
	Created time.Time `json:"created"`
	// Rollouts are the ids of those whose soak it ended.
	Rollouts []string `json:"rollouts"`
}

// CheckpointPage lists checkpoints, the newest first.
type CheckpointPage struct {
	Checkpoints []Checkpoint `json:"checkpoints"`
	// Next is what to pass as `after` for the next page. It is empty on the last.
	Next string `json:"next"`
}

// Event is an entry of the audit trail.
type Event = raftfsm.Event
