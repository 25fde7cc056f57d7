package raftfsm

import (
	"fmt"
	"slices"
	"time"

	"lintel/pipeline"
)

const (
	// importLifetime is how long the parts of an import wait for the next. It frees
	// the space of one whose sender has died.
	importLifetime = time.Hour
	// maxEntangled bounds an import that takes hosts from tenants, since it must move in one step.
	maxEntangled = 50_000
)

// stagedImport is an import whose lines are not all members yet. Until its commit nothing
// else reads them, so one that is cut off changes nothing.
type stagedImport struct {
	Updated time.Time `json:"updated"`
	Lines   int       `json:"lines"`
	// Changes counts the waiting lines that differ from what is wanted, and Deletions those of them that delete.
	Changes   int    `json:"changes"`
	Deletions int    `json:"deletions"`
	Result    Result `json:"result"`
	// Contested are the lines that ask for another tenant's host, which a later line may yet give up.
	Contested Result `json:"contested"`
	// FirstUsers holds, for up to maxListed shared things, the first waiting line that uses each, without its document.
	FirstUsers []Proposal `json:"first_users,omitempty"`
	// Committed is set once it has a rollout.
	Committed bool `json:"committed,omitempty"`
}

// IsStaged reports whether an import that is not yet committed has a line for a tenant.
func (v View) IsStaged(rollout, tenant string) bool {
	return blobs(stagedFor(rollout)).get(v.txn, []byte(tenant)) != nil
}

// isChange is false for a staged line that is kept only for its name.
func (p Proposal) isChange() bool { return p.Deleted || p.Digest != "" }

func expired() Result {
	return refusal(ImportExpired, "the import took too long, and its first lines were dropped: send it again")
}

// stage checks a part of an import, and puts it aside. c.Staged counts the lines before it.
func (a *applier) stage(c Change) Result {
	a.expireImports()
	im, _ := imports.get(a.txn, []byte(c.Rollout))
	if im.Lines < c.Staged {
		return expired()
	}
	if im.Lines > c.Staged {
		return im.Result
	}
	s := a.importSifter(c.Rollout)
	for _, p := range c.Proposals {
		if first, repeated := stagedFor(c.Rollout).get(a.txn, []byte(p.Tenant)); repeated {
			s.reject(Rejection{Repeated, fmt.Sprintf("the tenant %q is already on line %d", p.Tenant, first.Line), p.Line})
			continue
		}
		if !a.stageLine(s, &im, c, p) {
			p = Proposal{Tenant: p.Tenant, Line: p.Line}
		}
		stagedFor(c.Rollout).put(a.txn, []byte(p.Tenant), p)
	}
	im.Updated, im.Lines = a.now, im.Lines+len(c.Proposals)
	im.Result.absorb(s.Result)
	imports.put(a.txn, []byte(c.Rollout), im)
	return im.Result
}

// stageLine reports whether the line may change anything.
func (a *applier) stageLine(s *sifter, im *stagedImport, c Change, p Proposal) bool {
	asked := askedFor(c.Rollout)
	var contested Rejection
	for _, host := range p.Hosts {
		if rival := asked.get(a.txn, []byte(host)); rival != nil {
			s.reject(hostTaken(p, host, string(rival)))
			return false
		}
		if owner := a.HostOwner(host); owner != "" && owner != p.Tenant {
			contested = hostTaken(p, host, owner)
		}
	}
	switch {
	case !s.differs(p):
		return false
	case contested.Code != "" && c.Partial:
		s.reject(contested)
		return false
	case contested.Code != "":
		im.Contested.reject(contested)
	}
	for _, host := range p.Hosts {
		asked.put(a.txn, []byte(host), []byte(p.Tenant))
	}
	if im.Changes++; p.Deleted {
		im.Deletions++
	}
	im.noteFirstUser(p)
	return true
}

func (im *stagedImport) noteFirstUser(p Proposal) {
	for _, shared := range p.Uses {
		known := slices.ContainsFunc(im.FirstUsers, func(first Proposal) bool { return first.Uses[0] == shared })
		if !known && len(im.FirstUsers) < maxListed {
			im.FirstUsers = append(im.FirstUsers, Proposal{
				Tenant: p.Tenant, Line: p.Line, Content: Content{Uses: []string{shared}}, If: Precondition{Checked: p.If.Checked},
			})
		}
	}
}

