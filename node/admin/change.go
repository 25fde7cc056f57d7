package admin

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"lintel/cache/tenant"
	"lintel/node/api"
	"lintel/pipeline"
	"lintel/raftfsm"
)

// change is a request that starts a rollout. Every such route ends in its commit.
type change struct {
	raftfsm.Change
	cargo
	api    *API
	w      http.ResponseWriter
	r      *http.Request
	until  patience
	dryRun bool
	// skipped holds the faults of the lines that a partial import leaves out.
	skipped      tenant.Errors
	skippedLines int
	// staging gives the outcome of the part that is on its way into the log, if one is.
	staging chan error
	// rejectedInStaging is the first of what the staged parts were found to have wrong.
	rejectedInStaging []raftfsm.Rejection
}

// newChange makes sure of a quorum first, so that a change which cannot be
// committed is not left in the log of a leader that is about to find that out.
func (a *API) newChange(w http.ResponseWriter, r *http.Request) (*change, error) {
	c := &change{Change: raftfsm.Change{Rollout: strings.ToLower(rand.Text()[:12])}, api: a, w: w, r: r}
	until, badWait := parsePatience(r)
	dryRun, badDryRun := flag(r, "dry_run")
	confirm, badConfirm := count64(r, "confirm")
	if err := cmp.Or(badWait, badDryRun, badConfirm); err != nil {
		return nil, err
	}
	c.until, c.dryRun, c.Confirm, c.ExpectErrors = until, dryRun, int(confirm), r.URL.Query().Has("expect")
	if expect := r.URL.Query().Get("expect"); c.ExpectErrors && expect != "errors" {
		return nil, badQuery(fmt.Sprintf("expect can only be errors, not %q", expect))
	}
	return c, a.Cluster.Sync(r.Context())
}

func (c *change) commit() error {
	if err := c.holdBlockToScope(); err != nil {
		return err
	}
	if c.dryRun {
		return c.plan()
	}
	if err := c.sendFiles(); err != nil {
		c.discard()
		return err
	}
	result, err := c.api.propose(c.r, raftfsm.Command{Change: &c.Change})
	if err != nil {
		p := asProblem(err)
		p.Detail += ". If the change was committed all the same, it is rollout " + c.Rollout
		return p
	}
	if result.Refused || (result.Rejected > 0 && result.Rejected == max(c.Staged, len(c.Proposals))) {
		return refused(result.Rejections)
	}
	if err := c.api.awaitState(c.r.Context(), c.Rollout, func(v raftfsm.View) bool { return !v.Admitting(c.Rollout) }); err != nil {
		return err
	}
	c.dropFiles()
	body, err := c.outcome(result)
	if err != nil {
		return err
	}
	body.Changed = result.Changed
	body.Skipped = c.skippedLines + result.Rejected
	body.Errors = inLineOrder(c.skipped, result.Rejections)

	if result.Changed {
		c.w.Header().Set("Location", "/v1/rollouts/"+result.Rollout)
		if c.until == noWait {
			return answer(c.w, http.StatusAccepted, body)
		}
	}
	return c.until.answer(c.w, body)
}

func (c *change) outcome(result raftfsm.Result) (*api.Rollout, error) {
	var earlier pipeline.Rollout
	if err := c.api.Cluster.State.Read(func(v raftfsm.View) { earlier, _ = v.Rollout(result.Rollout) }); err != nil {
		return nil, err
	}
	// The rollout that carried an unchanged document may be forgotten, or have
	// failed for another member. Either way this document is served.
	if !result.Changed && (earlier.ID == "" || (earlier.State.Ended() && earlier.State != pipeline.Complete)) {
		return describeRollout(pipeline.Rollout{State: pipeline.Complete}, nil), nil
	}
	body, err := c.api.awaitRollout(c.r.Context(), result.Rollout, c.until)
	// Lines of an import that were already on their way must arrive too.
	for _, id := range result.Joined {
		if err != nil || c.until == noWait || body.State != pipeline.Complete {
			break
		}
		var joined *api.Rollout
		if joined, err = c.api.awaitRollout(c.r.Context(), id, c.until); err == nil && joined.State != pipeline.Complete {
			body = joined
		}
	}
	return body, err
}

func refused(rejections []raftfsm.Rejection) *api.Problem {
	first, status := rejections[0], http.StatusConflict
	switch first.Code {
	case raftfsm.PreconditionFailed:
		status = http.StatusPreconditionFailed
	case raftfsm.Repeated:
		return invalid("the import", asFaults(rejections))
	case raftfsm.NotFound:
		status = http.StatusNotFound
	}
	p := fail(status, string(first.Code), "%s", first.Message)
	p.Errors = asFaults(rejections)
	return p
}

func inLineOrder(faults tenant.Errors, rejections []raftfsm.Rejection) tenant.Errors {
	all := slices.Concat(faults, asFaults(rejections))
	slices.SortStableFunc(all, func(a, b tenant.FieldError) int { return a.Line - b.Line })
	return all
}

// asFaults returns the rejections that concern a line of an import.
func asFaults(rejections []raftfsm.Rejection) (faults tenant.Errors) {
	for _, r := range rejections {
		fault := tenant.FieldError{Line: r.Line, Message: r.Message}
		switch r.Code {
		case raftfsm.HostTaken:
			fault.Path = "hosts"
		case raftfsm.Repeated:
			fault.Path = "name"
		}
		if r.Line > 0 {
			faults = append(faults, fault)
		}
	}
	return faults
}
