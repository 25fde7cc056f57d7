package admin

import (
	"errors"
	"fmt"
	"net/http"
	"path"

	"lintel/cache/tenant"
	"lintel/node/api"
	"lintel/node/taster"
	"lintel/raftfsm"
)

// maxAttempts is how often a change is tasted, while what it rests on changes before it is committed.
const maxAttempts = 5

func within(folder string, next handle) handle {
	return func(w http.ResponseWriter, r *http.Request) error {
		name := r.PathValue("name")
		switch err := tenant.CheckNameIn(folder, name); {
		case err == nil && folder != tenant.Blocks && !scopeOf(r).Has(path.Join(folder, name)):
			return outOfScope("%s", notYours(path.Join(folder, name)))
		case err == nil:
			r.SetPathValue("name", path.Join(folder, name))
			return next(w, r)
		case r.Method == http.MethodPut:
			p := fail(http.StatusUnprocessableEntity, "invalid_name", "%v", err)
			p.Errors = tenant.Errors{{Path: "name", Line: 1, Message: err.Error()}}
			return p
		default:
			return fail(http.StatusNotFound, string(raftfsm.NotFound), "%v", err)
		}
	}
}

// called is such as `profile "saas"`.
func called(name string) string {
	return fmt.Sprintf("%s %q", tenant.Noun(name), tenant.ShortName(name))
}

func noTenant(name string) *api.Problem {
	return fail(http.StatusNotFound, string(raftfsm.NotFound), "there is no %s", called(name))
}

func (a *API) putTenant(w http.ResponseWriter, r *http.Request) error {
	document, err := readBody(w, r, tenant.MaxDocumentSize)
	if err != nil {
		return err
	}
	change, err := a.newChange(w, r)
	if err != nil {
		return err
	}
	return change.submit(func() (raftfsm.Proposal, error) {
		verdict, err := a.tasteOne(r.Context(), "the document", taster.Sample{Name: r.PathValue("name"), Document: document})
		return verdict.proposal(precondition(r)), err
	})
}

// submit commits the one proposal that judge makes, and has it made again if it has gone stale.
func (c *change) submit(judge func() (raftfsm.Proposal, error)) error {
	users := audit{api: c.api}
	for attempt := 1; ; attempt++ {
		proposal, err := judge()
		if err == nil && tenant.IsShared(proposal.Tenant) && !proposal.Deleted {
			err = users.run(c.r.Context(), &proposal)
		}
		if err != nil {
			return err
		}
		c.Proposals = []raftfsm.Proposal{proposal}
		err = c.commit()
		if p, ok := errors.AsType[*api.Problem](err); !ok || attempt == maxAttempts ||
			p.Code != string(raftfsm.StaleBase) && p.Code != string(raftfsm.UnknownReference) {
			return err
		}
	}
}

func (a *API) deleteTenant(w http.ResponseWriter, r *http.Request) error {
	change, err := a.newChange(w, r)
	if err != nil {
		return err
	}
	change.Proposals = []raftfsm.Proposal{{Tenant: r.PathValue("name"), Content: raftfsm.Content{Deleted: true}, If: precondition(r)}}
	return change.commit()
}

func (a *API) getTenant(w http.ResponseWriter, r *http.Request) error {
	effective, err := flag(r, "effective")
	if err != nil {
		return err
	}
	var (
		name     = r.PathValue("name")
		wanted   raftfsm.Revision
		document []byte
		sample   taster.Sample
	)
	if err := a.read(w, r, func(v raftfsm.View) error {
		if wanted, err = shownRevision(v, r, name); err != nil {
			return err
		}
		document = v.MaskedDocument(name, wanted.Number)
		if effective = effective && len(wanted.Uses) > 0; effective {
			sample = description(v, name, wanted)
		}
		return nil
	}); err != nil {
		return err
	}
	if effective {
		merged, err := a.tasteOne(r.Context(), "the merged document", sample)
		if err != nil {
			return err
		}
		document = merged.View
	}
	w.Header().Set("ETag", etag(wanted.Number))
	w.Header().Set("Content-Type", "application/json")
	fmt.Fprintf(w, "%s\n", document)
	return nil
}
