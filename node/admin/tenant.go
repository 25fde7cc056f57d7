package admin

import (
	"context"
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
	proposal := propose(verdicts[0])
	proposal.If = precondition(r)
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

func (a *API) taste(ctx context.Context, samples []taster.Sample) ([]taster.Verdict, error) {
	ctx, cancel := context.WithTimeout(ctx, tasteTimeout)
	defer cancel()
	return a.Master.Taste(ctx, samples)
}

func propose(v taster.Verdict) raftfsm.Proposal {
	p := raftfsm.Proposal{
		Tenant:   v.Name,
		Content:  raftfsm.Content{Digest: v.Digest, Hosts: v.Hosts, Labels: v.Labels},
		Document: v.Document,
	}
	if string(v.View) != string(v.Document) {
		p.View = v.View
	}
	return p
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

type tenantStatus struct {
	Name string `json:"name"`
	// Revision is the wanted one; Complete, the last that passed every ring.
	Revision      uint64 `json:"revision"`
	Complete      uint64 `json:"complete"`
	LastKnownGood uint64 `json:"last_known_good"`
	Deleting      bool   `json:"deleting,omitempty"`
	// Rollout is the latest that the tenant was in, while it is on record.
	Rollout *rolloutBody `json:"rollout"`
}

func (a *API) getTenantStatus(w http.ResponseWriter, r *http.Request) error {
	status := tenantStatus{Name: r.PathValue("name")}
	if err := a.read(w, r, func(v raftfsm.View) error {
		record := v.Tenant(status.Name)
		exists := v.Revision(record.Name, record.Wanted()).Exists()
		if !exists && record.Pending == 0 {
			return noTenant(record.Name)
		}
		status.Revision, status.Complete, status.LastKnownGood = record.Wanted(), record.Complete, record.Good
		status.Deleting = !exists
		if rollout, ok := v.Rollout(record.Rollout); ok {
			status.Rollout = describeRollout(rollout, v.Nodes())
		}
		return nil
	}); err != nil {
		return err
	}
	return answer(w, http.StatusOK, status)
}
