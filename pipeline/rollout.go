package pipeline

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"lintel/pipeline/ring"
)

// maxListed bounds the tenants that a Rollout names; its counts cover them all.
const maxListed = 100

// State is how a rollout stands.
type State string

// The states.
const (
	Running    State = "running"
	Paused     State = "paused" // it goes to no further ring, but its gates still watch
	Complete   State = "complete"
	RolledBack State = "rolled_back" // one member failed, or more
	Superseded State = "superseded"  // later changes replaced every member
)

// Ended reports whether the state is an end. Complete can still become RolledBack.
func (s State) Ended() bool { return s != Running && s != Paused }

// Intent is what whoever asks for a rollout says of it.
type Intent struct {
	Author string `json:"author,omitempty"`
	// ExpectErrors says that the tenants' own answers are meant to get worse.
	ExpectErrors bool `json:"expect_errors,omitempty"`
	// Undoes marks a rollback or a restore, which a freeze does not stop.
	Undoes bool `json:"undoes,omitempty"`
	// Within is the tenants of the scope that an import was held to, if it was to one.
	Within []string `json:"within,omitempty"`
}

// Rollout is a set of tenants on their way from one revision to another.
// Members fail or are superseded one by one; the others go on.
type Rollout struct {
	ID    string `json:"id"`
	State State  `json:"state"`
	Intent
	// Entangled is set if a host passes from one member to another. They must then all arrive, or none.
	Entangled bool `json:"entangled,omitempty"`
	// Needs are the shared things that its members use, and that were still on their way when it began.
	Needs []Need `json:"needs,omitempty"`
	// Sweeping is set while a step is being carried to its members, a part at a time.
	Sweeping bool `json:"sweeping,omitempty"`
	// Reached is the furthest ring that is, or was, to serve the new revisions.
	Reached ring.Ring `json:"reached"`
	// Passed holds the rings that have passed their gate, from the canary on.
	Passed   []Stage  `json:"passed,omitempty"`
	Reason   string   `json:"reason,omitempty"`
	Warnings []string `json:"warnings,omitempty"`

	// Begun is the log index that started it, and Step the last one that asked
	// something of the nodes. A node that has handled Step has done its part.
	Begun uint64 `json:"begun"`
	Step  uint64 `json:"step"`

	Created time.Time `json:"created"`
	Ended   time.Time `json:"ended,omitzero"`
	// Soaking is set from its end until its surviving members are last known good.
	Soaking bool `json:"soaking,omitempty"`

	Size       int       `json:"size"`    // members at the start
	Live       int       `json:"live"`    // members that have not failed or been superseded
	Tenants    []string  `json:"tenants"` // the first members
	Failed     int       `json:"failed,omitempty"`
	Failures   []Failure `json:"failures,omitempty"`   // the first failed members
	Superseded []string  `json:"superseded,omitempty"` // the first that later changes took over
	Good       int       `json:"good,omitempty"`       // members that became last known good
	// Data is set if it replaces a dataset that is in use.
	Data bool `json:"data,omitempty"`
	// Placements are its members', each once. Scattered is set if they were too many to list.
	Placements []Placement `json:"placements,omitempty"`
	Scattered  bool        `json:"scattered,omitempty"`
}

// Need is a revision of a shared thing, which must reach each ring before the rollout that needs it.
type Need struct {
	Name     string `json:"name"`
	Revision uint64 `json:"revision"`
}

// Stage records how a ring passed its gate.
type Stage struct {
	Nodes []string `json:"nodes"`
	Note  string   `json:"note"`
}

// Failure is a member that goes back to its last complete revision, and why.
type Failure struct {
	Tenant   string `json:"tenant"`
	Revision uint64 `json:"revision"`
	Reason   string `json:"reason"`
}

// Action is the kind of a Decision.
type Action string

// The actions.
const (
	Advance Action = "advance" // Reached has passed; go on to the next ring
	Finish  Action = "finish"  // the last ring has passed, or every member is back
	Revert  Action = "revert"  // the Failures go back
	Abandon Action = "abandon" // every member goes back, for Reason
)

