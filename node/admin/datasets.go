package admin

import (
	"encoding/json"
	"errors"
	"net/http"
	"strconv"

	"lintel/cache/dataset"
	"lintel/cache/tenant"
	"lintel/node/api"
	"lintel/node/taster"
	"lintel/raftfsm"
)

func (a *API) datasetRoutes() []route {
	const at = "/v1/datasets/{name}"
	routes := a.subjectRoutes(tenant.Datasets)
	for i, r := range routes {
		switch r.method + " " + r.path {
		case "GET " + at:
			routes[i].handle = within(tenant.Datasets, a.getDataset)
		case "PUT " + at:
			routes[i].handle = within(tenant.Datasets, a.putDataset)
		}
	}
	return append(routes,
		route{method: "GET", path: "/v1/datasets", needs: reading, parameters: paging(), handle: a.listDatasets},
		route{method: "GET", path: at + "/file", needs: reading, handle: within(tenant.Datasets, a.getDatasetFile)},
	)
}

// describeDataset reads a manifest, which is Lintel's own writing and no user's.
func describeDataset(v raftfsm.View, name string, wanted raftfsm.Revision) (api.Dataset, error) {
	body := api.Dataset{Name: tenant.ShortName(name), Revision: wanted.Number, Created: wanted.Created, Users: v.UserCount(name)}
	if !wanted.Exists() {
		return body, noTenant(name)
	}
	err := json.Unmarshal(v.Document(name, wanted.Number), &body.Manifest)
	return body, err
}

func (a *API) wantedDataset(w http.ResponseWriter, r *http.Request) (body api.Dataset, err error) {
	name := r.PathValue("name")
	err = a.read(w, r, func(v raftfsm.View) (err error) {
		body, err = describeDataset(v, name, v.Wanted(name))
		return err
	})
	if err == nil {
		w.Header().Set("ETag", etag(body.Revision))
	}
	return body, err
}

func (a *API) getDataset(w http.ResponseWriter, r *http.Request) error {
	body, err := a.wantedDataset(w, r)
	if err != nil {
		return err
	}
	return answer(w, http.StatusOK, body)
}

func (a *API) getDatasetFile(w http.ResponseWriter, r *http.Request) error {
	body, err := a.wantedDataset(w, r)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Length", strconv.Itoa(body.Size))
	out := &download{w: w}
	if err = a.Cluster.State.CopyFile(out, body.SHA256); err != nil && out.begun {
		panic(http.ErrAbortHandler) // a part must not pass for the whole
	} else if err != nil {
		w.Header().Del("Content-Length")
	}
	if _, gone := errors.AsType[*raftfsm.FileGoneError](err); gone {
		return fileGone(r.PathValue("name"), body.Revision)
	}
	return err
}

func (a *API) listDatasets(w http.ResponseWriter, r *http.Request) error {
	limit, err := pageLimit(r)
	if err != nil {
		return err
	}
	page := api.DatasetPage{Datasets: []api.Dataset{}}
	if err := a.read(w, r, func(v raftfsm.View) error {
		for name, wanted := range v.Shared(tenant.Datasets, tenant.Datasets+"/"+r.URL.Query().Get("after")) {
			if len(page.Datasets) == limit {
				page.Next = page.Datasets[limit-1].Name
				break
			}
			body, err := describeDataset(v, name, wanted)
			if err != nil {
				return err
			}
			page.Datasets = append(page.Datasets, body)
		}
		return nil
	}); err != nil {
		return err
	}
	return answer(w, http.StatusOK, page)
}

func (a *API) putDataset(w http.ResponseWriter, r *http.Request) error {
	body, err := openBody(w, r, dataset.MaxSize)
	if err != nil {
		return err
	}
	change, err := a.newChange(w, r)
	if err != nil {
		return err
	}
	defer change.dropFiles()
	name := r.PathValue("name")
	if err := change.receiveFile(name, body); err != nil {
		return err
	}
	manifest, err := change.judgeFile(name, "the file")
	if err != nil {
		return err
	}
	return change.submit(func() (raftfsm.Proposal, error) {
		verdict, err := a.tasteOne(r.Context(), "the file", taster.Sample{Name: name, Document: manifest})
		return verdict.proposal(precondition(r)), err
	})
}

func fileGone(name string, revision uint64) *api.Problem {
	return fail(http.StatusConflict, "file_gone",
		"revision %d of the %s no longer has its file, since only the newest that passed their rollouts keep theirs: PUT it again", revision, called(name))
}
