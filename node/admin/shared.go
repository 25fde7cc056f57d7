package admin

import (
	"context"
	"net/http"
	"time"

	"lintel/cache/tenant"
	"lintel/cache/vault"
	"lintel/node/taster"
	"lintel/raftfsm"
)

// maxDescribedSize ends a page of certificates early, since a taster reads them all.
const maxDescribedSize = 4 << 20

type sharedPage struct {
	Profiles     []sharedEntry `json:"profiles,omitzero"`
	Certificates []sharedEntry `json:"certificates,omitzero"`
	Next         string        `json:"next"`
}

type sharedEntry struct {
	Name     string `json:"name"`
	Revision uint64 `json:"revision"`
	// Users counts those that name it themselves.
	Users    int       `json:"users"`
	Names    []string  `json:"names,omitempty"`
	NotAfter time.Time `json:"not_after,omitzero"`
}

func (a *API) listShared(folder string) handle {
	return func(w http.ResponseWriter, r *http.Request) error {
		limit, err := pageLimit(r)
		if err != nil {
			return err
		}
		var (
			page    sharedPage
			entries = []sharedEntry{}
			samples []taster.Sample
			size    int
		)
		if err := a.read(w, r, func(v raftfsm.View) error {
			for name, wanted := range v.Shared(folder, folder+"/"+r.URL.Query().Get("after")) {
				if len(entries) == limit || size > maxDescribedSize {
					page.Next = entries[len(entries)-1].Name
					break
				}
				entries = append(entries, sharedEntry{Name: tenant.ShortName(name), Revision: wanted.Number, Users: v.UserCount(name)})
				if folder == tenant.Certificates {
					sample := description(v, name, wanted)
					samples, size = append(samples, sample), size+sample.Size()
				}
			}
			return nil
		}); err != nil {
			return err
		}
		verdicts, err := a.taste(r.Context(), samples)
		if err != nil {
			return err
		}
		for i, verdict := range verdicts {
			if c := verdict.Certificate; c != nil {
				entries[i].Names, entries[i].NotAfter = c.Names, c.NotAfter
			}
		}
		if folder == tenant.Profiles {
			page.Profiles = entries
		} else {
			page.Certificates = entries
		}
		return answer(w, http.StatusOK, page)
	}
}

// description asks the taster what a stored revision comes to, with what it uses.
func description(v raftfsm.View, name string, revision raftfsm.Revision) taster.Sample {
	return taster.Sample{Name: name, Purpose: taster.Describe, Document: v.Document(name, revision.Number)}
}

type certificateBody struct {
	// Source is "tenant", "cluster" for its authority, or the whole name of a profile or a certificate.
	Source   string    `json:"source"`
	Names    []string  `json:"names"`
	NotAfter time.Time `json:"not_after,omitzero"`
}

// describeCertificates gives none while no taster can say: the rest of a status is worth having without them.
func (a *API) describeCertificates(ctx context.Context, wanted raftfsm.Revision, sample taster.Sample) []certificateBody {
	var found *taster.Certificate
	// Most tenants are spared a taster: one that has a certificate has its key, and so is sealed.
	if tenant.IsShared(sample.Name) || len(wanted.Uses) > 0 || vault.IsSealed(sample.Document) {
		ctx, cancel := context.WithTimeout(ctx, masterTimeout)
		defer cancel()
		verdict, err := a.tasteOne(ctx, "the document", sample)
		if err != nil {
			return []certificateBody{}
		}
		found = verdict.Certificate
	}
	switch {
	case found != nil && tenant.IsShared(found.Holder):
		return []certificateBody{{found.Holder, found.Names, found.NotAfter}}
	case found != nil:
		return []certificateBody{{"tenant", found.Names, found.NotAfter}}
	case len(wanted.Hosts) > 0:
		return []certificateBody{{Source: "cluster", Names: wanted.Hosts}}
	}
	return []certificateBody{}
}
