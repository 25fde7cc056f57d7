package raftfsm

import (
	"bytes"
	"iter"

	"lintel/pipeline"
	"lintel/pipeline/ring"
)

// The feed lists every tenant once, at the log index where its target last
// changed for some ring. A node pulls from where it left off, and so does no
// more work after a week away than the tenants that changed in that week.

// Run is the tenants of one rollout that one log entry touched. They lie together
// in the feed, so a node can put a long run aside and see to what follows it first.
type Run struct {
	Index   uint64 `json:"index"`
	Rollout string `json:"rollout"`
}

// Cursor is a place in the feed.
type Cursor struct {
	Run
	Tenant string
}

// After is the place after every tenant touched up to index.
func After(index uint64) Cursor { return Cursor{Run: Run{Index: index + 1}} }

// End is the place after the run's last tenant.
func (r Run) End() Cursor { return Cursor{Run: r, Tenant: "\xff"} }

func (c Cursor) key() []byte { return append(number(c.Index), memberKey(c.Rollout, c.Tenant)...) }

// Target is what the nodes of one ring should do about a tenant.
type Target struct {
	Cursor
	// Serve is the revision to serve. If it does not exist, serve nothing.
	Serve Revision
	// Trial is set if Serve is still being judged.
	Trial bool
	// Soaking is set if Serve is complete, and not yet good.
	Soaking bool
	// Rollback is set if Serve is older than a revision that was tried.
	Rollback bool
	// Taste, if it exists, is to be tasted but not served.
	Taste Revision
}

// Feed yields the targets of a ring for the tenants after a cursor.
func (v View) Feed(after Cursor, of ring.Ring) iter.Seq[Target] {
	return func(yield func(Target) bool) {
		var rollout pipeline.Rollout
		for key := range feed.scan(v.txn, nil, append(after.key(), 0)) {
			tenant := v.Tenant(string(key[bytes.LastIndexByte(key, 0)+1:]))
			if tenant.Pending != 0 && tenant.Rollout != rollout.ID {
				rollout, _ = v.Rollout(tenant.Rollout)
			}
			if !yield(v.target(tenant, rollout.Reached, of)) {
				return
			}
		}
	}
}

// Target returns a ring's target for one tenant, wherever that stands in the feed.
func (v View) Target(name string, of ring.Ring) Target {
	tenant := v.Tenant(name)
	rollout, _ := v.Rollout(tenant.Rollout)
	return v.target(tenant, rollout.Reached, of)
}

func (v View) target(tenant Tenant, reached, of ring.Ring) Target {
	target := Target{Cursor: Cursor{tenant.Touched, tenant.Name}}
	if of == ring.Fallback {
		target.Serve = v.InPool(tenant.Name)
		return target
	}
	if tenant.Pending != 0 && of <= reached {
		target.Serve, target.Trial = v.Revision(tenant.Name, tenant.Pending), true
		return target
	}
	target.Serve = v.Revision(tenant.Name, tenant.Complete)
	target.Soaking = target.Serve.State == Complete
	target.Rollback = tenant.Pending == 0 && tenant.Latest != tenant.Complete
	if tenant.Pending != 0 && of == ring.Canary {
		target.Taste = v.Revision(tenant.Name, tenant.Pending)
	}
	return target
}

// touch moves a tenant to the end of the feed, and stores its record.
func (a *applier) touch(tenant Tenant) {
	if tenant.Touched.Index != 0 {
		feed.remove(a.txn, Cursor{tenant.Touched, tenant.Name}.key())
	}
	tenant.Touched = Run{Index: a.index, Rollout: tenant.Rollout}
	feed.put(a.txn, Cursor{tenant.Touched, tenant.Name}.key(), []byte{})
	tenants.put(a.txn, []byte(tenant.Name), tenant)
	a.keepFiles(tenant)
}
