package admin

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"

	"lintel/cache/tenant"
	"lintel/node/api"
	"lintel/node/taster"
	"lintel/raftfsm"
)

const maxRollbackSize = 1 << 10

// listRevisions gives the newest first. A deleted tenant still has them.
func (a *API) listRevisions(w http.ResponseWriter, r *http.Request) error {
	var list api.RevisionList
	if err := a.read(w, r, func(v raftfsm.View) error {
		for _, each := range v.Revisions(r.PathValue("name")) {
			list.Revisions = append(list.Revisions, api.Revision{Revision: each.Number, Created: each.Created, Author: each.Author, State: each.State, Rollout: each.Rollout, Deleted: each.Deleted, SHA256: each.File, FileGone: v.Lacks(each.Content)})
		}
		if list.Revisions == nil {
			return noTenant(r.PathValue("name"))
		}
		return nil
	}); err != nil {
		return err
	}
	return answer(w, http.StatusOK, list)
}

// rollBack sends an earlier document the whole guarded way, as a new revision.
func (a *API) rollBack(w http.ResponseWriter, r *http.Request) error {
	asked, err := askedRevision(w, r)
	if err != nil {
		return err
	}
	change, err := a.newChange(w, r)
	if err != nil {
		return err
	}
	name := r.PathValue("name")
	var (
		to       raftfsm.Revision
		proposal raftfsm.Proposal
	)
	if failure := a.Cluster.State.Read(func(v raftfsm.View) {
		if to, err = rollbackTarget(v, name, asked); err == nil && v.Lacks(to.Content) {
			err = fileGone(name, to.Number)
		} else if err == nil {
			proposal = again(v, name, to)
			err = fenceAgain(v, scopeOf(r), &proposal)
		}
	}); failure != nil || err != nil {
		return cmp.Or(failure, err)
	}
	change.Undoes, change.Note = true, fmt.Sprint("a rollback to revision ", to.Number)
	return change.submit(func() (raftfsm.Proposal, error) {
		proposal.If = precondition(r)
		if !to.Exists() || len(to.Uses) == 0 && !tenant.IsShared(name) && scopeOf(r) == nil {
			return proposal, nil
		}
		// Only the document goes back. What it uses is as it is today.
		what := fmt.Sprintf("with the profiles and certificates as they are now, revision %d", to.Number)
		verdict, err := a.tasteOne(r.Context(), what, taster.Sample{Name: name, Purpose: taster.Recheck, Document: proposal.Document})
		proposal.If.Checked = verdict.checked
		return proposal, err
	})
}

// askedRevision returns 0 if the body names none.
func askedRevision(w http.ResponseWriter, r *http.Request) (uint64, error) {
	text, err := readText(w, r, maxRollbackSize)
	if err != nil || len(bytes.TrimSpace(text)) == 0 {
		return 0, err
	}
	var body api.RollbackRequest
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	switch {
	case decoder.Decode(&body) != nil || decoder.More() || (body.Revision != nil && *body.Revision == 0):
		return 0, invalid("the body", tenant.Errors{{Path: "revision", Line: 1, Message: `send such as {"revision": 3}, or nothing for the previous good one`}})
	case body.Revision == nil:
		return 0, nil
	}
	return *body.Revision, nil
}

// rollbackTarget prefers the previous good revision, and makes do with one that was complete.
func rollbackTarget(v raftfsm.View, name string, asked uint64) (raftfsm.Revision, error) {
	history, wanted := v.Revisions(name), v.Revision(name, v.Tenant(name).Wanted())
	if len(history) == 0 {
		return wanted, noTenant(name)
	}
	if asked != 0 {
		if revision := v.Revision(name, asked); revision.Number != 0 {
			return revision, nil
		}
		return wanted, fail(http.StatusNotFound, string(raftfsm.NotFound), "the %s has no revision %d on record", called(name), asked)
	}
	// A document that has since failed, under whatever number, is no safe place.
	for _, failed := range slices.Clone(history) {
		if failed.State == raftfsm.RolledBack {
			history = slices.DeleteFunc(history, func(r raftfsm.Revision) bool { return r.Number < failed.Number && r.Digest == failed.Digest })
		}
	}
	for _, state := range []raftfsm.RevisionState{raftfsm.Good, raftfsm.Complete} {
		if i := slices.IndexFunc(history, func(r raftfsm.Revision) bool {
			return r.State == state && r.Exists() && r.Digest != wanted.Digest
		}); i >= 0 {
			return history[i], nil
		}
	}
	return wanted, fail(http.StatusConflict, "no_earlier_revision", "the %s has no other revision that ever passed its rollout", called(name))
}

// again proposes a stored revision. It was tasted when it came, and every node tastes it anew.
func again(v raftfsm.View, name string, revision raftfsm.Revision) raftfsm.Proposal {
	if !revision.Exists() {
		return raftfsm.Proposal{Tenant: name, Content: raftfsm.Content{Deleted: true}}
	}
	p := raftfsm.Proposal{Tenant: name, Content: revision.Content, Document: v.Document(name, revision.Number)}
	if masked := v.MaskedDocument(name, revision.Number); !bytes.Equal(masked, p.Document) {
		p.View = masked
	}
	return p
}

// steer pauses, resumes or aborts a rollout. An abort answers once the nodes have gone back.
func (a *API) steer(verb raftfsm.Verb) func(http.ResponseWriter, *http.Request) error {
	return func(w http.ResponseWriter, r *http.Request) error {
		if err := a.Cluster.Sync(r.Context()); err != nil {
			return err
		}
		steering := raftfsm.Steering{Rollout: r.PathValue("id"), Verb: verb}
		if err := a.maySteer(scopeOf(r), steering.Rollout); err != nil {
			return err
		}
		result, err := a.propose(r, raftfsm.Command{Steer: &steering})
		if err != nil {
			return err
		}
		if result.Refused {
			return refused(result.Rejections)
		}
		until := noWait
		if verb == raftfsm.Abort {
			until = untilEnded
		}
		body, err := a.awaitRollout(r.Context(), steering.Rollout, until)
		if err != nil {
			return err
		}
		return answer(w, http.StatusOK, body)
	}
}
