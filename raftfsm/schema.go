package raftfsm

import (
	"encoding/binary"

	"lintel/pipeline"
)

// table is a bbolt bucket whose values are Ts, stored as JSON unless they are packable.
type table[T any] string

// blobs is a bbolt bucket whose values are plain bytes.
type blobs string

// The state file's buckets, each made when it is first written. In a key, "/" is a zero byte, and numbers are big-endian.
const (
	counters    blobs                   = "counters"    // name → number
	policies    table[pipeline.Policy]  = "policy"      // policyKey → the policy
	nodes       table[Node]             = "nodes"       // id →
	tenants     table[Tenant]           = "tenants"     // name →
	history     table[Revision]         = "history"     // tenant/revision →
	rollouts    table[pipeline.Rollout] = "rollouts"    // id →
	checkpoints table[Checkpoint]       = "checkpoints" // id →
	events      table[Event]            = "events"      // id →
	imports     table[stagedImport]     = "imports"     // rollout →
	sweeps      table[sweep]            = "sweeps"      // rollout →
	orders      table[Order]            = "orders"      // tenant →

	documents blobs = "documents" // tenant/revision → the document
	views     blobs = "views"     // tenant/revision → the masked document, where it differs
	secrets   blobs = "secrets"   // name → the cluster's own keys
	hosts     blobs = "hosts"     // host → the tenant that owns it
	heirs     blobs = "heirs"     // host → the tenant that gets it when its owner lets go
	feed      blobs = "feed"      // index, rollout/tenant → nothing; one key for each tenant
	users     blobs = "users"     // shared thing/user → the index at which the user last changed
	labelled  blobs = "labelled"  // label=value/tenant → nothing, by wanted revisions
	begun     blobs = "begun"     // index → rollout
	running   blobs = "running"   // index → rollout
	soaking   blobs = "soaking"   // end time, rollout → rollout
	closed    blobs = "closed"    // sequence → rollout, oldest first
	rulings   blobs = "rulings"   // node → the id of its last ruling
)

// A rollout has buckets of its own, which are dropped whole.

// membersOf maps a tenant to its revision, until the soak ends.
func membersOf(rollout string) blobs { return blobs("members/" + rollout) }

// stagedFor maps a tenant to its line of an import, until it becomes a member.
func stagedFor(rollout string) table[Proposal] { return table[Proposal]("staged/" + rollout) }

// askedFor maps a host to the line's tenant that asks for it.
func askedFor(rollout string) blobs { return blobs("asked/" + rollout) }

// Keys of counters, policies and secrets.
const (
	formatKey      = "format"
	appliedKey     = "applied"
	tenantsKey     = "tenants" // how many are wanted
	checkpointsKey = "checkpoints"
	eventsKey      = "events"
	closedKey      = "closed"
	ordersKey      = "orders" // how often they have changed
	policyKey      = "policy"
	authorityKey   = "authority"
)

func number(n uint64) []byte { return binary.BigEndian.AppendUint64(nil, n) }

func readNumber(b []byte) uint64 {
	if len(b) < 8 {
		return 0
	}
	return binary.BigEndian.Uint64(b)
}

// under is the prefix of all the keys that belong to parent.
func under(parent string) []byte { return append([]byte(parent), 0) }

func revisionKey(tenant string, revision uint64) []byte {
	return append(under(tenant), number(revision)...)
}

func memberKey(rollout, tenant string) []byte { return append(under(rollout), tenant...) }
