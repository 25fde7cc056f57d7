package admin

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"time"

	"lintel/cache/tenant"
	"lintel/node/api"
	"lintel/node/taster"
	"lintel/pipeline"
	"lintel/raftfsm"
)

func (a *API) blockRoutes() []route {
	const at = "/v1/blocks/{name}"
	routes := []route{
		{method: "GET", path: at, needs: reading, handle: a.getTenant},
		{method: "PUT", path: at, needs: writing, parameters: changing("confirm"), handle: a.putBlock},
		{method: "DELETE", path: at, needs: writing, parameters: changing(), handle: a.deleteTenant},
		{method: "GET", path: at + "/status", needs: reading, handle: a.getTenantStatus},
		{method: "GET", path: at + "/revisions", needs: reading, handle: a.listRevisions},
		{method: "POST", path: at + "/rollback", needs: writing, parameters: changing(), handle: a.rollBack},
	}
	for i := range routes {
		routes[i].scoped, routes[i].handle = true, within(tenant.Blocks, a.ownBlock(routes[i].handle))
	}
	return append(routes, route{method: "GET", path: "/v1/blocks", needs: reading, scoped: true, parameters: paging("tenant"), handle: a.listBlocks})
}

// ownBlock hides from a scoped caller the blocks that are not its tenants'.
func (a *API) ownBlock(next handle) handle {
	return func(w http.ResponseWriter, r *http.Request) error {
		scope, name := scopeOf(r), r.PathValue("name")
		if scope == nil {
			return next(w, r)
		}
		if err := a.read(w, r, func(v raftfsm.View) error {
			switch {
			case scope.HasBlock(v, name):
				return nil
			case r.Method == http.MethodPut:
				return nameTaken(name)
			}
			return noTenant(name)
		}); err != nil {
			return err
		}
		return next(w, r)
	}
}

func nameTaken(name string) *api.Problem {
	return outOfScope("the name of the %s is not the token's to use: choose another", called(name))
}

func (a *API) putBlock(w http.ResponseWriter, r *http.Request) error {
	document, err := readBody(w, r, tenant.MaxDocumentSize)
	if err != nil {
		return err
	}
	confirmed, err := flag(r, "confirm")
	if err != nil {
		return err
	}
	// Elsewhere it is a count.
	query := r.URL.Query()
	query.Del("confirm")
	r.URL.RawQuery = query.Encode()
	change, err := a.newChange(w, r)
	if err != nil {
		return err
	}
	return change.submit(func() (raftfsm.Proposal, error) {
		verdict, err := a.tasteOne(r.Context(), "the block", taster.Sample{Name: r.PathValue("name"), Document: document})
		if err == nil {
			err = a.checkBlock(scopeOf(r), verdict.Block, confirmed)
		}
		return verdict.proposal(precondition(r)), err
	})
}

func (a *API) checkBlock(scope *raftfsm.Scope, b taster.Block, confirmed bool) error {
	known := b.Tenant == ""
	switch err := a.Cluster.State.Read(func(v raftfsm.View) { known = known || v.Wanted(b.Tenant).Exists() }); {
	case err != nil:
		return err
	case !scope.Has(b.Tenant):
		return trespass("tenant", "a scoped token may block only for one of its own tenants").problem()
	case !known:
		return invalid("the block", tenant.Errors{{Path: "tenant", Line: 1, Message: fmt.Sprintf("there is no tenant %q", b.Tenant)}})
	case b.ShutsOutAll && !confirmed:
		return fail(http.StatusConflict, string(raftfsm.Unconfirmed),
			"this would refuse every IPv4 or every IPv6 address, for every tenant: if that is meant, send it again with ?confirm")
	}
	return nil
}

// holdBlockToScope makes the rollout of a block its tenants', so that their tokens can follow it. The state
// then refuses it if the block has meanwhile become another's.
func (c *change) holdBlockToScope() error {
	if len(c.Proposals) != 1 || !pipeline.IsBlock(c.Proposals[0].Tenant) {
		return nil
	}
	var (
		p      = c.Proposals[0]
		owners []string
	)
	if !p.Deleted {
		owners = append(owners, p.Block.Tenant)
	}
	err := c.api.Cluster.State.Read(func(v raftfsm.View) {
		record := v.Tenant(p.Tenant)
		for _, number := range []uint64{record.Complete, record.Pending} {
			if live := v.Revision(p.Tenant, number); live.Exists() {
				owners = append(owners, live.Block.Tenant)
			}
		}
	})
	scope := scopeOf(c.r)
	switch c.Within = nil; {
	case len(scope.Among(owners)) < len(owners):
		return nameTaken(p.Tenant)
	case scope != nil && owners == nil:
		return cmp.Or[error](err, noTenant(p.Tenant))
	case !slices.Contains(owners, ""):
		c.Within = slices.Compact(owners)
	}
	return err
}

func (a *API) listBlocks(w http.ResponseWriter, r *http.Request) error {
	limit, err := pageLimit(r)
	if err != nil {
		return err
	}
	page, query, size := api.BlockPage{Blocks: []api.BlockEntry{}}, r.URL.Query(), 0
	if err := a.read(w, r, func(v raftfsm.View) error {
		for name, wanted := range v.Shared(tenant.Blocks, tenant.Blocks+"/"+query.Get("after")) {
			if query.Has("tenant") && query.Get("tenant") != wanted.Block.Tenant || !scopeOf(r).HasBlock(v, name) {
				continue
			}
			if len(page.Blocks) == limit || size > maxDescribedSize {
				page.Next = page.Blocks[len(page.Blocks)-1].Name
				break
			}
			entry := api.BlockEntry{Name: tenant.ShortName(name), Revision: wanted.Number, Expired: wanted.Block.Expired(time.Now())}
			document := v.Document(name, wanted.Number) // a taster wrote it
			if err := json.Unmarshal(document, &entry.Block); err != nil {
				return fmt.Errorf("read the %s: %w", called(name), err)
			}
			page.Blocks, size = append(page.Blocks, entry), size+len(document)
		}
		return nil
	}); err != nil {
		return err
	}
	return answer(w, http.StatusOK, page)
}
