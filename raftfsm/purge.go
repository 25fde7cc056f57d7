package raftfsm

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"strings"
)

const (
	purges table[Purges] = "purges" // tenant →
	purged blobs         = "purged" // index, tenant → nothing; one key for each tenant in purges

	lastPurgeKey      = "purge"
	lastWithdrawalKey = "withdrawal"

	// A tenant's purges are kept up to so many names, each counted once for each host, and so many bytes.
	keptPurgeNames = 4096
	keptPurgeBytes = 256 << 10
	// toldNames is how many of a purge's paths, tags or hosts the audit trail gives.
	toldNames = 5

	purgeEvent = "purge"
	everyPath  = "/*"
)

// UnknownHost refuses a purge that names a host which is not its tenant's.
const UnknownHost Code = "unknown_host"

// Purge voids a tenant's stored responses that have one of its paths or tags.
type Purge struct {
	Tenant string   `json:"tenant,omitempty"`
	Hosts  []string `json:"hosts,omitempty"`
	Paths  []string `json:"paths,omitempty"`
	Tags   []string `json:"tags,omitempty"`
	// Revisions voids what was stored under these. Only going back sets it.
	Revisions []uint64 `json:"revisions,omitempty"`
	// Index is its place in the log, once it has been applied.
	Index uint64 `json:"index,omitempty"`
}

func (p Purge) names() int { return len(p.Paths) + len(p.Tags) + len(p.Revisions) }

// Purges is all that a tenant has purged.
type Purges struct {
	// Floor is the index before which everything is void. The oldest purges fold into it.
	Floor uint64 `json:"floor,omitempty"`
	// Since holds the later ones, oldest first.
	Since []Purge `json:"since,omitempty"`
}

func (p Purges) latest() uint64 {
	if len(p.Since) == 0 {
		return p.Floor
	}
	return p.Since[len(p.Since)-1].Index
}

// with takes out of the older purges what the new one repeats, so that repeating never fills the list.
func (p Purges) with(next Purge) Purges {
	if len(next.Hosts) == 0 && slices.Contains(next.Paths, everyPath) {
		return Purges{Floor: next.Index}
	}
	paths, tags, revisions := among(next.Paths), among(next.Tags), among(next.Revisions)
	for i := range p.Since {
		if old := &p.Since[i]; len(next.Hosts) == 0 || slices.Equal(old.Hosts, next.Hosts) {
			old.Paths, old.Tags = slices.DeleteFunc(old.Paths, paths), slices.DeleteFunc(old.Tags, tags)
			old.Revisions = slices.DeleteFunc(old.Revisions, revisions)
		}
	}
	p.Since = append(slices.DeleteFunc(p.Since, func(old Purge) bool { return old.names() == 0 }), next)

	var names, size int
	for i, each := range slices.Backward(p.Since) {
		names += each.names() * max(1, len(each.Hosts))
		for _, text := range slices.Concat(each.Hosts, each.Paths, each.Tags) {
			size += len(text)
		}
		if names > keptPurgeNames || size > keptPurgeBytes {
			return Purges{Floor: each.Index, Since: p.Since[i+1:]}
		}
	}
	return p
}

func among[T cmp.Ordered](names []T) func(T) bool {
	sorted := slices.Sorted(slices.Values(names))
	return func(name T) bool {
		_, found := slices.BinarySearch(sorted, name)
		return found
	}
}

// LastPurge is the index of the latest purge of any tenant.
func (v View) LastPurge() uint64 { return v.counter(lastPurgeKey) }

// LastWithdrawal is the index of the latest purge of what a withdrawn revision stored: one that was deleted or
// rolled back. Workers may go on serving that for a moment.
func (v View) LastWithdrawal() uint64 { return v.counter(lastWithdrawalKey) }

// PurgeCursor is a place among the tenants, in the order of their latest purges.
type PurgeCursor struct {
	Index  uint64
	Tenant string
}

// AfterPurges is the place after every purge up to index.
func AfterPurges(index uint64) PurgeCursor { return PurgeCursor{Index: index + 1} }

func (c PurgeCursor) key() []byte { return append(number(c.Index), c.Tenant...) }