// Decision is the Engine's word on a rollout.
type Decision struct {
	Rollout string `json:"rollout"`
	// Step is the rollout's Step as the Engine saw it. A decision about an
	// earlier step, such as a paused leader makes when it wakes, is void. A
	// Revert names its revisions, and needs no Step.
	Step     uint64    `json:"step"`
	Action   Action    `json:"action"`
	Stage    Stage     `json:"stage,omitzero"`
	Warnings []string  `json:"warnings,omitempty"`
	Failures []Failure `json:"failures,omitempty"`
	Reason   string    `json:"reason,omitempty"`
	// Reading is how the gates stood, if a ring has passed or a running rollout's members go back.
	Reading *Reading `json:"reading,omitempty"`
}

// NewRollout starts a rollout, as yet without members, at a log index.
func NewRollout(id string, intent Intent, index uint64, now time.Time) Rollout {
	return Rollout{ID: id, Intent: intent, State: Running, Begun: index, Step: index, Created: now}
}

// Add counts a member in, and names it.
func (r *Rollout) Add(tenant string) {
	r.Expect(1)
	r.Name(tenant)
}

// Expect counts members in, or out again, before they are known by name.
func (r *Rollout) Expect(members int) {
	r.Size += members
	r.Live += members
}

// Name lists a member that has been counted.
func (r *Rollout) Name(tenant string) {
	if len(r.Tenants) < maxListed {
		r.Tenants = append(r.Tenants, tenant)
	}
}

// Awaits reports whether the decision is about the rollout as it now stands.
func (r *Rollout) Awaits(d Decision) bool {
	onward := d.Action == Advance || (d.Action == Finish && r.Live > 0)
	return !r.State.Ended() && !r.Sweeping && r.Step == d.Step && (r.State != Paused || !onward)
}

// Warn adds the warnings that concern tenants which have none yet.
func (r *Rollout) Warn(warnings []string) {
	for _, warning := range warnings {
		tenant, _, _ := strings.Cut(warning, " ")
		if len(r.Warnings) < maxListed && !slices.ContainsFunc(r.Warnings, func(w string) bool { return strings.HasPrefix(w, tenant) }) {
			r.Warnings = append(r.Warnings, warning)
		}
	}
}

// Advance lets the next ring have the change.
func (r *Rollout) Advance(passed Stage, index uint64) {
	if r.Reached >= ring.Canary {
		r.Passed = append(r.Passed, passed)
	}
	r.Reached++
	r.Step = index
}

// Fail counts a member out. A rollout that is running runs on, even with no
// member left, until the nodes have gone back.
func (r *Rollout) Fail(f Failure, index uint64) {
	if r.State == Complete {
		r.State = RolledBack
	}
	r.Live--
	r.Failed++
	r.Step = index
	if len(r.Failures) < maxListed {
		r.Failures = append(r.Failures, f)
	}
	first := r.Failures[0]
	r.Reason = fmt.Sprintf("%s: %s", first.Tenant, first.Reason)
	if r.Size > 1 {
		r.Reason = fmt.Sprintf("%d of %d tenants went back; the first was %s", r.Failed, r.Size, r.Reason)
	}
}

// Supersede counts out a member that the rollout named by has taken over.
func (r *Rollout) Supersede(tenant, by string, now time.Time) {
	r.Live--
	if len(r.Superseded) < maxListed {
		r.Superseded = append(r.Superseded, tenant)
	}
	if r.Live == 0 && r.Failed == 0 {
		r.State, r.Ended = Superseded, now
		r.Reason = "a later change replaced it: rollout " + by
	}
}

// Finish ends the rollout. Its live members are complete, and begin their soak.
func (r *Rollout) Finish(passed Stage, now time.Time) {
	r.State, r.Ended = Complete, now
	if r.Failed > 0 {
		r.State = RolledBack
	}
	if r.Live > 0 {
		r.Passed = append(r.Passed, passed)
		r.Soaking = true
	}
}
