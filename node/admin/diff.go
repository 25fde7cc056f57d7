package admin

import (
	"net/http"

	"lintel/node/api"
	"lintel/node/taster"
	"lintel/raftfsm"
)

// revisionIn returns the revision that a parameter names, which may be a deletion, or else the wanted one.
func revisionIn(v raftfsm.View, r *http.Request, parameter, name string) (raftfsm.Revision, error) {
	number, err := count64(r, parameter)
	if err != nil {
		return raftfsm.Revision{}, err
	}
	if !r.URL.Query().Has(parameter) {
		if number = v.Tenant(name).Wanted(); number == 0 {
			return raftfsm.Revision{}, noTenant(name)
		}
	}
	revision := v.Revision(name, number)
	if revision.Number == 0 {
		return revision, fail(http.StatusNotFound, string(raftfsm.NotFound), "%s has no revision %d on record", called(name), number)
	}
	return revision, nil
}

// shownRevision is the one whose document a GET asks for.
func shownRevision(v raftfsm.View, r *http.Request, name string) (raftfsm.Revision, error) {
	revision, err := revisionIn(v, r, "revision", name)
	switch {
	case err != nil || revision.Exists():
		return revision, err
	case r.URL.Query().Has("revision"):
		return revision, fail(http.StatusNotFound, string(raftfsm.NotFound), "revision %d of %s is a deletion, and has no document", revision.Number, called(name))
	}
	return revision, noTenant(name)
}

// earlierRevision is what a diff starts from. Revision 0 is nothing.
func earlierRevision(v raftfsm.View, r *http.Request, name string, to uint64) (uint64, error) {
	if r.URL.Query().Get("from") == "0" {
		return 0, nil
	}
	if r.URL.Query().Has("from") {
		from, err := revisionIn(v, r, "from", name)
		return from.Number, err
	}
	for _, each := range v.Revisions(name) {
		if each.Number < to {
			return each.Number, nil
		}
	}
	return 0, nil
}

func (a *API) getDiff(w http.ResponseWriter, r *http.Request) error {
	var (
		name   = r.PathValue("name")
		body   api.Diff
		sample = taster.Sample{Name: name, Comparison: &taster.Comparison{FieldsOnly: true}}
	)
	if err := a.read(w, r, func(v raftfsm.View) error {
		to, err := revisionIn(v, r, "to", name)
		if err != nil {
			return err
		}
		body.To = to.Number
		body.From, err = earlierRevision(v, r, name, body.To)
		sample.Previous, sample.Document = v.Document(name, body.From), v.Document(name, body.To)
		return err
	}); err != nil {
		return err
	}
	verdicts, err := a.taste(r.Context(), []taster.Sample{sample})
	if err != nil {
		return err
	}
	contrast := verdicts[0].Contrast
	if contrast == nil {
		return fail(http.StatusUnprocessableEntity, "invalid_document", "the revisions could not be compared: %v", verdicts[0].Errors)
	}
	body.Diff, body.DiffOmitted = append([]taster.Difference{}, contrast.Diff...), contrast.Differences-len(contrast.Diff)
	return answer(w, http.StatusOK, body)
}
