package raftfsm

import (
	"bytes"
	"math"
	"slices"
	"strings"
	"time"

	"lintel/pipeline"
)

// The fallback pool runs the cluster's last known good state as of a horizon: a log index, which follows
// the leader's clock at the policy's lag. A revision that was good by then is ripe. The pool is open only
// while it has a node. Until then all that is kept for it is one time for each entry that ends soaks, and
// which revisions were undone.

// Pool is the part of the cluster that a node serves in.
type Pool string

// The pools.
const (
	PrimaryPool  Pool = "primary"
	FallbackPool Pool = "fallback"
)

// OtherPool refuses a member that asks for another pool than it joined.
const OtherPool Code = "other_pool"

// Fallback reports whether the node is in the fallback pool.
func (n Node) Fallback() bool { return n.Pool == FallbackPool }

// Primary reports whether the node serves traffic in the primary pool, as a witness does not.
func (n Node) Primary() bool { return !n.Fallback() && !n.Witness }

const (
	// keptWaiting is how many of a tenant's good revisions are kept for the pool to come to, the oldest first,
	// and keptWaitingFiles how many of a dataset's files. The pool skips those that are dropped.
	keptWaiting      = 128
	keptWaitingFiles = 1
)

const (
	approvals blobs = "approvals" // time, index → nothing; for each entry that made revisions good within the longest lag
	undone    blobs = "undone"    // tenant/revision → the revision of the rollback that undid it

	// These are dropped when the pool closes.
	poolRevisions blobs = "fallback/revisions" // tenant → the revision that the pool runs
	poolHosts     blobs = "fallback/hosts"     // host → the tenant that has it there
	poolUsers     blobs = "fallback/users"     // shared thing → how many use it there
	poolQueue     blobs = "fallback/queue"     // index, tenant → nothing; a revision became good then
	poolHeld      blobs = "fallback/held"      // tenant/another → nothing; the other's ripe revision waits for it
	poolStirred   blobs = "fallback/stirred"   // tenant that has moved → the last key of poolHeld that was tried since
	poolRebirths  blobs = "fallback/rebirths"  // tenant/revision → nothing; it took the name of a deleted one
	poolStocking  blobs = "fallback/stocking"  // stockingKey → where the first pass through the tenants goes on

	stockingKey     = "from"
	horizonKey      = "fallback horizon" // 0 while the pool is closed
	lastApprovalKey = "approval"         // its time
)

func (v View) horizon() uint64 { return v.counter(horizonKey) }

// PoolIsOpen reports whether the cluster has a fallback node.
func (v View) PoolIsOpen() bool { return v.horizon() != 0 }

// PoolIsStocked reports whether the pool has been given its first revision of every tenant.
func (v View) PoolIsStocked() bool {
	return v.PoolIsOpen() && poolStocking.get(v.txn, []byte(stockingKey)) == nil
}

// InPool returns the revision that the fallback pool runs. It is zero if there is none, or no pool.
func (v View) InPool(name string) Revision {
	if pipeline.IsBlock(name) && v.PoolIsOpen() {
		return v.Revision(name, v.Tenant(name).Complete)
	}
	return v.Revision(name, readNumber(poolRevisions.get(v.txn, []byte(name))))
}

// ripeAt returns the index up to which revisions have been good for the lag.
func (v View) ripeAt(now time.Time) uint64 {
	goodBy := now.Add(-time.Duration(v.Policy().FallbackLag))
	for key := range approvals.scan(v.txn, nil, number(uint64(goodBy.UnixNano())+1)) {
		return readNumber(key[len(number(0)):]) - 1
	}
	return math.MaxUint64
}

// isCertificate reports whether a name's revisions skip the lag, in which they could expire.
func isCertificate(name string) bool {
	return isIssued(name) || strings.HasPrefix(name, certificates+"/")
}

// ripest returns the revision that the pool should run in place of current.
func (v View) ripest(name string, current Revision) Revision {
	horizon := v.horizon()
	for _, r := range v.Revisions(name) {
		by := v.undoneBy(name, r.Number)
		switch {
		case r.State != Good || v.Lacks(r.Content):
		case r.Number == current.Number:
			// The pool follows a rollback once the rings have.
			if !v.Revision(name, by).Served() {
				return r
			}
		case by == 0 && (r.GoodAt <= horizon || r.Exists() && isCertificate(name)):
			return r
		}
	}
	if current.State == Good {
		return current
	}
	return Revision{}
}

func (v View) undoneBy(name string, revision uint64) uint64 {
	return readNumber(undone.get(v.txn, revisionKey(name, revision)))
}

