package raftfsm

import (
	"cmp"
	"net/netip"
	"slices"
	"time"

	"lintel/pipeline/ring"
)

// Node is a member of the cluster.
type Node struct {
	ID      string `json:"id"`
	Name    string `json:"name"`
	Region  string `json:"region,omitempty"`
	Zone    string `json:"zone,omitempty"`
	Version string `json:"version"`
	// Format is the newest that its build can read.
	Format  int    `json:"format"`
	Cluster string `json:"cluster"`
	Admin   string `json:"admin"`
	HTTP    string `json:"http"`
	HTTPS   string `json:"https"`
	// PublicIPs are where visitors are sent to reach it. DNS is its --dns.
	PublicIPs []netip.Addr `json:"public_ips,omitempty"`
	DNS       string       `json:"dns,omitempty"`
	// Witness is set if it only votes. It never has a Ring.
	Witness bool `json:"witness,omitempty"`
	// Pool never changes. A fallback node's Ring is ring.Fallback, once the pool is stocked.
	Pool Pool `json:"pool,omitempty"`

	// Enrolled is the log index at which it joined. It has no Ring until it has
	// copied the log that far.
	Enrolled uint64    `json:"enrolled,omitempty"`
	Ring     ring.Ring `json:"ring,omitempty"`
	// Drained is set while it is out of traffic, and Leaving from when it is to be removed.
	Drained bool `json:"drained,omitempty"`
	Leaving bool `json:"leaving,omitempty"`
}

// Tenant says which of a tenant's revisions matter now. Revisions count from 1;
// 0 is none. A shared thing has such a record too: see IsShared.
type Tenant struct {
	Name   string
	Latest uint64
	// Complete has passed every ring, and Good has soaked too.
	Complete uint64
	Good     uint64
	// Pending is on its way through the rings.
	Pending uint64
	// Rollout is the latest that it was a member of.
	Rollout string
	// Touched is its place in the feed.
	Touched Run
}

// Wanted is the revision that the tenant's owner has asked for.
func (t Tenant) Wanted() uint64 { return cmp.Or(t.Pending, t.Complete) }

// Content is what the taster made of a document. A deletion is a tombstone: a
// revision like any other, whose Content says only Deleted.
type Content struct {
	Deleted bool              `json:"deleted,omitempty"`
	Digest  string            `json:"digest,omitempty"`
	Hosts   []string          `json:"hosts,omitempty"`
	Labels  map[string]string `json:"labels,omitempty"`
	// Uses names the shared things that the document itself refers to.
	Uses []string `json:"uses,omitempty"`
	// Fence is the allowed origins of the scoped token that wrote the revision, or nil if no such token did.
	Fence []string `json:"fence,omitempty"`
	// ACME is "true" or "false" if the document itself says whether its certificates are automatic.
	ACME string `json:"acme,omitempty"`
	// Caches says that the document itself has a cache section.
	Caches bool `json:"caches,omitempty"`
	// Block is zero unless it is a block's.
	Block Block `json:"block,omitzero"`
	// File is the digest of a dataset's.
	File string `json:"file,omitempty"`
	// Regions is its placement, sorted, or nil if it is served everywhere.
	Regions []string `json:"regions,omitempty"`
	// Outline is what the cluster's posture is judged by. Nothing here reads it.
	Outline string `json:"outline,omitempty"`
}

// repeats reports whether c would leave a tenant that has wanted as it is. Sending a document again
// can put up a fence or move it, but does not take it down.
func (c Content) repeats(wanted Content) bool {
	return c.Digest == wanted.Digest && (c.Fence == nil || slices.Equal(c.Fence, wanted.Fence))
}

// RevisionState is what has become of a revision.
type RevisionState string

// The states of a revision.
const (
	Pending    RevisionState = "running"
	Complete   RevisionState = "complete" // it passed every ring
	Good       RevisionState = "good"     // and its soak
	RolledBack RevisionState = "rolled_back"
	Superseded RevisionState = "superseded"
)

// Revision is one version of a tenant. Its Content never changes.
type Revision struct {
	Number uint64
	Content
	Created time.Time
	Author  string
	Rollout string
	State   RevisionState
	// GoodAt is the log index at which it became last known good.
	GoodAt uint64
}

// Served reports whether the revision passed every ring, and has not failed since.
func (r Revision) Served() bool { return r.State == Complete || r.State == Good }

// Exists reports whether the revision is one that serves traffic.
func (r Revision) Exists() bool { return r.Number > 0 && !r.Deleted }
