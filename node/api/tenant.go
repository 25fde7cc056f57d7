package api

import (
	"time"

	"lintel/pipeline"
	"lintel/proxy/breaker"
	"lintel/raftfsm"
)

// TenantPage lists tenants by name.
type TenantPage struct {
	Tenants []TenantEntry `json:"tenants"`
	// Total counts those on all pages.
	Total int `json:"total"`
	// TotalCapped is set if there are more than Total. A search, a selector or a scope is counted up to 10,000.
	TotalCapped bool `json:"total_capped,omitempty"`
	// Next is what to pass as `after` for the next page. It is empty on the last.
	Next string `json:"next"`
}

// TenantEntry is a tenant in a list.
type TenantEntry struct {
	// Name is the tenant's.
	Name string `json:"name"`
	// Revision is the wanted one.
	Revision uint64 `json:"revision"`
	// Hosts are that revision's.
	Hosts []string `json:"hosts"`
	// Labels are that revision's.
	Labels map[string]string `json:"labels,omitempty"`
}

// TenantStatus is how a tenant, or a shared thing, stands.
type TenantStatus struct {
	// Name is without its folder.
	Name string `json:"name"`
	// Revision is the wanted one. Revisions count from 1, and 0 is none.
	Revision uint64 `json:"revision"`
	// Complete is the last revision that passed every ring.
	Complete uint64 `json:"complete"`
	// LastKnownGood is the last revision that passed its soak too.
	LastKnownGood uint64 `json:"last_known_good"`
	// Deleting says that its deletion is being rolled out.
	Deleting bool `json:"deleting,omitempty"`
	// FallbackRevision is the one that the fallback pool serves, or 0.
	FallbackRevision uint64 `json:"fallback_revision"`
	Standing
	// Rollout is the latest that the tenant was in, while it is on record.
	Rollout *Rollout `json:"rollout"`
	// Origins are as the node that answers finds them.
	Origins []Origin `json:"origins"`
	// Breakers are those that are open on that node.
	Breakers []breaker.Status `json:"breakers,omitempty"`
	// Certificates are the wanted revision's.
	Certificates []Certificate `json:"certificates"`
	// Hosts gives each one's certificate, and MoreHosts counts those that there is no room for.
	Hosts     []HostCertificate `json:"hosts,omitempty"`
	MoreHosts int               `json:"more_hosts,omitempty"`
	// Users counts those that name a shared thing themselves.
	Users *int `json:"users,omitempty"`
}

// Origin is the health of one of a tenant's origins.
type Origin struct {
	// Group is the name of its origin group.
	Group string `json:"group"`
	// URL is where it is.
	URL string `json:"url"`
	// Enabled is as in the document.
	Enabled bool `json:"enabled"`
	// Healthy is as its probes and requests have found it.
	Healthy bool `json:"healthy"`
	// Reason says why it is not healthy.
	Reason string `json:"reason,omitempty"`
	// Latency is that of its probes.
	Latency pipeline.Duration `json:"latency,omitempty"`
}

// Certificate is one that a tenant serves.
type Certificate struct {
	// Source is "tenant", "cluster" for its authority, or the whole name of a profile or a certificate.
	Source string `json:"source"`
	// Names are the hosts that it covers.
	Names []string `json:"names"`
	// NotAfter is when it expires.
	NotAfter time.Time `json:"not_after,omitzero"`
}

// HostCertificate is a host's certificate.
type HostCertificate struct {
	// Host is one of the tenant's.
	Host  string                `json:"host"`
	State raftfsm.IssuanceState `json:"state"`
	// Source is where the one that clients are shown comes from: "acme", "tenant", "cluster", or the whole name of a profile or a certificate.
	Source string `json:"source,omitempty"`
	// NotAfter is when that one expires.
	NotAfter time.Time `json:"not_after,omitzero"`
	// Error says why none has been issued.
	Error string `json:"error,omitempty"`
	// NextTry is when one is ordered again.
	NextTry time.Time `json:"next_try,omitzero"`
}

// Revision is one stored version of a document.
type Revision struct {
	// Revision is its number, from 1.
	Revision uint64 `json:"revision"`
	// Created is when it was stored.
	Created time.Time `json:"created"`
	// Author is who sent it.
	Author string                `json:"author"`
	State  raftfsm.RevisionState `json:"state"`
	// Rollout is the id of the one that carried it.
	Rollout string `json:"rollout"`
	// Deleted says that it is a deletion, and has no document.
	Deleted bool `json:"deleted,omitempty"`
	// SHA256 is of a dataset's file, and FileGone is set if that is no longer kept.
	SHA256   string `json:"sha256,omitempty"`
	FileGone bool   `json:"file_gone,omitempty"`
}

// RevisionList lists revisions, the newest first.
type RevisionList struct {
	Revisions []Revision `json:"revisions"`
}

// Host says whose a host is.
type Host struct {
	// Host is spelled as traffic is looked up.
	Host string `json:"host"`
	// Tenant is the one that has it.
	Tenant string `json:"tenant"`
	// Matched is the entry of the tenant's hosts that covers it: the same, or a wildcard.
	Matched string `json:"matched"`
}

// Purge is the outcome of a purge.
type Purge struct {
	// Name is the tenant's.
	Name string `json:"name"`
	// Purged names the nodes that have dropped the responses.
	Purged []string `json:"purged"`
	// Lapsed names those that did not answer, and serve nothing stored until they have.
	Lapsed []string `json:"lapsed"`
}

// RollbackRequest says where a rollback goes.
type RollbackRequest struct {
	// Revision is the one to go back to. By default, the previous good one.
	Revision *uint64 `json:"revision,omitempty"`
}

// PurgeRequest names the stored responses to drop.
type PurgeRequest struct {
	// Paths are exact, or prefixes that end in "*".
	Paths []string `json:"paths,omitempty"`
	// Tags are those that origins gave their responses.
	Tags []string `json:"tags,omitempty"`
	// All drops everything. It goes without paths and tags.
	All bool `json:"all,omitempty"`
	// Hosts holds the purge to some of the tenant's.
	Hosts []string `json:"hosts,omitempty"`
}