// keptForPool returns the revision that the pool runs, and up to limit that it will come to.
func (v View) keptForPool(name string, limit int) (kept []Revision) {
	if !v.PoolIsOpen() || pipeline.IsBlock(name) {
		return nil
	}
	current := v.InPool(name)
	kept = append(kept, current)
	for _, r := range slices.Backward(v.Revisions(name)) {
		if len(kept) <= limit && r.Number > current.Number && r.State == Good && !v.Lacks(r.Content) && v.undoneBy(name, r.Number) == 0 {
			kept = append(kept, r)
		}
	}
	return kept
}

// tendPool opens the pool for its first node, and closes it after its last.
func (a *applier) tendPool() {
	switch wanted := slices.ContainsFunc(a.Nodes(), Node.Fallback); {
	case wanted == a.PoolIsOpen():
	case wanted:
		a.setCounter(horizonKey, min(a.ripeAt(a.now), a.index))
		poolStocking.put(a.txn, []byte(stockingKey), under(""))
	default:
		a.setCounter(horizonKey, 0)
		for _, bucket := range []blobs{poolRevisions, poolHosts, poolUsers, poolQueue, poolHeld, poolStirred, poolRebirths, poolStocking} {
			bucket.drop(a.txn)
		}
		for _, dataset := range blobs(keptFiles).keys(a.txn, nil, nil, math.MaxInt) {
			a.keepFiles(a.Tenant(string(dataset)))
		}
	}
}

// keys copies up to limit of those that scan would yield, so that the bucket can be written.
func (b blobs) keys(t *txn, prefix, start []byte, limit int) (keys [][]byte) {
	for key := range b.scan(t, prefix, start) {
		if len(keys) >= limit {
			break
		}
		keys = append(keys, bytes.Clone(key))
	}
	return keys
}

// noteApproval records when this entry made revisions good. The times never go back, whatever the leaders' clocks do.
func (a *applier) noteApproval() {
	at := max(uint64(a.now.UnixNano()), a.counter(lastApprovalKey))
	a.setCounter(lastApprovalKey, at)
	approvals.put(a.txn, append(number(at), number(a.index)...), []byte{})
	// Up to two go for each that comes.
	for _, key := range approvals.keys(a.txn, nil, nil, 2) {
		if time.Duration(at-readNumber(key)) > time.Duration(pipeline.MaxFallbackLag) {
			approvals.remove(a.txn, key)
		}
	}
}

// awaitLag follows a revision's becoming good.
func (a *applier) awaitLag(name string) {
	if !a.PoolIsOpen() || pipeline.IsBlock(name) {
		return
	}
	poolQueue.put(a.txn, append(number(a.index), name...), []byte{})
	if isCertificate(name) {
		a.settle(name)
	}
}

// noteUndone keeps from the pool the revisions that a rollback or a restore has just undone. Ripe ones are
// left unless it repeats a good revision that the pool can go back to: any other restore is a change like the rest.
func (a *applier) noteUndone(t Tenant) {
	if t.Latest == 1 || pipeline.IsBlock(t.Name) {
		return
	}
	var (
		all      = a.Revisions(t.Name)
		wanted   = all[0]
		earlier  = all[1:]
		repeated Revision
	)
	if i := slices.IndexFunc(earlier, func(r Revision) bool { return r.Digest == wanted.Digest && r.Served() }); i >= 0 {
		earlier, repeated = earlier[:i], earlier[i]
	}
	hasWayBack := repeated.Exists() && repeated.State == Good && a.undoneBy(t.Name, repeated.Number) == 0
	ripe, current := a.ripeAt(a.now), a.InPool(t.Name).Number
	if a.PoolIsOpen() { // it may have been held up
		ripe = a.horizon()
	}
	for _, r := range earlier {
		waits := r.Number > current && (r.State != Good || r.GoodAt > ripe)
		if r.Served() && (hasWayBack || waits) && a.undoneBy(t.Name, r.Number) == 0 {
			undone.put(a.txn, revisionKey(t.Name, r.Number), number(wanted.Number))
		}
	}
}

// noteFailure takes a failed revision out of the pool, and lets in again any that it had undone.
func (a *applier) noteFailure(name string, failed uint64) {
	for _, key := range undone.keys(a.txn, under(name), under(name), math.MaxInt) {
		if readNumber(undone.get(a.txn, key)) == failed {
			undone.remove(a.txn, key)
		}
	}
	a.reconsiderInPool(name)
}

// noteRebirth remembers to purge again when the pool, which still stores responses for the deleted tenant, comes to the new.
func (a *applier) noteRebirth(t Tenant) {
	if current := a.InPool(t.Name).Number; a.PoolIsOpen() && t.Wanted() > max(current, 1) {
		poolRebirths.put(a.txn, revisionKey(t.Name, t.Wanted()), []byte{})
	}
}