// overtaken rejects the first user of each shared thing that has changed or gone since it was staged.
// Admission would fail all such lines one by one, and let the rest of the import go ahead.
func (v View) overtaken(rollout string, im stagedImport) Result {
	s := v.importSifter(rollout)
	for _, p := range im.FirstUsers {
		if code, message := s.objectionToUses(p); code != "" {
			s.reject(Rejection{code, message, p.Line})
		}
	}
	return s.Result
}

func (v View) importSifter(rollout string) *sifter {
	return v.sifter(func(name string) bool {
		p, _ := stagedFor(rollout).get(v.txn, []byte(name))
		return p.Digest != ""
	})
}

func (a *applier) expireImports() {
	var ids []string
	for id, im := range imports.scan(a.txn, nil, nil) {
		if a.now.Sub(im.Updated) > importLifetime {
			ids = append(ids, string(id))
		}
	}
	for _, id := range ids {
		a.discard(id)
	}
}

// commitImport decides from what staging found, so it takes no longer for a large import.
func (a *applier) commitImport(c Change) Result {
	im, _ := imports.get(a.txn, []byte(c.Rollout))
	defer a.discard(c.Rollout)
	if im.Lines != c.Staged {
		return expired()
	}
	result := im.Result
	if im.Changes > maxEntangled {
		result.absorb(im.Contested)
	}
	if !c.Partial {
		result.absorb(a.overtaken(c.Rollout, im))
	}
	if result.Refused = result.Rejected > 0 && !c.Partial; result.Refused {
		return result
	}
	if im.Changes <= a.part || im.Contested.Rejected > 0 {
		for _, p := range stagedFor(c.Rollout).scan(a.txn, nil, nil) {
			if p.isChange() {
				c.Proposals = append(c.Proposals, p)
			}
		}
		whole := a.changeAtOnce(c)
		whole.absorb(result)
		return whole
	}
	if refused, ok := a.refusalOfAll(c, im.Deletions); ok {
		return refused
	}
	im.Committed = true
	imports.put(a.txn, []byte(c.Rollout), im)
	rollout := a.newRollout(c)
	rollout.Expect(im.Changes)
	a.startSweep(&rollout, sweep{Chore: admitting})
	a.launch(rollout, c, describeMany(im.Changes, im.Deletions))
	result.Changed, result.Rollout = true, c.Rollout
	return result
}

// admit makes members of the next staged lines. One that a change in the meantime has made
// impossible fails alone.
func (a *applier) admit(rollout *pipeline.Rollout, limit int) (done bool) {
	var names []string
	im, _ := imports.get(a.txn, []byte(rollout.ID))
	s, staged := a.importSifter(rollout.ID), stagedFor(rollout.ID)
	// A restore's datasets and certificates go first, then its profiles: a node tastes each member at once, with those that it finds.
	var prefix []byte
	for _, folder := range [][]byte{[]byte(Profiles + "/"), []byte(certificates + "/"), []byte(datasets + "/")} {
		for range staged.scan(a.txn, folder, folder) {
			prefix = folder
			break
		}
	}
	for name, p := range staged.scan(a.txn, prefix, prefix) {
		if p.isChange() {
			im.Changes--
			rejected, accepted := s.Rejected, len(s.Accepted)
			switch s.consider(p); {
			case s.Rejected > rejected:
				rollout.Fail(pipeline.Failure{Tenant: p.Tenant, Reason: s.Rejections[0].Message}, a.index)
				s.Rejections = nil
			case len(s.Accepted) == accepted:
				rollout.Expect(-1)
			}
		}
		if names = append(names, string(name)); len(names) == limit {
			break
		}
	}
	a.enlist(rollout, s.Sifting)
	// Backwards, since bbolt shifts what follows each key that it deletes.
	for _, name := range slices.Backward(names) {
		staged.remove(a.txn, []byte(name))
	}
	imports.put(a.txn, []byte(rollout.ID), im)
	if done = im.Changes == 0; done {
		a.dropStaged(rollout.ID)
	}
	return done
}

// discard forgets an import, unless it has been committed.
func (a *applier) discard(id string) {
	if im, _ := imports.get(a.txn, []byte(id)); !im.Committed {
		a.dropStaged(id)
	}
}

func (a *applier) dropStaged(id string) {
	blobs(stagedFor(id)).drop(a.txn)
	askedFor(id).drop(a.txn)
	imports.remove(a.txn, []byte(id))
}