// Purged yields the tenants that have purged after a cursor, each once.
func (v View) Purged(after PurgeCursor) iter.Seq2[PurgeCursor, Purges] {
	return func(yield func(PurgeCursor, Purges) bool) {
		for key := range purged.scan(v.txn, nil, append(after.key(), 0)) {
			tenant := key[len(number(0)):]
			all, _ := purges.get(v.txn, tenant)
			if !yield(PurgeCursor{readNumber(key), string(tenant)}, all) {
				return
			}
		}
	}
}

// purge changes no configuration, so a freeze does not hold it.
func (a *applier) purge(p Purge) Result {
	live, inPool := a.live(a.Tenant(p.Tenant)), a.InPool(p.Tenant)
	if !live.exists() && !inPool.Exists() {
		return refusal(NotFound, fmt.Sprintf("there is no tenant %q", p.Tenant))
	}
	has := among(union(live.hosts(), inPool.Hosts))
	for _, host := range p.Hosts {
		if _, parent, _ := strings.Cut(host, "."); !has(host) && !has("*."+parent) {
			return refusal(UnknownHost, fmt.Sprintf("the tenant %s has no host %s", p.Tenant, host))
		}
	}
	a.tell(Event{
		Type: purgeEvent, Tenants: []string{p.Tenant},
		Message: p.Tenant + ": purged" + some("paths", p.Paths) + some("tags", p.Tags) + some("on", p.Hosts),
	})
	a.notePurge(p)
	return Result{}
}

func some(label string, names []string) string {
	if len(names) == 0 {
		return ""
	}
	text := fmt.Sprintf(" %s %.100q", label, names[:min(len(names), toldNames)])
	if len(names) > toldNames {
		text += fmt.Sprintf(" and %d more", len(names)-toldNames)
	}
	return text
}

// rebirth hides what a deleted tenant has left from the next of its name. To do that at the deletion
// would cost every node a record for each tenant that never returns.
func (a *applier) rebirth(tenant string) {
	a.notePurge(Purge{Tenant: tenant, Paths: []string{everyPath}})
	a.setCounter(lastWithdrawalKey, a.index)
}

// disown purges what was stored under the revisions after one that a tenant or a profile goes back to.
// What the good revisions stored stays, so that a rollback does not send all traffic to the origin.
func (a *applier) disown(t Tenant, back uint64) {
	isProfile := strings.HasPrefix(t.Name, Profiles+"/")
	var later []uint64
	for _, r := range a.Revisions(t.Name) {
		// A profile's users may cache though it does not.
		if r.Number > back && r.Number != t.Wanted() && (isProfile || a.caches(r)) {
			later = append(later, r.Number)
		}
	}
	if len(later) > 0 {
		a.notePurge(Purge{Tenant: t.Name, Revisions: later})
		a.setCounter(lastWithdrawalKey, a.index)
	}
}

// disownUndone is disown for a rollback or a restore, whose revision repeats an earlier one.
func (a *applier) disownUndone(t Tenant) {
	wanted := a.Revision(t.Name, t.Wanted())
	if !wanted.Exists() {
		return
	}
	var repeated uint64
	for _, r := range a.Revisions(t.Name) {
		if r.Number < wanted.Number && r.Digest == wanted.Digest {
			repeated = max(repeated, r.Number)
		}
	}
	a.disown(t, repeated)
}

func (v View) caches(r Revision) bool {
	return r.Caches || slices.ContainsFunc(r.Uses, func(shared string) bool {
		l := v.live(v.Tenant(shared))
		return l.complete.Caches || l.pending.Caches
	})
}

func (a *applier) notePurge(p Purge) {
	tenant := p.Tenant
	p.Tenant, p.Index = "", a.index
	before, _ := purges.get(a.txn, []byte(tenant))
	purged.remove(a.txn, PurgeCursor{before.latest(), tenant}.key())
	purged.put(a.txn, PurgeCursor{a.index, tenant}.key(), []byte{})
	purges.put(a.txn, []byte(tenant), before.with(p))
	a.setCounter(lastPurgeKey, a.index)
}
