package admin

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"lintel/cache/tenant"
	"lintel/node/api"
	"lintel/node/taster"
	"lintel/raftfsm"
)

const (
	// Users are read and tasted in pages of at most this much.
	pageUsers    = 1000
	pageUserSize = 1 << 20
	// maxBroken is how many broken tenants end the search for more, and namedBroken how many a sentence names.
	maxBroken   = 100
	namedBroken = 5
)

// audit tastes a change to a shared thing against those that use it. One that is run again passes
// over the users that it has seen, and that have not changed since.
type audit struct {
	api *API
	// since is the log index as of which all users fitted, while the change's own uses were at basis.
	since uint64
	basis []uint64

	broken []string
	faults tenant.Errors
}

func (au *audit) run(ctx context.Context, p *raftfsm.Proposal) error {
	var (
		wanted raftfsm.Revision
		basis  []uint64
	)
	if err := au.api.Cluster.State.Read(func(v raftfsm.View) {
		wanted = v.Wanted(p.Tenant)
		for _, name := range p.Uses {
			basis = append(basis, v.Wanted(name).Number)
		}
	}); err != nil {
		return err
	}
	if wanted.Digest == p.Digest && (p.If.Base == 0 || p.If.Base == wanted.Number) {
		p.If.Base = wanted.Number // so that it does change nothing
		return nil
	}
	if !slices.Equal(basis, au.basis) {
		au.since, au.basis = 0, basis
	}
	shared := shelf{}
	shared.put(p.Tenant, p.Document, p.Uses)
	if err := au.tasteUsers(ctx, p.Tenant, shared, au.since); err != nil {
		return err
	}
	if len(au.broken) > 0 {
		return au.refusal(p.Tenant)
	}
	au.since = p.If.Checked
	return nil
}

// userPage is some live revisions that use a shared thing.
type userPage struct {
	samples   []taster.Sample
	revisions []uint64 // of the samples
	profiles  []usingProfile
	size      int
	next      string // the user to go on after, or "" at the end
}

type usingProfile struct {
	shelved
	since uint64
}

// tasteUsers tastes those that changed after since, with the things on a shelf in place of the wanted ones.
func (au *audit) tasteUsers(ctx context.Context, name string, shared shelf, since uint64) error {
	for after := ""; len(au.broken) < maxBroken; {
		var page userPage
		if err := au.api.Cluster.State.Read(func(v raftfsm.View) { page = readUsers(v, name, after, since) }); err != nil {
			return err
		}
		verdicts, err := au.api.tasteWith(ctx, maps.Clone(shared), page.samples)
		if err != nil {
			return err
		}
		for i, verdict := range verdicts {
			au.note(page.samples[i].Name, page.revisions[i], verdict.Errors)
		}
		for _, profile := range page.profiles {
			through := maps.Clone(shared)
			through[profile.Name] = profile.shelved
			if err := au.tasteUsers(ctx, profile.Name, through, profile.since); err != nil {
				return err
			}
		}
		if after = page.next; after == "" {
			break
		}
	}
	return nil
}

func readUsers(v raftfsm.View, shared, after string, since uint64) (page userPage) {
	seen := 0
	for name, changed := range v.Users(shared, after) {
		if changed > since || tenant.IsShared(name) {
			page.add(v, shared, name, changed > since, since)
		}
		if seen++; seen == pageUsers || page.size >= pageUserSize {
			page.next = name
			break
		}
	}
	return page
}

func (page *userPage) add(v raftfsm.View, shared, user string, changed bool, since uint64) {
	record := v.Tenant(user)
	for _, number := range [...]uint64{record.Complete, record.Pending} {
		revision := v.Revision(user, number)
		if !slices.Contains(revision.Uses, shared) {
			continue
		}
		document := v.Document(user, number)
		page.size += len(document)
		if !tenant.IsShared(user) {
			page.samples = append(page.samples, taster.Sample{Name: user, Purpose: taster.Recheck, Document: document})
			page.revisions = append(page.revisions, number)
			continue
		}
		if changed {
			since = 0 // none of its users has been seen with this revision
		}
		page.profiles = append(page.profiles, usingProfile{shelved{&taster.Shared{Name: user, Document: document}, revision.Uses}, since})
	}
}

// note keeps the first fault of each broken tenant.
func (au *audit) note(user string, revision uint64, faults tenant.Errors) {
	if len(faults) == 0 || len(au.broken) == maxBroken || slices.Contains(au.broken, user) {
		return
	}
	fault := faults[0]
	fault.Message = fmt.Sprintf("for the tenant %q at revision %d: %s", user, revision, fault.Message)
	au.broken, au.faults = append(au.broken, user), append(au.faults, fault)
}

func (au *audit) refusal(name string) *api.Problem {
	names := strings.Join(au.broken[:min(len(au.broken), namedBroken)], ", ")
	switch more := len(au.broken) - namedBroken; {
	case len(au.broken) == maxBroken:
		names += fmt.Sprintf(" and at least %d more", more)
	case more > 0:
		names += fmt.Sprintf(" and %d more", more)
	}
	p := fail(http.StatusUnprocessableEntity, "breaks_tenants", "this change to the %s would break %s, and nothing was stored: %s: %s",
		called(name), names, au.faults[0].Path, au.faults[0].Message)
	p.Errors = au.faults
	return p
}
