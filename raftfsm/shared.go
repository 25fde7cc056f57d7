package raftfsm

import (
	"fmt"
	"iter"
	"math"
	"slices"
	"strings"

	"lintel/pipeline"
	"lintel/pipeline/ring"
)

// Profiles is the folder of the only shared things that can use others.
const Profiles = "profiles"

const certificates = "certificates"

// namedUsers is how many users a refusal names.
const namedUsers = 3

// IsShared reports whether a name is a shared thing's, such as "profiles/saas". One has
// revisions and rollouts as a tenant has, and tenants refer to it by that name.
func IsShared(name string) bool { return strings.Contains(name, "/") }

// Counters for each shared thing.
func userCountKey(shared string) string    { return "users of " + shared }
func changedKey(shared string) string      { return "change of " + shared }
func usersChangedKey(shared string) string { return "change of a user of " + shared }

// Shared yields the things in a folder that exist, with their wanted revisions, after the one named.
func (v View) Shared(folder, after string) iter.Seq2[string, Revision] {
	return func(yield func(string, Revision) bool) {
		for key, record := range tenants.scan(v.txn, []byte(folder+"/"), under(max(after, folder+"/"))) {
			name := string(key)
			if wanted := v.Revision(name, record.Wanted()); wanted.Exists() && !yield(name, wanted) {
				return
			}
		}
	}
}

// Users yields, after the one named, those that refer to a shared thing in either live
// revision, each with the log index at which its wanted revision last changed.
func (v View) Users(shared, after string) iter.Seq2[string, uint64] {
	return func(yield func(string, uint64) bool) {
		for key, changed := range users.scan(v.txn, under(shared), append(memberKey(shared, after), 0)) {
			if !yield(string(key[len(shared)+1:]), readNumber(changed)) {
				return
			}
		}
	}
}

// UserCount is how many Users yields.
func (v View) UserCount(shared string) int { return int(v.counter(userCountKey(shared))) }

// Progress is pipeline.Cluster's.
func (v View) Progress(need pipeline.Need) (reached ring.Ring, ok bool) {
	record := v.Tenant(need.Name)
	if record.Complete >= need.Revision {
		return math.MaxInt8, true
	}
	rollout, _ := v.Rollout(record.Rollout)
	return rollout.Reached, record.Pending != 0
}

// allUsed returns the shared things given, and those that they use.
func (v View) allUsed(uses []string) []string {
	all := slices.Clone(uses)
	for _, shared := range uses {
		all = append(all, v.Wanted(shared).Uses...)
	}
	return all
}

// usersChanged is the last log index at which any user changed, through a profile too.
func (v View) usersChanged(shared string) uint64 {
	last, prefix := v.counter(usersChangedKey(shared)), memberKey(shared, Profiles+"/")
	for key := range users.scan(v.txn, prefix, prefix) {
		last = max(last, v.counter(usersChangedKey(string(key[len(shared)+1:]))))
	}
	return last
}

// use is what a sifter needs to know of a shared thing, however many proposals name it.
type use struct {
	exists  bool
	changed uint64 // the last index at which it did, or what it uses
}

func (s *sifter) use(shared string) use {
	u, known := s.uses[shared]
	if known {
		return u
	}
	u.exists = s.Wanted(shared).Exists() || s.alongside(shared)
	for _, name := range s.allUsed([]string{shared}) {
		u.changed = max(u.changed, s.counter(changedKey(name)))
		if pending := s.Tenant(name).Pending; pending != 0 && !s.alongside(name) {
			s.needs = withNeed(s.needs, pipeline.Need{Name: name, Revision: pending})
		}
	}
	s.uses[shared] = u
	return u
}

func withNeed(needs []pipeline.Need, need pipeline.Need) []pipeline.Need {
	if len(needs) == maxListed || slices.Contains(needs, need) {
		return needs
	}
	return append(needs, need)
}

// objectionToUses keeps references whole, and sees that nothing is stored beside what it was not tasted with.
func (s *sifter) objectionToUses(p Proposal) (Code, string) {
	for _, shared := range p.Uses {
		switch u := s.use(shared); {
		case !u.exists:
			return UnknownReference, fmt.Sprintf("%q uses %s, which does not exist: PUT that first", p.Tenant, shared)
		case p.If.Checked != 0 && u.changed > p.If.Checked:
			return StaleBase, fmt.Sprintf("%s changed while %q was being checked against it: send it again", shared, p.Tenant)
		}
	}
	switch {
	case !IsShared(p.Tenant):
	case p.Deleted && s.UserCount(p.Tenant) > 0:
		return InUse, fmt.Sprintf("%s is still used by %s", p.Tenant, s.describeUsers(p.Tenant))
	case p.If.Checked != 0 && s.usersChanged(p.Tenant) > p.If.Checked:
		return StaleBase, fmt.Sprintf("users of %s changed while it was being checked against them: send it again", p.Tenant)
	}
	return "", ""
}

// wouldRemoveUsed finds a shared thing that a rollout has brought into being, and that others have
// come to use in its soak. Until the soak, its users follow it back by their Needs.
func (v View) wouldRemoveUsed(rollout pipeline.Rollout) (shared string, found bool) {
	if !rollout.Soaking || rollout.Size != 1 {
		return "", false
	}
	for _, m := range v.members(rollout.ID, "", 1) {
		if v.UserCount(m.tenant) > 0 && v.Tenant(m.tenant).Complete == m.revision && !v.Before(m.tenant, m.revision).Exists() {
			return m.tenant, true
		}
	}
	return "", false
}

func (v View) describeUsers(shared string) string {
	var names []string
	for name := range v.Users(shared, "") {
		if len(names) == namedUsers {
			return fmt.Sprintf("%s and %d more", strings.Join(names, ", "), v.UserCount(shared)-namedUsers)
		}
		names = append(names, name)
	}
	return strings.Join(names, ", ")
}

// noteUses keeps the index of users in step with a tenant's live revisions.
func (a *applier) noteUses(name string, before, after live) {
	uses, changed := after.uses(), before.wanted().Number != after.wanted().Number
	for _, shared := range before.uses() {
		if !slices.Contains(uses, shared) {
			users.remove(a.txn, memberKey(shared, name))
			a.count(userCountKey(shared), -1)
		}
	}
	for _, shared := range uses {
		isNew := !slices.Contains(before.uses(), shared)
		if isNew {
			a.count(userCountKey(shared), 1)
		}
		if isNew || changed {
			users.put(a.txn, memberKey(shared, name), number(a.index))
			a.setCounter(usersChangedKey(shared), a.index)
		}
	}
	if changed && IsShared(name) {
		a.setCounter(changedKey(name), a.index)
	}
}
