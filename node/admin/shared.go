package admin

import (
	"context"
	"net/http"

	"lintel/cache/tenant"
	"lintel/cache/vault"
	"lintel/node/api"
	"lintel/node/taster"
	"lintel/raftfsm"
)

// maxDescribedSize ends a page of certificates early, since a taster reads them all.
const maxDescribedSize = 4 << 20

func (a *API) listShared(folder string) handle {
	return func(w http.ResponseWriter, r *http.Request) error {
		limit, err := pageLimit(r)
		if err != nil {
			return err
		}
		var (
			page    api.SharedPage
			entries = []api.SharedEntry{}
			samples []taster.Sample
			size    int
		)
		if err := a.read(w, r, func(v raftfsm.View) error {
			for name, wanted := range v.Shared(folder, folder+"/"+r.URL.Query().Get("after")) {
				if len(entries) == limit || size > maxDescribedSize {
					page.Next = entries[len(entries)-1].Name
					break
				}
				entries = append(entries, api.SharedEntry{Name: tenant.ShortName(name), Revision: wanted.Number, Users: v.UserCount(name)})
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

// describeCertificates gives none while no taster can say: the rest of a status is worth having without them.
func (a *API) describeCertificates(ctx context.Context, wanted raftfsm.Revision, sample taster.Sample) []api.Certificate {
	var found *taster.Certificate
	// Most tenants are spared a taster: one that has a certificate has its key, and so is sealed.
	if tenant.IsShared(sample.Name) || len(wanted.Uses) > 0 || vault.IsSealed(sample.Document) {
		ctx, cancel := context.WithTimeout(ctx, masterTimeout)
		defer cancel()
		verdict, err := a.tasteOne(ctx, "the document", sample)
		if err != nil {
			return []api.Certificate{}
		}
		found = verdict.Certificate
	}
	switch {
	case found != nil && tenant.IsShared(found.Holder):
		return []api.Certificate{{Source: found.Holder, Names: found.Names, NotAfter: found.NotAfter}}
	case found != nil:
		return []api.Certificate{{Source: "tenant", Names: found.Names, NotAfter: found.NotAfter}}
	case len(wanted.Hosts) > 0:
		return []api.Certificate{{Source: "cluster", Names: wanted.Hosts}}
	}
	return []api.Certificate{}
}
