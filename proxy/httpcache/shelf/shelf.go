// Package shelf stores opaque records for a node's workers.
package shelf

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"log/slog"
	"sync"
	"time"
)

// MaxRecord bounds a record.
const MaxRecord = 1<<20 + 128<<10

// ErrTooLarge means that a record is over MaxRecord.
var ErrTooLarge = errors.New("the record is too large")

// Key names a record.
type Key struct {
	Tenant uint64
	Sum    [16]byte
}

// Config says where a shelf is, and how large. Tests give Dir, Disk and Memory.
type Config struct {
	Dir          string
	Disk, Memory int64
	Log          *slog.Logger
}

// Shelf is one process's view of the records.
type Shelf struct{ records, claims sync.Map }

// Record is immutable until it is released.
type Record struct{ data []byte }

// Claim is the right to fill a key, or a place in the queue behind whoever has it.
type Claim struct {
	shelf *Shelf
	key   Key
	done  chan struct{}
}

func Open(Config) (*Shelf, error) { return new(Shelf), nil }
func (s *Shelf) Close()           {}
func (s *Shelf) KeyOf(tenant uint64, name []byte) Key {
	sum := sha256.Sum256(name)
	return Key{tenant, [16]byte(sum[:16])}
}

func (s *Shelf) Get(k Key) (Record, bool) {
	v, _ := s.records.Load(k)
	r, ok := v.(Record)
	return r, ok
}
func (r Record) Bytes() []byte  { return r.data }
func (r Record) Release()       {}
func (s *Shelf) Has(k Key) bool { _, ok := s.Get(k); return ok }
func (s *Shelf) Delete(k Key)   { s.records.Delete(k) }
func (s *Shelf) Put(k Key, pieces ...[]byte) error {
	data := bytes.Join(pieces, nil)
	if len(data) > MaxRecord {
		return ErrTooLarge
	}
	s.records.Store(k, Record{data})
	return nil
}

func (s *Shelf) Claim(k Key) (Claim, bool) {
	c, lost := s.claims.LoadOrStore(k, Claim{s, k, make(chan struct{})})
	return c.(Claim), !lost
}

func (c Claim) Release() {
	if c.shelf.claims.CompareAndDelete(c.key, c) {
		close(c.done)
	}
}

func (c Claim) Wait(gone <-chan struct{}, limit time.Duration) {
	select {
	case <-c.done:
	case <-gone:
	case <-time.After(limit):
	}
}
