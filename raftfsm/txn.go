package raftfsm

import (
	"bytes"
	"encoding/json"
	"fmt"
	"iter"

	"go.etcd.io/bbolt"
)

// pageFill is how full a page is left when it splits. Most keys come in order, so bbolt's half would be wasted.
const pageFill = 0.85

// typicalRecord spares most packed records from growing.
const typicalRecord = 192

// txn is a bbolt transaction that remembers its first error, so that code which
// reads and writes records can say what it means and be checked once.
type txn struct {
	bolt    *bbolt.Tx
	err     error
	buckets map[blobs]*bbolt.Cursor // one each, as bbolt's Get would allocate one for every key
}

func (t *txn) check(err error) {
	if t.err == nil {
		t.err = err
	}
}

// open returns nil for a bucket that nothing has been put in.
func (b blobs) open(t *txn) *bbolt.Bucket {
	if cursor := t.buckets[b]; cursor != nil {
		return cursor.Bucket()
	}
	bucket := t.bolt.Bucket([]byte(b))
	if bucket != nil {
		if t.buckets == nil {
			t.buckets = map[blobs]*bbolt.Cursor{}
		}
		bucket.FillPercent, t.buckets[b] = pageFill, bucket.Cursor()
	}
	return bucket
}

// get returns bytes that are valid only within the transaction.
func (b blobs) get(t *txn, key []byte) []byte {
	if b.open(t) == nil {
		return nil
	}
	if found, value := t.buckets[b].Seek(key); bytes.Equal(found, key) {
		return value
	}
	return nil
}

func (b blobs) put(t *txn, key, value []byte) {
	if b.open(t) == nil {
		if _, err := t.bolt.CreateBucket([]byte(b)); err != nil {
			t.check(err)
			return
		}
	}
	t.check(b.open(t).Put(key, value))
}

func (b blobs) remove(t *txn, key []byte) {
	if bucket := b.open(t); bucket != nil {
		t.check(bucket.Delete(key))
	}
}

func (b blobs) drop(t *txn) {
	if b.open(t) != nil {
		t.check(t.bolt.DeleteBucket([]byte(b)))
		delete(t.buckets, b)
	}
}

// scan yields, in order, the entries from start on whose keys have the prefix.
// The bucket must not be written meanwhile.
func (b blobs) scan(t *txn, prefix, start []byte) iter.Seq2[[]byte, []byte] {
	return func(yield func(key, value []byte) bool) {
		if b.open(t) == nil {
			return
		}
		cursor := b.open(t).Cursor()
		for key, value := cursor.Seek(start); key != nil && bytes.HasPrefix(key, prefix); key, value = cursor.Next() {
			if !yield(key, value) {
				return
			}
		}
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
	if packed, ok := any(&record).(packable); ok {
		p := packer{data: make([]byte, 0, typicalRecord)}
		packed.fields(&p)
		blobs(b).put(t, key, p.data)
		return
	}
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
	p := packer{data: value, reading: true}
	if packed, ok := any(&record).(packable); ok {
		packed.fields(&p)
	} else {
		p.err = json.Unmarshal(value, &record)
	}
	if p.err != nil {
		t.check(fmt.Errorf("the record %q in %s %w: %w", key, string(b), ErrDamaged, p.err))
	}
	return record
}
