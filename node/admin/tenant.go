package admin

import (
	"fmt"
	"net/http"

	"lintel/cache/tenant"
	"lintel/node/taster"
	"lintel/raftfsm"
)

func tenantName(r *http.Request) (string, error) {
	name := r.PathValue("name")
	if err := tenant.CheckName(name); err != nil {
		p := fail(http.StatusUnprocessableEntity, "invalid_name", "%v", err)
		p.Errors = tenant.Errors{{Path: "name", Line: 1, Message: err.Error()}}
		return "", p
	}
	return name, nil
}

func noTenant(name string) *problem {
	return fail(http.StatusNotFound, string(raftfsm.NotFound), "there is no tenant %q", name)
}

func (a *API) putTenant(w http.ResponseWriter, r *http.Request) error {
	name, err := tenantName(r)
	if err != nil {
		return err
	}
	document, err := readBody(w, r, tenant.MaxDocumentSize)
	if err != nil {
		return err
	}
	change, err := a.newChange(w, r)
	if err != nil {
		return err
	}
	verdicts, err := a.taste(r.Context(), []taster.Sample{{Name: name, Document: document}})
	if err != nil {
		return err
	}
	if faults := verdicts[0].Errors; len(faults) > 0 {
		return invalid("the document", faults)
	}
	proposal := verdicts[0].proposal(precondition(r))
	change.Proposals = append(change.Proposals, proposal)
	return change.commit()
}

func (a *API) deleteTenant(w http.ResponseWriter, r *http.Request) error {
	change, err := a.newChange(w, r)
	if err != nil {
		return err
	}
	name := r.PathValue("name")
	if tenant.CheckName(name) != nil {
		return noTenant(name)
	}
	change.Proposals = []raftfsm.Proposal{{Tenant: name, Content: raftfsm.Content{Deleted: true}, If: precondition(r)}}
	return change.commit()
}

func (a *API) getTenant(w http.ResponseWriter, r *http.Request) error {
	var (
		name     = r.PathValue("name")
		wanted   raftfsm.Revision
		document []byte
	)
	if err := a.read(w, r, func(v raftfsm.View) error {
		if wanted = v.Revision(name, v.Tenant(name).Wanted()); !wanted.Exists() {
			return noTenant(name)
		}
		document = v.MaskedDocument(name, wanted.Number)
		return nil
	}); err != nil {
		return err
	}
	w.Header().Set("ETag", etag(wanted.Number))
	w.Header().Set("Content-Type", "application/json")
	fmt.Fprintf(w, "%s\n", document)
	return nil
}
