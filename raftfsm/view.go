package raftfsm

import (
	"bytes"
	"cmp"
	"iter"
	"slices"
	"strings"
	"time"

	"lintel/pipeline"
)

// View reads the state as it was at one log index. It is valid only inside the
// State.Read call that gave it; what its methods return may be kept.
type View struct{ txn *txn }

func (v View) counter(name string) uint64 { return readNumber(counters.get(v.txn, []byte(name))) }

// Applied is the index of the last entry that the view reflects.
func (v View) Applied() uint64 { return v.counter(appliedKey) }

// Policy returns the cluster's policy.
func (v View) Policy() pipeline.Policy {
	if policy, ok := policies.get(v.txn, []byte(policyKey)); ok {
		return policy
	}
	return pipeline.DefaultPolicy()
}

// Authority returns the cluster's certificate authority, or nil before the first leader has made it.
func (v View) Authority() []byte { return bytes.Clone(secrets.get(v.txn, []byte(authorityKey))) }

// Node finds a member by its id.
func (v View) Node(id string) (Node, bool) { return nodes.get(v.txn, []byte(id)) }

// Nodes returns the members in the order in which they joined.
func (v View) Nodes() []Node {
	var all []Node
	for _, node := range nodes.scan(v.txn, nil, nil) {
		all = append(all, node)
	}
	slices.SortFunc(all, func(a, b Node) int { return cmp.Compare(a.Enrolled, b.Enrolled) })
	return all
}

// Tenant returns the named tenant's record; one never heard of has no revisions.
func (v View) Tenant(name string) Tenant {
	tenant, _ := tenants.get(v.txn, []byte(name))
	tenant.Name = name
	return tenant
}

// Wanted returns the revision that a tenant's owner has asked for.
func (v View) Wanted(name string) Revision { return v.Revision(name, v.Tenant(name).Wanted()) }

// TenantCount is how many tenants exist, by their wanted revisions.
func (v View) TenantCount() int { return int(v.counter(tenantsKey)) }

// Tenants yields those that exist, with their wanted revisions, in the order of
// their names, beginning after the name given.
func (v View) Tenants(after string) iter.Seq2[string, Revision] {
	return func(yield func(string, Revision) bool) {
		for from := under(after); from != nil; {
			entries := tenants.scan(v.txn, nil, from)
			from = nil
			for key, tenant := range entries {
				name := string(key)
				if folder, _, shared := strings.Cut(name, "/"); shared {
					from = append([]byte(folder), '/'+1) // a folder may hold a certificate for every tenant
					break
				}
				if wanted := v.Revision(name, tenant.Wanted()); wanted.Exists() && !yield(name, wanted) {
					return
				}
			}
		}
	}
}

// Revision returns the zero Revision for 0, and for one that history has dropped.
func (v View) Revision(tenant string, number uint64) Revision {
	if number == 0 {
		return Revision{}
	}
	revision, ok := history.get(v.txn, revisionKey(tenant, number))
	if ok {
		revision.Number = number
	}
	return revision
}

// Document returns a revision's document, which is sealed if it has secrets; nil for a tombstone.
func (v View) Document(tenant string, number uint64) []byte {
	return bytes.Clone(documents.get(v.txn, revisionKey(tenant, number)))
}

// MaskedDocument returns a revision's document as people may see it.
func (v View) MaskedDocument(tenant string, number uint64) []byte {
	if masked := views.get(v.txn, revisionKey(tenant, number)); masked != nil {
		return bytes.Clone(masked)
	}
	return v.Document(tenant, number)
}

// HostOwner returns the tenant that holds exactly this host or wildcard, or "".
func (v View) HostOwner(host string) string { return string(hosts.get(v.txn, []byte(host))) }

// Rollout finds a rollout by its id.
func (v View) Rollout(id string) (pipeline.Rollout, bool) { return rollouts.get(v.txn, []byte(id)) }

// IsLive reports whether a revision is on its way, or is the tenant's complete one.
func (v View) IsLive(tenant string, revision uint64) bool {
	record := v.Tenant(tenant)
	return revision != 0 && (revision == record.Pending || revision == record.Complete)
}

// Running returns the rollouts that have not ended, oldest first.
func (v View) Running() []pipeline.Rollout {
	var all []pipeline.Rollout
	for _, id := range running.scan(v.txn, nil, nil) {
		rollout, _ := v.Rollout(string(id))
		all = append(all, rollout)
	}
	return all
}

// OldestRunning returns the index that began the oldest running rollout, if one is.
func (v View) OldestRunning() (uint64, bool) {
	for key := range running.scan(v.txn, nil, nil) {
		return readNumber(key), true
	}
	return 0, false
}

// Rollouts yields those begun before a log index, newest first.
func (v View) Rollouts(before uint64) iter.Seq[pipeline.Rollout] {
	return func(yield func(pipeline.Rollout) bool) {
		if begun.open(v.txn) == nil {
			return
		}
		cursor := begun.open(v.txn).Cursor()
		newest := cursor.Prev
		if key, _ := cursor.Seek(number(before)); key == nil {
			newest = cursor.Last
		}
		for key, id := newest(); key != nil; key, id = cursor.Prev() {
			if rollout, _ := v.Rollout(string(id)); !yield(rollout) {
				return
			}
		}
	}
}

// AnySoaking reports whether any rollout is in its soak.
func (v View) AnySoaking() bool {
	for range soaking.scan(v.txn, nil, nil) {
		return true
	}
	return false
}

// Soaked returns up to limit rollouts whose soak is over by now.
func (v View) Soaked(now time.Time, limit int) []string {
	endedBy := now.Add(-time.Duration(v.Policy().Soak))
	var ids []string
	if v.approving() {
		return nil
	}
	for key, id := range soaking.scan(v.txn, nil, nil) {
		if len(ids) == limit || int64(readNumber(key)) > endedBy.UnixNano() {
			break
		}
		if blobs(sweeps).get(v.txn, id) == nil {
			ids = append(ids, string(id))
		}
	}
	return ids
}
