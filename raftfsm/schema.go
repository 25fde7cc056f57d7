package raftfsm

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"iter"

	"go.etcd.io/bbolt"

	"lintel/pipeline"
)

// table is a bbolt bucket whose values are Ts, stored as JSON.
type table[T any] string

// blobs is a bbolt bucket whose values are plain bytes.
type blobs string

// The state file's buckets. In a key, "/" is a zero byte, and numbers are big-endian.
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
	staged      table[Proposal]         = "staged"      // rollout/tenant →

	documents blobs = "documents" // tenant/revision → the document
	views     blobs = "views"     // tenant/revision → the masked document, where it differs
	secrets   blobs = "secrets"   // name → the cluster's own keys
	hosts     blobs = "hosts"     // host → the tenant that owns it
	heirs     blobs = "heirs"     // host → the tenant that gets it when its owner lets go
	feed      blobs = "feed"      // index, rollout/tenant → nothing; one key for each tenant
	members   blobs = "members"   // rollout/tenant → revision, until the soak ends
	begun     blobs = "begun"     // index → rollout
	running   blobs = "running"   // index → rollout
	soaking   blobs = "soaking"   // end time, rollout → rollout
	closed    blobs = "closed"    // sequence → rollout, oldest first
)

func bucketNames() []string {
	return []string{
		string(counters), string(policies), string(nodes), string(tenants), string(history), string(rollouts),
		string(imports), string(staged), string(documents), string(views), string(hosts), string(feed),
		string(checkpoints), string(events),
		string(heirs), string(secrets), string(members), string(begun), string(running), string(soaking), string(closed),
	}
}

// Keys of counters, policies and secrets.
const (
	formatKey      = "format"
	appliedKey     = "applied"
	tenantsKey     = "tenants" // how many are wanted
	checkpointsKey = "checkpoints"
	eventsKey      = "events"
	closedKey      = "closed"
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

// txn is a bbolt transaction that remembers its first error, so that code which
// reads and writes records can say what it means and be checked once.
type txn struct {
	bolt *bbolt.Tx
	err  error
}

func (t *txn) check(err error) {
	if t.err == nil {
		t.err = err
	}
}

// get returns bytes that are valid only within the transaction.
func (b blobs) get(t *txn, key []byte) []byte { return t.bolt.Bucket([]byte(b)).Get(key) }

func (b blobs) put(t *txn, key, value []byte) { t.check(t.bolt.Bucket([]byte(b)).Put(key, value)) }

func (b blobs) remove(t *txn, key []byte) { t.check(t.bolt.Bucket([]byte(b)).Delete(key)) }

// scan yields, in order, the entries from start on whose keys have the prefix.
// The bucket must not be written meanwhile.
func (b blobs) scan(t *txn, prefix, start []byte) iter.Seq2[[]byte, []byte] {
	return func(yield func(key, value []byte) bool) {
		cursor := t.bolt.Bucket([]byte(b)).Cursor()
		for key, value := cursor.Seek(start); key != nil && bytes.HasPrefix(key, prefix); key, value = cursor.Next() {
			if !yield(key, value) {
				return
			}
		}
	}
}

// keys returns copies of the keys with the prefix, so that the caller may write.
func (b blobs) keys(t *txn, prefix []byte) [][]byte {
	var keys [][]byte
	for key := range b.scan(t, prefix, prefix) {
		keys = append(keys, bytes.Clone(key))
	}
	return keys
}

// removeAll goes backwards, since bbolt shifts what follows each key that it deletes.
func (b blobs) removeAll(t *txn, prefix []byte) {
	keys := b.keys(t, prefix)
	for i := len(keys) - 1; i >= 0; i-- {
		b.remove(t, keys[i])
	}
}

func (b table[T]) get(t *txn, key []byte) (record T, found bool) {
	value := blobs(b).get(t, key)
	if value == nil {
		return record, false
	}
	return b.decode(t, key, value), true
}

func (b table[T]) put(t *txn, key []byte, record T) {
	value, err := json.Marshal(record)
	t.check(err)
	blobs(b).put(t, key, value)
}

func (b table[T]) remove(t *txn, key []byte) { blobs(b).remove(t, key) }

func (b table[T]) scan(t *txn, prefix, start []byte) iter.Seq2[[]byte, T] {
	return func(yield func([]byte, T) bool) {
		for key, value := range blobs(b).scan(t, prefix, start) {
			if !yield(key, b.decode(t, key, value)) {
				return
			}
		}
	}
}

func (b table[T]) decode(t *txn, key, value []byte) (record T) {
	if err := json.Unmarshal(value, &record); err != nil {
		t.check(fmt.Errorf("the record %q in %s is damaged: %w", key, string(b), err))
	}
	return record
}
